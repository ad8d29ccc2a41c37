"""Fold every region of an atlas onto one standard-normal-like density, which a gradient sampler can cross.

Split the posterior p(x) into pieces p(x) w_k(x), where w_k(x) is chart k's share of the claims on x, and move
each piece into its chart's coordinates. The sum of the pieces,

    folded(z) = sum over k of p(x_k) w_k(x_k) |det factor_k|,      x_k = centre_k + factor_k z,

has the same total mass. Draw z from it, then k in proportion to the terms, and x_k is an exact draw from p.
The modes' weights come out right even when the atlas's own weights are wrong. With one chart this is plain
whitening. The construction is the Warp-U transformation of Wang, Jones and Meng.

Any invertible map will do for a chart. Where the target has a flare, each chart is stretched with the funnel's width,
which is the non-centred form of that funnel around each mode.
"""

import numpy as np

from retrodict.inference.native.atlas import Atlas, add_transposed, chart_claim, multiply, offset_from, pick, stretch
from retrodict.inference.native.cache import compiled, helper
from retrodict.inference.native.target import Target, log_density_and_gradient
from retrodict.models.inputs import Array

# Terms this far below the largest, in log units, cannot change a sum of doubles.
_NEGLIGIBLE = 40.0


@compiled
def workspace(atlas: Atlas) -> Array:
    return np.empty((6, max(atlas.centres.shape[0], atlas.centres.shape[1])))


@helper
def folded(target: Target, atlas: Atlas, z: Array, gradient: Array, work: Array) -> float:
    """The folded log-density. Fills `gradient` and, in `work[0]`, each chart's log term."""
    charts, size = atlas.centres.shape
    terms, x, slope = work[0], work[1, :size], work[2, :size]
    total = -np.inf
    gradient.fill(0.0)
    for chart in range(charts):
        multiply(atlas.factors, chart, atlas.diagonal, z, x)
        growth, growth_slope = stretch(target.flare, atlas, chart, x, 1.0)
        for i in range(size):
            x[i] += atlas.centres[chart, i]
        term = log_density_and_gradient(target, x, slope) + atlas.log_volumes[chart]
        term += growth * target.flare.followers.sum()
        if charts == 1:
            _unstretch(target, atlas, 0, x, growth, growth_slope, slope)
            add_transposed(atlas.factors, 0, atlas.diagonal, slope, 1.0, gradient)
            return term
        terms[chart] = -np.inf
        if term > total - _NEGLIGIBLE:
            terms[chart] = term = term + _log_share(atlas, chart, x, slope, work)
            total = _accumulate(total, term, gradient)
            _unstretch(target, atlas, chart, x, growth, growth_slope, slope)
            add_transposed(atlas.factors, chart, atlas.diagonal, slope, np.exp(term - total), gradient)
    return total


@helper
def _unstretch(
    target: Target, atlas: Atlas, chart: int, x: Array, growth: float, growth_slope: float, slope: Array
) -> None:
    """Turn a gradient in x into one in the offsets before `stretch`, its Jacobian included."""
    flare = target.flare
    if flare.driver >= 0:
        pull, scale = 0.0, np.exp(growth)
        for i in range(x.size):
            if flare.followers[i]:
                pull += 1 + slope[i] * (x[i] - atlas.centres[chart, i])
                slope[i] *= scale
        slope[flare.driver] += growth_slope * pull


@helper
def _log_share(atlas: Atlas, chart: int, x: Array, slope: Array, work: Array) -> float:
    """log w_chart(x). Adds its gradient to `slope`."""
    offset, z, mean_slope = work[3, : x.size], work[4, : x.size], work[5, : x.size]
    own, total = 0.0, -np.inf
    mean_slope.fill(0.0)
    for other in range(atlas.weights.size):
        offset_from(atlas, other, x, offset)
        claim, pull = chart_claim(atlas, other, offset, z)
        if other == chart:
            own = claim
            add_transposed(atlas.inverses, other, atlas.diagonal, z, pull, slope)
        if claim > total - _NEGLIGIBLE:
            total = _accumulate(total, claim, mean_slope)
            add_transposed(atlas.inverses, other, atlas.diagonal, z, pull * np.exp(claim - total), mean_slope)
    for i in range(x.size):
        slope[i] -= mean_slope[i]
    return own - total


@helper
def _accumulate(total: float, term: float, weighted_mean: Array) -> float:
    """Add a term to a log sum, and shrink the weighted mean so far to make room for it."""
    grown = np.logaddexp(total, term)
    kept = np.exp(total - grown)
    for i in range(weighted_mean.size):
        weighted_mean[i] *= kept
    return grown


@compiled
def choose_charts(target: Target, atlas: Atlas, points: Array, uniforms: Array, charts: Array) -> None:
    """For each folded point, draw the chart that it unfolds through."""
    work, gradient, shares = workspace(atlas), np.empty(points.shape[1]), np.empty(atlas.weights.size)
    for row in range(len(points)):
        total = folded(target, atlas, points[row], gradient, work)
        for chart in range(shares.size):
            shares[chart] = np.exp(work[0, chart] - total)
        charts[row] = pick(shares, uniforms[row])
