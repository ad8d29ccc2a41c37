"""The same problems, as retrodict's users write them."""

import numpy as np
import pymc as pm

from retrodict.models import forward_model, linear_regression, wave_source


def regression(X, y):
    return linear_regression(X, y)


def wave(sensors, times, peaks):
    settings = {"speed": 2.0, "damping": 0.3, "bounds": (-2, 2), "amplitude_bounds": (0, 10)}
    return wave_source(sensors, arrival_times=times, time_sd=0.08, amplitudes=peaks, amplitude_sd=0.15, **settings)


def decay(t, y):
    priors = {"size": pm.HalfNormal.dist(5), "rate": pm.HalfNormal.dist(1), "floor": pm.Normal.dist()}
    return forward_model(lambda size, rate, floor: size * np.exp(-rate * t) + floor, priors, y, 0.1)
