"""Is the fast form of the density the declared one?"""

import numpy as np

from retrodict.inference.charts import dispersed_starts
from retrodict.inference.density import Density
from retrodict.inference.native.atlas import Atlas
from retrodict.inference.native.target import Target, log_densities
from retrodict.validation.check import Check, at_most

_POINTS = 16
_TOLERANCE = 1e-3


def reduced_density(declared: Density, reduced: Target, atlas: Atlas, rng: np.random.Generator) -> Check:
    """Compare the two at random points, twice as dispersed as the posterior."""
    points = dispersed_starts(reduced, atlas, _POINTS, rng)
    gap = float(np.ptp(declared.log_density(points) - log_densities(reduced, points)))
    finding = (
        f"At {_POINTS} random points, the fast and the declared log-density differ by {gap:.1e} beyond a constant."
    )
    advice = "If you changed problem.model after making the problem, fit the model itself: fit(problem.model)."
    return at_most("reduced_density", gap, _TOLERANCE, finding, advice)
