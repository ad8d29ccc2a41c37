"""Many fits in one call: catalogues, calibration, and the design of a network."""

import data
import numpy as np
import nutpie
import pandas as pd
import problems
import pymc as pm
import rivals
from harness import show, timed

import retrodict

RIVAL_EVENTS, RIVAL_REPLICATES, CALIBRATION_DRAWS = 12, 8, 500


def catalogue():
    def events_of(table):
        groups = (rows for _, rows in table.groupby("event"))
        return [
            {"sensors": rows[["x", "y"]].to_numpy(), "times": (rows["time"] - rows["time"].min()).to_numpy()}
            for rows in groups
        ]

    def rate(sample):
        table, sources = data.picks(RIVAL_EVENTS + 1)
        sample(events_of(table)[0])
        draws, cost = timed(lambda: [sample(event) for event in events_of(table)[1:]])
        assert np.median(np.abs([d["position"].mean(["chain", "draw"]) for d in draws] - sources[1:])) < 1
        return cost.did(RIVAL_EVENTS)

    compiled = nutpie.compile_pymc_model(rivals.event_model(**events_of(data.picks(1)[0])[0], put=pm.Data))
    rebuilt = {"PyMC model rebuilt for each event": rate(lambda event: rivals.pymc_sample(rivals.event_model(**event)))}
    swapped = {
        "that model precompiled, with no checks": rate(
            lambda event: rivals.nutpie_sample(compiled.with_data(**event), "diag")
        )
    }
    retrodict.locate(data.picks(1)[0], speed=data.SPEED)
    for count in (20, 200):
        table, sources = data.picks(count)
        located, cost = timed(retrodict.locate, table, speed=data.SPEED)
        assert np.nanmedian(np.abs(located.events[["x", "y"]] - sources)) < 1
        for contender in (rebuilt, swapped):
            show(
                f"Catalogue, {count} events",
                cost.did(count),
                contender,
                "events",
                f"{located.answers['events']['fail']} failed",
            )


def calibration(job, make_data, make_problem, make_model):
    """The rival's ranks are not even computed."""

    def rival_replicate():
        rivals.nutpie_sample(nutpie.compile_pymc_model(make_model(**make_data())), "low_rank", CALIBRATION_DRAWS)

    problem = make_problem(**make_data())
    retrodict.calibrate(problem, replicates=20), rival_replicate()
    rival = timed(lambda: [rival_replicate() for _ in range(RIVAL_REPLICATES)])[1].did(RIVAL_REPLICATES)
    for count in (200, 2000):
        result, cost = timed(retrodict.calibrate, problem, replicates=count, draws=CALIBRATION_DRAWS)
        show(
            f"Calibration: {job}, {count:,} replicates",
            cost.did(count),
            {"rebuild loop": rival},
            "replicates",
            result.verdict,
        )


def design():
    for count in (200, 2000):
        sites = pd.DataFrame(data.rng.uniform(0, 200, (count, 2)), columns=["x", "y"])
        box = {"x": (50, 150), "y": (50, 150)}
        result, cost = timed(retrodict.design, sites[:3], sites[3:], add=5, speed=data.SPEED, time_sd=0.001, bounds=box)
        assert result.verdict == "pass"
        show(f"Design, 5 of {count:,} sites", cost)


def run():
    catalogue()
    calibration("wave source", lambda: data.wave(5), problems.wave, rivals.wave_model)
    calibration("regression", lambda: data.regression(442, 10), problems.regression, rivals.regression_model)
    design()
