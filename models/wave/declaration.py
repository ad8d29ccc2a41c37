"""The wave source in PyMC."""

from collections.abc import Mapping
from functools import partial

import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from retrodict.models import inputs
from retrodict.models.problem import Problem
from retrodict.models.wave import physics
from retrodict.models.wave.exact import exact_posterior
from retrodict.models.wave.panels import predictive_tables
from retrodict.models.wave.survey import Survey, read_bounds, read_peaks, read_sensors


def wave_source(
    sensors: ArrayLike,
    *,
    arrival_times: ArrayLike,
    time_sd: ArrayLike,
    speed: float,
    bounds: ArrayLike,
    origin_time: float = 0.0,
    amplitudes: ArrayLike | None = None,
    amplitude_sd: ArrayLike | None = None,
    damping: float | None = None,
    amplitude_bounds: ArrayLike | None = None,
    truth: Mapping[str, ArrayLike] | None = None,
) -> Problem:
    """Infer where a wave came from and, if amplitudes are given, how strong it was.

    A sensor at distance r from the source records, with Gaussian noise,

        arrival time = origin_time + r / speed        peak = amplitude / (1 + damping * r)

    Args:
        sensors: Positions, (n,) on a line or (n, dim) in two or three dimensions.
        arrival_times, amplitudes: One for each sensor.
        time_sd, amplitude_sd: Noise standard deviations: one number, or one for each sensor.
        bounds: The uniform prior of the position: (low, high) for every axis, or one pair for each.
        amplitude_bounds: The uniform prior of the amplitude.
        truth: For synthetic data, the true "position" and "amplitude".

    The posterior variables are "position" and, with amplitudes, "amplitude".
    """
    positions = read_sensors(sensors)
    count, dim = positions.shape
    times = inputs.vector("arrival_times", arrival_times, count, "sensor")
    survey = Survey(
        positions,
        times - inputs.number("origin_time", origin_time),
        inputs.spreads("time_sd", time_sd, count, "sensor"),
        inputs.positive_number("speed", speed),
        read_bounds("bounds", bounds, dim),
        read_peaks(count, amplitudes, amplitude_sd, damping, amplitude_bounds),
    )
    return Problem(
        _declare(survey),
        title="Wave source",
        description=(
            f"A point source seen by {count} sensors, through arrival times"
            f"{' and peak amplitudes' if survey.peaks else ''}. The wave speed is {survey.speed:g} and the priors "
            "are uniform. The noise is Gaussian, fixed at the stated standard deviations."
        ),
        exact=partial(exact_posterior, survey),
        truth=truth or {},
        tables=lambda draws, _: predictive_tables(survey, truth or {}, draws),
    )


def _declare(survey: Survey) -> pm.Model:
    """Every number goes in as `pm.Data`, so that one compiled density serves every survey."""
    peaks = survey.peaks
    with pm.Model() as model:
        if peaks:
            low, high = pm.Data("amplitude_low", peaks.bounds[0]), pm.Data("amplitude_high", peaks.bounds[1])
            amplitude = pm.Uniform("amplitude", low, high)
        if survey.dim == 1:
            low, high = pm.Data("low", survey.bounds[0, 0]), pm.Data("high", survey.bounds[0, 1])
            distance = pt.abs(pm.Data("sensors", survey.sensors[:, 0]) - pm.Uniform("position", low, high))
        else:
            model.add_coord("axis", list("xyz"[: survey.dim]))
            low, high = pm.Data("low", survey.bounds[:, 0]), pm.Data("high", survey.bounds[:, 1])
            offsets = pm.Data("sensors", survey.sensors) - pm.Uniform("position", low, high, dims="axis")
            distance = pt.sqrt(pt.sum(offsets**2, axis=1))
        pm.Normal(
            "travel_time",
            physics.travel_time(distance, pm.Data("speed", survey.speed)),
            pm.Data("time_sd", survey.time_sd),
            observed=pm.Data("measured_time", survey.travel_times),
        )
        if peaks:
            pm.Normal(
                "peak",
                physics.peak(distance, amplitude, pm.Data("damping", peaks.damping)),
                pm.Data("amplitude_sd", peaks.sd),
                observed=pm.Data("measured_peak", peaks.values),
            )
    return model
