"""retrodict beside its rivals, in one process, on fresh data. Prints a Markdown table.

Each pair runs once unmeasured, so that both have their compiled code on disk, and then alternates.
"""

import logging
from statistics import median
from time import perf_counter

import arviz_stats
import numpy as np
import pandas as pd
import pymc as pm
import rivals

import retrodict
from retrodict.models import linear_regression, wave_source

DRAWS, REPEATS = 1000, 5
CALIBRATION_DRAWS, REPLICATES, RIVAL_REPLICATES = 500, 300, 12
SENSORS = np.array([1.0, 2.5, 4.0, 6.0, 8.5])
rng = np.random.default_rng(2027)


def regression_data(rows, predictors):
    lags = np.abs(np.subtract.outer(np.arange(predictors), np.arange(predictors)))
    X = rng.multivariate_normal(np.zeros(predictors), 0.8**lags, rows)
    return X, X @ rng.normal(0, 0.3, predictors) + rng.normal(0, 0.7, rows)


def wave_data(amplitude=None, position=None):
    amplitude = rng.uniform(2, 6) if amplitude is None else amplitude
    distance = np.abs(SENSORS - (rng.uniform(-1, 0.7) if position is None else position))
    return SENSORS, rng.normal(distance / 2, 0.08), rng.normal(amplitude / (1 + 0.3 * distance), 0.15)


def wave_problem(sensors, times, peaks):
    settings = {"speed": 2.0, "damping": 0.3, "bounds": (-2, 2), "amplitude_bounds": (0, 10)}
    return wave_source(sensors, arrival_times=times, time_sd=0.08, amplitudes=peaks, amplitude_sd=0.15, **settings)


def fixed_noise_problem(X, y):
    return linear_regression(X, y, prior_sd=2.0, noise_sd=0.7, intercept=False)


def timed(function, *arguments, **options):
    started = perf_counter()
    return function(*arguments, **options), perf_counter() - started


def smallest_ess(idata):
    return min(float(size.min()) for size in arviz_stats.ess(idata["posterior"].dataset).values())


def fit_arrays(make_problem, data, seed):
    """Without `make_problem`, through `regress`, with its classical intervals and leave-one-out as well."""
    if make_problem:
        return retrodict.fit(make_problem(*data), seed=seed, draws=DRAWS)
    return retrodict.regress(pd.DataFrame(data[0]).assign(y=data[1]), target="y", seed=seed, draws=DRAWS)


def fit_rates(make_data, make_problem, make_model, repeats=REPEATS):
    """Effective draws a second, from the arrays to the result."""
    ours, theirs = [], []
    for seed in range(repeats + 1):
        data = make_data()
        result, seconds = timed(fit_arrays, make_problem, data, seed)
        assert result.verdict != "fail", result
        ours.append(smallest_ess(result.idata) / seconds)
        trace, seconds = timed(lambda d, s: rivals.sample_with_nutpie(make_model(*d), DRAWS, s), data, seed)
        theirs.append(smallest_ess(trace) / seconds)
    return median(ours[1:]), median(theirs[1:])


def metropolis_rates(steps):
    data, ours, theirs = wave_data(3.0, 0.2), [], []
    problem, walk = wave_problem(*data), retrodict.RandomWalk([0.15, 0.1])
    for seed in range(REPEATS + 1):
        chain, seconds = timed(retrodict.metropolis, problem, [1, 0], steps=steps, proposal=walk, seed=seed)
        ours.append(steps / seconds)
        draws, seconds = timed(rivals.numpy_metropolis, *data, 60_000, seed)
        theirs.append(60_000 / seconds)
        assert np.allclose(chain.draws.mean(axis=0), draws[10_000:].mean(axis=0), atol=0.02)
    return median(ours[1:]), median(theirs[1:])


def calibration_rates(problem, simulate_model):
    """Replicates a second. The rival's ranks are not even computed."""
    retrodict.calibrate(problem, replicates=20, seed=0)
    rivals.sample_with_nutpie(simulate_model(), CALIBRATION_DRAWS, 0)
    result, ours = timed(retrodict.calibrate, problem, replicates=REPLICATES, draws=CALIBRATION_DRAWS, seed=1)
    assert result.verdict == "pass", result
    seeds = range(RIVAL_REPLICATES)
    _, theirs = timed(lambda: [rivals.sample_with_nutpie(simulate_model(), CALIBRATION_DRAWS, s) for s in seeds])
    return REPLICATES / ours, RIVAL_REPLICATES / theirs


def bare_model_rates():
    """Fits a second, of a model that retrodict knows nothing about, beside `pm.sample`."""
    ours, theirs = [], []
    for seed in range(REPEATS + 1):
        X, y = regression_data(442, 10)
        ours.append(1 / timed(retrodict.fit, rivals.regression_model(X, y), seed=seed)[1])
        model = rivals.regression_model(X, y)
        theirs.append(1 / timed(pm.sample, model=model, chains=4, random_seed=seed, progressbar=False)[1])
    return median(ours[1:]), median(theirs[1:])


def jobs():
    def fixed_noise_model(X, y):
        return rivals.regression_model(X, y, noise_sd=0.7)

    ess = "ESS/s"
    yield (
        "Regression 442 x 10, known noise",
        ess,
        fit_rates(lambda: regression_data(442, 10), fixed_noise_problem, fixed_noise_model),
    )
    yield (
        "Regression 442 x 10, fitted noise",
        ess,
        fit_rates(lambda: regression_data(442, 10), linear_regression, rivals.regression_model),
    )
    yield (
        "Regression 5,000 x 30, fitted noise",
        ess,
        fit_rates(lambda: regression_data(5000, 30), linear_regression, rivals.regression_model, 3),
    )
    yield (
        "`regress`, 20,000 x 50",
        ess,
        fit_rates(lambda: regression_data(20_000, 50), None, rivals.regression_model, 1),
    )
    yield "Wave source", ess, fit_rates(wave_data, wave_problem, rivals.wave_model)
    yield "Metropolis, 60,000 steps", "steps/s", metropolis_rates(60_000)
    yield "Metropolis, 1,000,000 steps", "steps/s", metropolis_rates(1_000_000)
    yield (
        "Calibration, wave source",
        "replicates/s",
        calibration_rates(
            wave_problem(*wave_data()),
            lambda: rivals.wave_model(*wave_data(rng.uniform(0, 10), rng.uniform(-2, 2))),
        ),
    )
    X, y = regression_data(442, 10)
    yield (
        "Calibration, regression 442 x 10",
        "replicates/s",
        calibration_rates(
            fixed_noise_problem(X, y), lambda: fixed_noise_model(X, rng.normal(X @ rng.normal(0, 2, 10), 0.7))
        ),
    )
    yield "Bare PyMC regression 442 x 10", "fits/s", bare_model_rates()


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    print("| job | unit | retrodict | rival | ratio |\n| --- | --- | --: | --: | --: |")
    for job, unit, (ours, theirs) in jobs():
        digits = 0 if ours > 100 else 2
        print(
            f"| {job} | {unit} | {ours:,.{digits}f} | {theirs:,.{digits}f} | {ours / theirs:.1f} |",
            flush=True,
        )
