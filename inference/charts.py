"""Make atlases, and move points through them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from retrodict.inference.native.atlas import Atlas
from retrodict.inference.native.fold import choose_charts
from retrodict.inference.native.target import NO_FLARE, Flare, Target, log_densities, log_width
from retrodict.models.inputs import Array

# Chains start this many times wider than the charts, so that agreement between them means something.
DISPERSION = 2.0


def make_atlas(weights: ArrayLike, centres: ArrayLike, factors: ArrayLike) -> Atlas:
    weights, centres, factors = (np.array(a, dtype=float, order="C") for a in (weights, centres, factors))
    # Rows carry the parameters' units. Taking them out keeps the inverse accurate.
    units = np.linalg.norm(factors, axis=2)
    unitless = factors / units[:, :, None]
    inverses = np.ascontiguousarray(np.linalg.inv(unitless) / units[:, None, :])
    log_volumes = np.linalg.slogdet(unitless)[1] + np.log(units).sum(axis=1)
    diagonal = np.count_nonzero(factors) == np.count_nonzero(np.diagonal(factors, axis1=1, axis2=2))
    return Atlas(weights / weights.sum(), centres, factors, inverses, log_volumes, bool(diagonal))


def single_chart(centre: Array, factor: Array) -> Atlas:
    return make_atlas([1.0], [centre], [factor])


def conditional_scales(atlas: Atlas) -> Array:
    """Each coordinate's smallest sd when the others are held fixed."""
    return (1 / np.linalg.norm(atlas.inverses, axis=1)).min(axis=0)


def in_chart(atlas: Atlas, chart: int, points: Array, flare: Flare = NO_FLARE) -> Array:
    centre = atlas.centres[[chart]]
    return (points - centre) / _stretches(flare, centre, points) @ atlas.inverses[chart].T


def shares(atlas: Atlas, points: Array, flare: Flare = NO_FLARE) -> Array:
    """(charts, count): how far each point belongs to each chart, the charts being Gaussian."""
    if len(atlas.weights) == 1:
        return np.ones((1, len(points)))
    squares = np.array([(in_chart(atlas, k, points, flare) ** 2).sum(axis=1) for k in range(len(atlas.weights))])
    heights = np.log(atlas.weights) - atlas.log_volumes
    if flare.driver >= 0:
        heights += flare.followers.sum() * log_width(flare, atlas.centres[:, flare.driver])[0]
    return softmax(heights[:, None] - squares / 2, axis=0)


def fold(flare: Flare, atlas: Atlas, points: Array) -> Array:
    """Each point in the coordinates of its likeliest chart."""
    charts = shares(atlas, points, flare).argmax(axis=0)
    return np.vstack([in_chart(atlas, chart, point[None], flare) for chart, point in zip(charts, points, strict=True)])


def unfold(target: Target, atlas: Atlas, folded: Array, rng: np.random.Generator) -> Array:
    """Turn draws from the folded density, (count, size), into draws from the posterior."""
    charts = np.zeros(len(folded), dtype=np.int64)
    if len(atlas.weights) > 1:
        choose_charts(target, atlas, np.array(folded, order="C"), rng.random(len(folded)), charts)
    return _through(target.flare, atlas, charts, folded)


def dispersed_starts(target: Target, atlas: Atlas, count: int, rng: np.random.Generator) -> Array:
    """Possible points around the charts, taken in order of weight. They draw in where the density is zero."""
    charts = np.resize(np.argsort(-atlas.weights), count)
    starts = atlas.centres[charts]
    pending = np.ones(count, dtype=bool)
    for spread in DISPERSION * 0.8 ** np.arange(30):
        tried = _through(target.flare, atlas, charts, rng.normal(0, spread, starts.shape))
        found = pending & np.isfinite(log_densities(target, tried))
        starts[found] = tried[found]
        pending &= ~found
        if not pending.any():
            break
    return starts


def _through(flare: Flare, atlas: Atlas, charts: NDArray[np.int64], folded: Array) -> Array:
    centres, offsets = atlas.centres[charts], np.empty_like(folded)
    for chart in np.unique(charts):
        rows = charts == chart
        offsets[rows] = folded[rows] @ atlas.factors[chart].T
    return centres + offsets * _stretches(flare, centres, centres + offsets)


def _stretches(flare: Flare, centres: Array, points: Array) -> Array | float:
    if flare.driver < 0:
        return 1.0
    growth = log_width(flare, points[:, flare.driver])[0] - log_width(flare, centres[:, flare.driver])[0]
    return np.exp(np.outer(growth, flare.followers))
