"""Normal scores of draws, and the convergence figures that ArviZ computes from them.

Ranking is most of the cost of those figures, so it is done once here, for all columns together.
"""

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from retrodict.models.inputs import Array

TAIL = 0.025


def normal_scores(values: Array) -> Array:
    """The standard normal quantile of each value's rank in its column, the last axis. Ties share a rank."""
    columns = np.ascontiguousarray(values.reshape(-1, values.shape[-1]).T)
    count, order = columns.shape[1], np.argsort(columns)
    ordered, place = np.take_along_axis(columns, order, axis=1), np.arange(count)
    first = np.maximum.accumulate(place * (np.diff(ordered, prepend=np.nan) != 0), axis=1)
    from_end = np.maximum.accumulate(place * (np.diff(ordered[:, ::-1], prepend=np.nan) != 0), axis=1)
    by_twice_the_place = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty_like(columns)
    np.put_along_axis(scores, order, by_twice_the_place[first + count - 1 - from_end[:, ::-1]], axis=1)
    return scores.T.reshape(values.shape)


def series_of(scores: Array) -> Array:
    """The four series whose means are a sample's mean, variance and two tail masses."""
    squares = (scores - scores.mean(axis=(0, 1))) ** 2
    return np.stack([scores, squares, scores < ndtri(TAIL), scores > -ndtri(TAIL)])


def effective_sizes(scores: Array) -> Array:
    """(4, columns), for `series_of` (chains, draws, columns). The first row is the bulk ESS."""
    return array_stats.ess(series_of(scores), chain_axis=1, draw_axis=2, method="mean")


def rank_r_hat(values: Array, scores: Array) -> Array:
    """The larger of split R-hat on the scores and on the scores of distances from the median."""
    folded = normal_scores(np.abs(values - np.median(values, axis=(0, 1))))
    return np.fmax(*array_stats.rhat(np.stack([scores, folded]), chain_axis=1, draw_axis=2, method="split"))
