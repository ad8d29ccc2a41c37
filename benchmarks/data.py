"""Fresh data for every call, so that nothing is tuned to it and no cache has seen it."""

import numpy as np
import pandas as pd

rng = np.random.default_rng()
SPEED = 343.0


def regression(rows, predictors):
    lags = np.abs(np.subtract.outer(np.arange(predictors), np.arange(predictors)))
    X = rng.multivariate_normal(np.zeros(predictors), 0.8**lags, rows)
    return {"X": X, "y": X @ rng.normal(0, 0.3, predictors) + rng.normal(0, 0.7, rows)}


def wave(count):
    sensors = np.linspace(1, 8.5, count)
    distance = sensors - rng.uniform(-1, 0.7)
    peaks = rng.normal(rng.uniform(2, 6) / (1 + 0.3 * distance), 0.15)
    return {"sensors": sensors, "times": rng.normal(distance / 2, 0.08), "peaks": peaks}


def decay(count):
    t = np.linspace(0, 10, count)
    return {"t": t, "y": rng.normal(rng.uniform(2, 4) * np.exp(-rng.uniform(0.3, 0.6) * t) + 0.5, 0.1)}


def profile(count):
    x, edge = np.linspace(0, 1, count) ** 0.7, rng.uniform(0.86, 0.9)
    step = rng.uniform(300, 450) * (1 - np.tanh((x - edge) / rng.uniform(0.02, 0.03)))
    truth = 60 + step + rng.uniform(1500, 2500) * np.maximum(1 - (x / edge) ** 2, 0) ** rng.uniform(2, 3)
    error = 15 + 80 * (1 - x)
    return {"x": x, "y": rng.normal(truth, error), "error": error}


def picks(events, count=10):
    """The table, and the sources."""
    angles = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.8, count)) / count
    sensors = rng.uniform(40, 70, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    sources = rng.uniform(-35, 35, (events, 2))
    times = rng.normal(np.linalg.norm(sources[:, None] - sensors, axis=-1) / SPEED + 5, 0.001)
    event, sensor = np.divmod(np.arange(times.size), count)
    columns = {
        "event": event,
        "sensor": sensor,
        "time": times.ravel(),
        "x": sensors[sensor, 0],
        "y": sensors[sensor, 1],
    }
    return pd.DataFrame(columns), sources
