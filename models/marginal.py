"""The exact posterior of one scalar parameter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, ndtri

from retrodict.models.inputs import Array

_SCORE_LIMIT = 7.0


@dataclass(frozen=True)
class Marginal:
    """A distribution given by its moments and by the normal score, ndtri(cdf), at increasing `values`.

    Scores are interpolated linearly, which is exact for a Gaussian and accurate near one.
    """

    mean: float
    sd: float
    values: Array
    scores: Array

    @classmethod
    def normal(cls, mean: float, sd: float) -> "Marginal":
        scores = np.array([-_SCORE_LIMIT, _SCORE_LIMIT])
        return cls(float(mean), float(sd), mean + sd * scores, scores)

    @classmethod
    def from_cdf(cls, mean: float, sd: float, values: Array, cdf: Array) -> "Marginal":
        scores = ndtri(np.maximum.accumulate(np.clip(cdf, 0.0, 1.0)))
        return cls(float(mean), float(sd), values, np.clip(scores, -_SCORE_LIMIT, _SCORE_LIMIT))

    @classmethod
    def from_cells(cls, edges: Array, midpoint_mass: Array) -> "Marginal":
        """From equal cells, each weighted by the density at its midpoint."""
        weights = midpoint_mass / midpoint_mass.sum()
        centres = (edges[:-1] + edges[1:]) / 2
        mean = float(weights @ centres)
        # The midpoint rule leaves out each cell's curvature, which matters for the cdf and not for moments.
        mass = np.maximum(weights + np.diff(np.pad(weights, 1, mode="edge"), 2) / 24, 0.0)
        cdf = np.concatenate([[0.0], np.cumsum(mass)]) / mass.sum()
        # At a bound the score runs off to infinity within the outermost cell, which therefore gets more points.
        inside = (edges[1] - edges[0]) * 0.7 ** np.arange(-5, 40)
        values = np.unique(np.clip([*edges, *(edges[0] + inside), *(edges[-1] - inside)], edges[0], edges[-1]))
        sd = float(np.sqrt(weights @ (centres - mean) ** 2))
        return cls.from_cdf(mean, sd, values, PchipInterpolator(edges, cdf)(values))

    def score(self, values: ArrayLike) -> Array:
        """Standard normal when `values` follow this distribution."""
        return np.interp(np.asarray(values, dtype=float), self.values, self.scores)

    def cdf(self, values: ArrayLike) -> Array:
        return ndtr(self.score(values))

    def quantile(self, probability: ArrayLike) -> Array:
        return np.interp(ndtri(probability), self.scores, self.values)
