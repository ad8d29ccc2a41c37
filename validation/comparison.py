"""Compare draws with a reference, in Monte Carlo standard errors.

Everything is compared as normal scores. For a Gaussian posterior those are the values in sds; for any other
they keep the comparison free of units and valid under heavy tails.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri
from scipy.stats import rankdata

from retrodict.models.inputs import Array
from retrodict.models.marginal import Marginal

STATISTICS = ("mean", "spread", "2.5% quantile", "97.5% quantile")
# The chance that correct draws fail one whole comparison.
FALSE_ALARM_RATE = 1e-4
_TAIL = 0.025


@dataclass(frozen=True)
class Comparison:
    """Arrays are (statistics, quantities): the mean in sds, the log of the spread, and arcsine tail masses."""

    labels: Sequence[str]
    difference: Array
    standard_error: Array
    ess: float

    @property
    def z(self) -> Array:
        return self.difference / self.standard_error

    @property
    def threshold(self) -> float:
        """Bonferroni's, over every statistic of every quantity."""
        return float(-ndtri(FALSE_ALARM_RATE / (2 * self.difference.size)))

    @property
    def worst(self) -> tuple[float, str]:
        size = np.abs(self.z)
        statistic, quantity = np.unravel_index(size.argmax(), size.shape)
        return float(size.max()), f"the {STATISTICS[int(statistic)]} of {self.labels[int(quantity)]}"

    @property
    def detectable(self) -> tuple[float, float]:
        """The shift in sds, and the relative error in spread, that would be caught four times in five."""
        mean, spread = (self.threshold + ndtri(0.8)) * self.standard_error[:2].max(axis=1)
        return float(mean), float(np.expm1(spread))


def compare_with_exact(labels: Sequence[str], values: Array, marginals: Sequence[Marginal]) -> Comparison:
    """`values` is (chains, draws, quantities)."""
    scores = np.stack([marginal.score(values[..., i]) for i, marginal in enumerate(marginals)], axis=-1)
    estimate, error, ess = _statistics(scores)
    tail = np.arcsin(np.sqrt(_TAIL))
    return Comparison(labels, estimate - np.array([[0.0], [0.0], [tail], [tail]]), error, ess)


def compare_samples(labels: Sequence[str], values: Array, reference: Array) -> Comparison:
    """`ess` is that of the reference."""
    pooled = np.concatenate([part.reshape(-1, len(labels)) for part in (values, reference)])
    scores = ndtri((rankdata(pooled, axis=0) - 0.5) / len(pooled))
    ours, theirs = np.split(scores, [values[..., 0].size])
    estimate, error, _ = _statistics(ours.reshape(values.shape))
    other, other_error, ess = _statistics(theirs.reshape(reference.shape))
    return Comparison(labels, estimate - other, np.hypot(error, other_error), ess)


def _statistics(scores: Array) -> tuple[Array, Array, float]:
    """The four statistics, their standard errors, and the smallest effective sample size behind them."""
    mean = scores.mean(axis=(0, 1))
    squares = (scores - mean) ** 2
    series = np.stack([scores, squares, scores < ndtri(_TAIL), scores > -ndtri(_TAIL)])
    ess = array_stats.ess(series, chain_axis=1, draw_axis=2, method="mean")
    # A tail that was never visited looks free of autocorrelation. It is known no better than the rest.
    ess[2:] = np.where(series[2:].any(axis=(1, 2)), ess[2:], ess[:2].min(axis=0))
    variance, below, above = series[1:].mean(axis=(1, 2))
    estimate = np.stack([mean, np.log(variance) / 2, np.arcsin(np.sqrt(below)), np.arcsin(np.sqrt(above))])
    half = np.full_like(mean, 0.5)
    spread = np.stack([np.sqrt(variance), squares.std(axis=(0, 1)) / variance / 2, half, half])
    return estimate, spread / np.sqrt(ess), float(ess.min())
