"""The regression's posterior by conjugate algebra, with quadrature over the noise when that is fitted.

It works from a singular value decomposition, and shares nothing with the QR statistics that the samplers use.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr

from retrodict.models.inputs import Array
from retrodict.models.marginal import Marginal
from retrodict.models.problem import ExactPosterior, NoExactPosteriorError
from retrodict.models.regression.design import Design

_NOISE_CELLS = 1024
_NOISE_NODES = 64
_CDF_POINTS = np.sinh(np.linspace(-4.5, 4.5, 121)) / 2  # in sds: dense at the centre, out to 22


class _Conjugate:
    """In the SVD's coordinates, each unknown has a standard normal prior and is measured once, with gain `gain`."""

    def __init__(self, design: Design) -> None:
        matrix, target = design.centred(design.y)
        mean, factor = design.prior_mean, design.prior_factor
        if design.centre is not None:
            mean, factor = np.concatenate([[0.0], mean]), block_diag(design.level_sd, factor)
        target = target - matrix @ mean
        self.rows, size = matrix.shape
        left, gain, right = np.linalg.svd(matrix @ factor, full_matrices=self.rows < size)
        measured = left.T @ target
        self.rank = len(gain)
        self.unexplained = np.sum((target - left @ measured) ** 2) if self.rows > size else 0.0
        self.gain, self.measured = (np.pad(values, (0, size - self.rank)) for values in (gain, measured))
        uncentre, offset = design.uncentring()
        self.prior_mean, self.axes = uncentre @ mean + offset, uncentre @ factor @ right.T

    def moments(self, sigma: Array) -> tuple[Array, Array]:
        """Means and sds, (len(sigma), coefficients), given each noise level."""
        total = self.gain**2 + sigma[:, None] ** 2
        means = self.prior_mean + (self.gain * self.measured / total) @ self.axes.T
        return means, np.sqrt((sigma[:, None] ** 2 / total) @ (self.axes**2).T)

    def log_evidence(self, sigma: Array) -> Array:
        total = self.gain[: self.rank] ** 2 + sigma[:, None] ** 2
        fitted = (np.log(total) + self.measured[: self.rank] ** 2 / total).sum(axis=1)
        return -(fitted + self.unexplained / sigma**2) / 2 - (self.rows - self.rank) * np.log(sigma)


def exact_posterior(design: Design) -> ExactPosterior:
    conjugate = _Conjugate(design)
    posterior = {}
    if design.noise_sd is None:
        sigma, weights, posterior["sigma"] = _noise_posterior(conjugate, design.noise_scale)
        means, sds = conjugate.moments(sigma)
        coefficients = [_mixture(weights, mean, sd) for mean, sd in zip(means.T, sds.T, strict=True)]
    else:
        means, sds = conjugate.moments(np.ones(1))
        coefficients = list(map(Marginal.normal, means[0], sds[0]))
    if design.centre is not None:
        posterior["intercept"] = [coefficients.pop(0)]
    return posterior | {"beta": coefficients}


def _noise_posterior(conjugate: _Conjugate, prior_scale: float) -> tuple[Array, Array, list[Marginal]]:
    """Quadrature nodes for sigma, their weights, and sigma's marginal. The grid is even in log sigma."""
    low, high = np.log(prior_scale) + np.array([-45.0, 15.0])
    for _ in range(4):
        edges = np.linspace(low, high, _NOISE_CELLS + 1)
        sigma = np.exp((edges[:-1] + edges[1:]) / 2)
        log_density = conjugate.log_evidence(sigma) - (sigma / prior_scale) ** 2 / 2 + np.log(sigma)
        held = np.flatnonzero(log_density > log_density.max() - 30)
        low, high = edges[max(held[0] - 1, 0)], edges[min(held[-1] + 2, _NOISE_CELLS)]
    if log_density[0] > log_density.max() - 20:
        raise NoExactPosteriorError("the data are fitted exactly, so the noise has no proper posterior")
    weights = np.exp(log_density - log_density.max())
    weights /= weights.sum()
    mean = float(weights @ sigma)
    of_log = Marginal.from_cells(edges, weights)
    marginal = Marginal(mean, float(np.sqrt(weights @ (sigma - mean) ** 2)), np.exp(of_log.values), of_log.scores)
    stride = _NOISE_CELLS // _NOISE_NODES
    return sigma[::stride], weights[::stride] / weights[::stride].sum(), [marginal]


def _mixture(weights: Array, means: Array, sds: Array) -> Marginal:
    mean = float(weights @ means)
    sd = float(np.sqrt(weights @ (sds**2 + (means - mean) ** 2)))
    values = mean + sd * _CDF_POINTS
    return Marginal.from_cdf(mean, sd, values, ndtr((values[:, None] - means) / sds) @ weights)
