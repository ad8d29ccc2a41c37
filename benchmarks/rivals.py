"""What a capable user would write without retrodict. Nothing here checks its answer."""

import numpy as np
import nutpie
import pymc as pm


def regression_model(X, y, noise_sd=None):
    """With `noise_sd`, the diabetes study's model; otherwise one with an intercept and fitted noise."""
    with pm.Model() as model:
        if noise_sd is None:
            mean = pm.Normal("intercept", y.mean(), 10 * y.std()) + X @ pm.Normal(
                "beta", 0, 10 * y.std() / X.std(axis=0)
            )
            pm.Normal("y", mean, pm.HalfNormal("sigma", 2.5 * y.std()), observed=y)
        else:
            pm.Normal("y", X @ pm.Normal("beta", 0, 2, shape=X.shape[1]), noise_sd, observed=y)
    return model


def wave_model(sensors, times, peaks):
    with pm.Model() as model:
        amplitude, position = pm.Uniform("amplitude", 0, 10), pm.Uniform("position", -2, 2)
        distance = abs(sensors - position)
        pm.Normal("peak", amplitude / (1 + 0.3 * distance), 0.15, observed=peaks)
        pm.Normal("time", distance / 2, 0.08, observed=times)
    return model


def sample_with_nutpie(model, draws, seed):
    compiled = nutpie.compile_pymc_model(model)
    return nutpie.sample(compiled, draws=draws, chains=4, seed=seed, adaptation="low_rank", progress_bar=False)


def numpy_metropolis(sensors, times, peaks, steps, seed):
    def log_posterior(theta):
        amplitude, position = theta
        if not (0 < amplitude < 10 and -2 < position < 2):
            return -np.inf
        distance = np.abs(sensors - position)
        peak_misfit = np.sum((peaks - amplitude / (1 + 0.3 * distance)) ** 2) / 0.15**2
        return -0.5 * (peak_misfit + np.sum((times - distance / 2) ** 2) / 0.08**2)

    rng, step_sd = np.random.default_rng(seed), np.array([0.15, 0.1])
    theta, chain = np.array([1.0, 0.0]), np.empty((steps, 2))
    current = log_posterior(theta)
    for step in range(steps):
        candidate = theta + step_sd * rng.standard_normal(2)
        proposed = log_posterior(candidate)
        if np.log(rng.random()) < proposed - current:
            theta, current = candidate, proposed
        chain[step] = theta
    return chain
