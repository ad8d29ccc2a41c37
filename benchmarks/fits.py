"""Whole fits from Python, from the arrays to the draws. retrodict's include every check."""

from functools import partial

import data
import numpy as np
import pandas as pd
import problems
import rivals
from harness import middle, show, smallest_ess, timed

import retrodict


def agrees(ours, theirs):
    """Each mean is within 0.3 sd, which is many Monte Carlo errors and any difference in weak priors."""
    axes = ["chain", "draw"]
    gaps = [
        (np.abs(ours[v].mean(axes).values - theirs[v].mean(axes).values) / ours[v].std(axes).values).max() for v in ours
    ]
    return max(gaps) < 0.3


def race(job, make_data, ours, contenders, names, repeats=3):
    """After one call each that is not timed, all get the same new data. A rival slower than a second is timed once."""
    for sample in (ours, *contenders.values()):
        sample(make_data())
    costs, wrong = {name: [] for name in ("ours", *contenders)}, set()
    for _ in range(repeats):
        given = make_data()
        reference, cost = timed(ours, given)
        costs["ours"].append(cost.did(smallest_ess(reference[names])))
        for name, sample in contenders.items():
            if not costs[name] or costs[name][0].seconds < 1:
                draws, cost = timed(sample, given)
                costs[name].append(cost.did(smallest_ess(draws[names])))
                wrong |= set() if agrees(reference[names], draws) else {name}
    best = {name: middle(each) for name, each in costs.items() if name not in wrong}
    show(job, best.pop("ours"), best, "ESS", "; ".join(f"{name} disagreed" for name in sorted(wrong)))


def checked(make_problem):
    def sample(given):
        result = retrodict.fit(make_problem(**given))
        result.require_trust()
        return result.idata["posterior"].dataset

    return sample


def regress(given):
    result = retrodict.regress(pd.DataFrame(given["X"]).add_prefix("x").assign(y=given["y"]), target="y")
    result.require_trust()
    return result.idata["posterior"].dataset


def run():
    for rows in (442, 4420):
        make = partial(data.regression, rows, 10)
        contenders = rivals.pymc_rivals(rivals.regression_model, make()) | {"Bambi": rivals.bambi_regression}
        race(f"Regression, {rows:,} x 10", make, checked(problems.regression), contenders, ["beta", "sigma"])
    make = partial(data.regression, 20_000, 50)
    low_rank = {
        name: rival for name, rival in rivals.pymc_rivals(rivals.regression_model, make()).items() if "low" in name
    }
    race("`regress`, 20,000 x 50", make, regress, low_rank, ["beta", "sigma"])
    for count in (5, 50):
        make = partial(data.wave, count)
        contenders = rivals.pymc_rivals(rivals.wave_model, make()) | {"emcee": rivals.emcee_wave}
        race(f"Wave source, {count} sensors", make, checked(problems.wave), contenders, ["amplitude", "position"])
    for count in (50, 500):
        make = partial(data.decay, count)
        contenders = rivals.pymc_rivals(rivals.decay_model, make())
        race(f"`forward_model`, {count} points", make, checked(problems.decay), contenders, ["size", "rate", "floor"])
    for label, make, model in (
        ("regression, 442 x 10", partial(data.regression, 442, 10), rivals.regression_model),
        ("regression, 4,420 x 10", partial(data.regression, 4420, 10), rivals.regression_model),
        ("decay curve", partial(data.decay, 50), rivals.decay_model),
    ):
        pairs = [
            (timed(checked(model), given)[1], timed(rivals.pymc_sample, model(**given))[1])
            for given in (make(), make(), make(), make())
        ]
        ours, theirs = zip(*pairs[1:], strict=True)
        show(f"Bare `pm.Model`: {label}", middle(ours), {"`pm.sample`": middle(theirs)})
