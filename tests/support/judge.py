"""Judge draws against a known answer in Monte Carlo standard errors, without the product's own comparison."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

LEVELS = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975])
# Thousands of comparisons are made in a run of the tests. At this limit, one run in a hundred has a false alarm.
Z_LIMIT = 5.0


def ess(chains):
    return float(array_stats.ess(np.atleast_2d(chains).astype(float), chain_axis=0, draw_axis=1, method="mean"))


def quantile_z(chains, quantiles, levels=LEVELS, reference_ess=np.inf):
    """The largest error in the share of `chains` (chains, draws) below each reference quantile."""
    scores = []
    for quantile, level in zip(quantiles, levels, strict=True):
        below = chains < quantile
        error = np.arcsin(np.sqrt(below.mean())) - np.arcsin(np.sqrt(level))
        scores.append(2 * abs(error) / np.sqrt(1 / ess(below) + 1 / reference_ess))
    return max(scores)


def assert_follows(chains, distribution):
    """The negative control: the same draws must be refused for the distribution moved by half an sd."""
    assert quantile_z(chains, distribution.ppf(LEVELS)) < Z_LIMIT
    assert quantile_z(chains, distribution.ppf(norm.cdf(norm.ppf(LEVELS) + 0.5))) > Z_LIMIT


def mean_z(chains, mean, reference_error=0.0):
    return abs(chains.mean() - mean) / np.hypot(chains.std() / np.sqrt(ess(chains)), reference_error)


def draws_of(result, label):
    return result.values()[..., result.parameters.index.get_loc(label)]


@dataclass
class OnGrid:
    """A distribution from its unnormalised density at the points `x`."""

    x: np.ndarray
    density: np.ndarray

    @classmethod
    def of(cls, log_density, low, high, points=400_001):
        x = np.linspace(low, high, points)
        values = log_density(x)
        return cls(x, np.exp(values - values.max()))

    def ppf(self, levels):
        cdf = cumulative_trapezoid(self.density, self.x, initial=0)
        return np.interp(levels, cdf / cdf[-1], self.x)


def marginals_on_plane(log_density, x_range, y_range, points=1501):
    x, y = np.linspace(*x_range, points), np.linspace(*y_range, points)
    values = log_density(x[:, None], y)
    density = np.exp(values - values.max())
    return OnGrid(x, density.sum(axis=1)), OnGrid(y, density.sum(axis=0))
