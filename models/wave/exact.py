"""The wave source's posterior by quadrature.

The physics is restated here on purpose, so that a slip in the PyMC declaration shows as a disagreement.
Given the position, the amplitude is a truncated Gaussian and is integrated in closed form.
"""

import numpy as np
from scipy.special import log_ndtr

from retrodict.models.inputs import Array
from retrodict.models.marginal import Marginal
from retrodict.models.problem import ExactPosterior
from retrodict.models.quadrature import integrate
from retrodict.models.wave.survey import Peaks, Survey

_CHUNK = 500_000
_AMPLITUDE_GROUPS = 400
_AMPLITUDE_CELLS = 1024


def exact_posterior(survey: Survey) -> ExactPosterior:
    steepness = np.linalg.norm(1 / survey.time_sd) / survey.speed
    if peaks := survey.peaks:
        steepness = np.hypot(steepness, peaks.damping * np.linalg.norm(peaks.values / peaks.sd))
    grid, weights = integrate(lambda points: _evaluate(survey, points)[:2], survey.bounds, float(steepness))
    posterior = {"position": grid.marginals(weights)}
    if peaks:
        _, _, best, sd = _evaluate(survey, grid.centres)
        posterior["amplitude"] = [_amplitude_marginal(peaks, weights, best, sd)]
    return posterior


def _evaluate(survey: Survey, points: Array) -> tuple[Array, ...]:
    chunks = np.array_split(points, 1 + len(points) * len(survey.sensors) // _CHUNK)
    return tuple(map(np.concatenate, zip(*(_at_positions(survey, chunk) for chunk in chunks), strict=True)))


def _at_positions(survey: Survey, points: Array) -> tuple[Array, ...]:
    """Log-density and misfit at each position; with peaks, also the amplitude's least-squares value and sd."""
    distance = np.sqrt(sum((points[:, axis] - survey.sensors[:, axis, None]) ** 2 for axis in range(survey.dim)))
    chi_square = (((survey.travel_times[:, None] - distance / survey.speed) / survey.time_sd[:, None]) ** 2).sum(0)
    peaks = survey.peaks
    if peaks is None:
        return -chi_square / 2, np.sqrt(chi_square)
    gain = 1 / ((1 + peaks.damping * distance) * peaks.sd[:, None])
    measured = peaks.values / peaks.sd
    sd = (gain**2).sum(0) ** -0.5
    best = measured @ gain * sd**2
    chi_square += ((measured[:, None] - best * gain) ** 2).sum(0)
    log_density = -chi_square / 2 + np.log(sd) + _log_mass(*((peaks.bounds[:, None] - best) / sd))
    return log_density, np.sqrt(chi_square + ((np.clip(best, *peaks.bounds) - best) / sd) ** 2), best, sd


def _log_mass(low: Array, high: Array) -> Array:
    """log(Phi(high) - Phi(low)), taken in the lower tail, where it does not cancel."""
    flip = low > 0
    low, high = np.where(flip, -high, low), np.where(flip, -low, high)
    return log_ndtr(high) + np.log1p(-np.exp(log_ndtr(low) - log_ndtr(high)))


def _amplitude_marginal(peaks: Peaks, weights: Array, best: Array, sd: Array) -> Marginal:
    """A mixture over positions. Positions that imply nearly the same amplitude form one group."""
    matters = weights > 1e-12 * weights.max()
    weights, best, sd = weights[matters], best[matters], sd[matters]
    group = np.digitize(best, np.linspace(best.min(), best.max(), _AMPLITUDE_GROUPS))
    group = np.unique(group, return_inverse=True)[1]
    mass = np.bincount(group, weights)
    centre = np.bincount(group, weights * best) / mass
    spread = np.sqrt(np.bincount(group, weights * (sd**2 + (best - centre[group]) ** 2)) / mass)

    # Beyond a bound the Gaussian's tail is nearly exponential, and shorter the farther out it is.
    nearest = np.clip(centre, *peaks.bounds)
    reach = 8 * spread / np.maximum(1, np.abs(nearest - centre) / spread / 3)
    low, high = np.clip([(nearest - reach).min(), (nearest + reach).max()], *peaks.bounds)
    edges = np.linspace(low, high, _AMPLITUDE_CELLS + 1)
    scores = ((edges[:-1, None] + edges[1:, None]) / 2 - centre) / spread
    log_scale = np.log(spread) + _log_mass(*((peaks.bounds[:, None] - centre) / spread))
    return Marginal.from_cells(edges, np.exp(-(scores**2) / 2 - log_scale) @ mass)
