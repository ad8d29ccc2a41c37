"""What a capable user would write without retrodict. Nothing here checks its answer.

`put(name, array)` places data in a model: as a constant, as is usual, or as `pm.Data`, to be swapped.
"""

import numpy as np
import nutpie
import pymc as pm

DRAWS, CHAINS = 1000, 4


def constant(name, array):
    return array


def regression_model(X, y, put=constant):
    with pm.Model() as model:
        mean = pm.Normal("intercept", 0, 10) + put("X", X) @ pm.Normal("beta", 0, 10, shape=X.shape[1])
        pm.Normal("observed", mean, pm.HalfNormal("sigma", 2.5), observed=put("y", y))
    return model


def wave_model(sensors, times, peaks, put=constant):
    with pm.Model() as model:
        amplitude, position = pm.Uniform("amplitude", 0, 10), pm.Uniform("position", -2, 2)
        distance = abs(put("sensors", sensors) - position)
        pm.Normal("peak", amplitude / (1 + 0.3 * distance), 0.15, observed=put("peaks", peaks))
        pm.Normal("time", distance / 2, 0.08, observed=put("times", times))
    return model


def decay_model(t, y, put=constant):
    with pm.Model() as model:
        curve = pm.HalfNormal("size", 5) * pm.math.exp(-pm.HalfNormal("rate", 1) * put("t", t)) + pm.Normal("floor")
        pm.Normal("observed", curve, 0.1, observed=put("y", y))
    return model


def event_model(sensors, times, put=constant):
    """Robust, with the origin time and the noise unknown. `times` count from the first pick."""
    with pm.Model() as model:
        offsets = put("sensors", sensors) - pm.Uniform("position", -200, 200, shape=2)
        arrival = pm.Normal("origin", 0, 1) + pm.math.sqrt((offsets**2).sum(axis=1)) / 343
        pm.StudentT("picks", nu=4, mu=arrival, sigma=pm.HalfNormal("noise", 0.01), observed=put("times", times))
    return model


def pymc_sample(model, sampler=None):
    trace = pm.sample(
        DRAWS, model=model, chains=CHAINS, nuts_sampler=sampler, progressbar=False, compute_convergence_checks=False
    )
    return trace["posterior"].dataset


def nutpie_sample(compiled, adaptation, draws=DRAWS):
    return nutpie.sample(compiled, draws=draws, chains=CHAINS, adaptation=adaptation, progress_bar=False)[
        "posterior"
    ].dataset


def pymc_rivals(make_model, example):
    """Functions from data to draws, by name."""
    compiled = nutpie.compile_pymc_model(make_model(**example, put=pm.Data))

    def as_written(adaptation):
        return lambda data: nutpie_sample(nutpie.compile_pymc_model(make_model(**data)), adaptation)

    def swapped(adaptation):
        return lambda data: nutpie_sample(compiled.with_data(**data), adaptation)

    return {
        "PyMC's NUTS": lambda data: pymc_sample(make_model(**data), "pymc"),
        "nutpie": as_written("diag"),
        "nutpie low-rank": as_written("low_rank"),
        "precompiled nutpie": swapped("diag"),
        "precompiled nutpie low-rank": swapped("low_rank"),
        "NumPyro": lambda data: pymc_sample(make_model(**data), "numpyro"),
    }


def bambi_regression(data):
    import bambi
    import pandas as pd

    table = pd.DataFrame(data["X"]).add_prefix("x")
    model = bambi.Model(f"y ~ {' + '.join(table)}", table.assign(y=data["y"]))
    posterior = model.fit(DRAWS, chains=CHAINS, progressbar=False, compute_convergence_checks=False)[
        "posterior"
    ].dataset
    return posterior[["sigma"]].assign(beta=posterior[list(table)].to_dataarray("predictor"))


def wave_log_density(theta, sensors, times, peaks):
    """For one (amplitude, position), or for a row of each."""
    amplitude, position = theta.T[..., None]
    distance = np.abs(sensors - position)
    misfit = ((peaks - amplitude / (1 + 0.3 * distance)) / 0.15) ** 2 + ((times - distance / 2) / 0.08) ** 2
    return np.where((np.abs(theta - [5, 0]) < [5, 2]).all(axis=-1), -misfit.sum(axis=-1) / 2, -np.inf)


def emcee_wave(data):
    import emcee
    import xarray as xr

    sampler = emcee.EnsembleSampler(32, 2, wave_log_density, kwargs=data, vectorize=True)
    sampler.run_mcmc(np.random.default_rng().normal([4, 0], 0.1, (32, 2)), 3000)
    draws = sampler.get_chain(discard=300).T
    return xr.Dataset({name: (("chain", "draw"), v) for name, v in zip(("amplitude", "position"), draws, strict=True)})


def numpy_metropolis(sensors, times, peaks, steps):
    def log_posterior(theta):
        amplitude, position = theta
        if not (0 < amplitude < 10 and -2 < position < 2):
            return -np.inf
        distance = np.abs(sensors - position)
        peak_misfit = np.sum((peaks - amplitude / (1 + 0.3 * distance)) ** 2) / 0.15**2
        return -0.5 * (peak_misfit + np.sum((times - distance / 2) ** 2) / 0.08**2)

    rng, step_sd = np.random.default_rng(), np.array([0.15, 0.1])
    theta, chain = np.array([1.0, 0.0]), np.empty((steps, 2))
    current = log_posterior(theta)
    for step in range(steps):
        candidate = theta + step_sd * rng.standard_normal(2)
        proposed = log_posterior(candidate)
        if np.log(rng.random()) < proposed - current:
            theta, current = candidate, proposed
        chain[step] = theta
    return chain
