"""Tables of picks, simulated without the product."""

import numpy as np
import pandas as pd

SPEED = 343.0
# An irregular network about 100 m across.
SENSORS = np.array(
    [[0, 5], [48, -8], [97, 2], [104, 55], [93, 99], [51, 106], [-3, 92], [-8, 47], [35, 40], [70, 66.0]]
)


def picks_table(sources, sensors=SENSORS, noise=0.0005, seed=0):
    rng = np.random.default_rng(seed)
    sources = np.reshape(sources, (-1, sensors.shape[1]))
    times = np.linalg.norm(sources[:, None] - sensors, axis=-1) / SPEED
    times = times + 10 * np.arange(1, len(sources) + 1)[:, None] + rng.normal(0, noise, times.shape)
    columns = {
        "event": np.repeat([f"e{i}" for i in range(len(sources))], len(sensors)),
        "sensor": np.tile([f"s{i}" for i in range(len(sensors))], len(sources)),
        "time": times.ravel().round(7),
    }
    return pd.DataFrame(columns | dict(zip("xyz", np.tile(sensors, (len(sources), 1)).T, strict=False)))


def squared_distances(events, truth, extra_sd=0.0):
    """Mahalanobis distances in the plane, from the columns of events.csv."""
    dx, dy = (events[["x", "y"]].to_numpy() - truth).T
    xx, yy = events["x_sd"] ** 2 + extra_sd**2, events["y_sd"] ** 2 + extra_sd**2
    xy = events["xy_corr"] * events["x_sd"] * events["y_sd"]
    return ((yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / (xx * yy - xy**2)).to_numpy()


def misses(events, truth):
    """A failed event counts as an infinite miss."""
    return np.nan_to_num(np.linalg.norm(events[["x", "y"]].to_numpy() - truth, axis=1), nan=np.inf)
