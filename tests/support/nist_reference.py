"""Reference draws for NIST's nonlinear sets, made without PyMC or any Markov chain.

The parameters that enter linearly are integrated in closed form. The rest are drawn by adaptive importance sampling,
from a proposal that is spread over all of the model's symmetries.
"""

from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t, norm
from sklearn.mixture import GaussianMixture

_NONLINEAR = {
    "Gauss": [1, 3, 4, 6, 7],
    "Kirby": [3, 4],
    "ENSO": [3, 6],
    "MGH17": [3, 4],
    "Thurb": [4, 5, 6],
    "Ecker": [1, 2],
    "MGH09": [1, 2, 3],
}
# Among the nonlinear parameters: those whose sign is lost, and the order that exchanges two terms.
_SYMMETRIES = {
    "Gauss": ([2, 4], [0, 3, 4, 1, 2]),
    "ENSO": ([0, 1], [1, 0]),
    "MGH17": ([], [1, 0]),
    "Ecker": ([0], None),
}


def reference_draws(nist, rng, count=40_000):
    """Equally weighted draws (count, parameters), and their effective number."""
    nonlinear = _NONLINEAR.get(nist.name[:5], [1])
    centre, scale = (nist.certified[column].to_numpy()[nonlinear] for column in ("estimate", "sd"))
    group = _group(nist.name[:5], len(nonlinear))
    wide = [(np.zeros(len(centre)), k**2 * np.eye(len(centre))) for k in (1, 5, 50)]
    wide.append(((nist.prior_mean[nonlinear] - centre) / scale, np.diag((nist.prior_sd[nonlinear] / scale) ** 2)))
    parts, shares = wide, np.full(4, 0.25)
    for _ in range(7):
        proposals = [multivariate_t(mean, shape, df=5, seed=rng) for mean, shape in parts]
        counts = rng.multinomial(count, shares)
        u = np.vstack([p.rvs(n + 2).reshape(n + 2, -1)[:n] for p, n in zip(proposals, counts, strict=True)])
        points = np.einsum("ni,nij->nj", centre + u * scale, group[rng.integers(len(group), size=count)])
        images = (np.einsum("ni,gji->gnj", points, group) - centre) / scale
        log_proposal = logsumexp(
            [p.logpdf(images).reshape(-1, count) + np.log(s) for p, s in zip(proposals, shares, strict=True)],
            (0, 1),
        )
        log_target, draws = _integrate_linear(nist, nonlinear, points, rng)
        weights = softmax(log_target - log_proposal)
        chosen = u[rng.choice(count, 4000, p=softmax(0.8 * (log_target - log_proposal)))]
        mixture = GaussianMixture(24, reg_covar=1e-6, random_state=0, tol=0.01).fit(chosen)
        parts = wide + list(zip(mixture.means_, 1.5 * mixture.covariances_ + 1e-5 * np.eye(len(centre)), strict=True))
        shares = np.concatenate([np.full(4, 0.025), 0.9 * (0.7 * mixture.weights_ + 0.3 / 24)])
    return draws[rng.choice(count, count, p=weights)], 1 / (np.sum(weights**2) + 1 / count)


def canonical(name, draws):
    """Fold the symmetric modes onto one, by the nonlinear parameters, so that its inside can be compared closely."""
    nonlinear = draws[..., _NONLINEAR.get(name[:5], [1])]
    images = np.einsum("...i,gij->g...j", nonlinear, _group(name[:5], nonlinear.shape[-1]))
    best = (images @ np.arange(1.0, nonlinear.shape[-1] + 1) ** 3).argmax(axis=0)
    return np.take_along_axis(images, best[None, ..., None], axis=0)[0]


def _group(family, size):
    signs, exchange = _SYMMETRIES.get(family, ([], None))
    matrices = []
    for flips in product([1, -1], repeat=len(signs)):
        diagonal = np.ones(size)
        diagonal[signs] = flips
        matrices += [np.diag(diagonal)] + ([np.diag(diagonal)[exchange]] if exchange else [])
    return np.array(matrices)


def _integrate_linear(nist, nonlinear, points, rng):
    """The log posterior of the nonlinear parameters, and whole parameter vectors with the linear ones drawn."""
    size = len(nist.prior_mean)
    linear = [i for i in range(size) if i not in nonlinear]
    full = np.zeros((len(points), size))
    full[:, nonlinear] = points
    with np.errstate(all="ignore"):
        basis = np.stack([nist.curve((full + np.eye(size)[i]).T[..., None], nist.x) for i in linear], axis=-1)
        usable = (np.abs(basis) < 1e100).all(axis=(1, 2))
    basis[~usable] = 0
    mean, sd = nist.prior_mean[linear], nist.prior_sd[linear]
    data_rows = np.dstack([basis * sd, nist.y - basis @ mean]) / nist.noise_sd
    prior_rows = np.broadcast_to(np.eye(len(linear), len(linear) + 1), (len(points), len(linear), len(linear) + 1))
    triangle = np.linalg.qr(np.hstack([data_rows, prior_rows]), mode="r")
    diagonal = np.abs(np.diagonal(triangle, axis1=1, axis2=2))
    log_prior = norm(nist.prior_mean[nonlinear], nist.prior_sd[nonlinear]).logpdf(points).sum(axis=1)
    log_target = log_prior - np.log(diagonal[:, :-1]).sum(axis=1) - diagonal[:, -1] ** 2 / 2
    noisy = triangle[:, :-1, -1:] + rng.standard_normal((len(points), len(linear), 1))
    full[:, linear] = mean + sd * np.linalg.solve(triangle[:, :-1, :-1], noisy)[..., 0]
    return np.where(usable, log_target, -np.inf), full
