"""Everything that defines a profile problem, and its linearisation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from retrodict.models.inputs import Array
from retrodict.models.profiles.curve import KNEE, MIDDLE, Curve
from retrodict.models.profiles.measurements import Channels

# The ends of the spline, in heights.
END_SD = 1.5
_PILOT_ROUGHNESS = 30.0


@dataclass(frozen=True)
class ProfilePrior:
    """A Gaussian prior on a curve's coefficients."""

    curve: Curve
    mean: Array
    covariance: Array


@dataclass(frozen=True)
class Setting:
    """`channels` are by the name of their observed variable. Without a `prior`, the smoothness is inferred."""

    curve: Curve
    channels: dict[str, Channels]
    robust: bool
    prior: ProfilePrior | None

    def bend_sd(self, roughness: Array) -> Array:
        """The sds of `curve.bending` @ coefficients, for a roughness at each second difference."""
        return np.r_[END_SD, roughness * self.curve.knot_step**1.5, END_SD]

    def linearised(self) -> tuple[Array, Array]:
        """A Gaussian stand-in for the likelihood of the coefficients: its precision, and that times its mean."""
        curve, coefficients = self.curve, np.zeros(self.curve.count)
        bending = curve.bending / self.bend_sd(np.full(curve.count - 2, _PILOT_ROUGHNESS))[:, None]
        parts = []
        for channels in self.channels.values():
            weight = ~(channels.stands_out() & self.robust) / channels.errors
            sums = np.eye(len(weight)) if channels.are_points else channels.weights(curve)
            basis = curve.basis(channels.places if channels.are_points else curve.grid)
            parts.append((basis, curve.height * weight[:, None] * sums, weight * channels.values))
        for _ in range(15):
            information, pull = np.zeros((curve.count,) * 2), np.zeros(curve.count)
            for basis, sums, values in parts:
                level = (basis @ coefficients + MIDDLE) / KNEE
                slopes = sums * expit(level) @ basis
                information += slopes.T @ slopes
                pull += slopes.T @ (values - KNEE * sums @ np.logaddexp(0, level) + slopes @ coefficients)
            coefficients += 0.6 * (np.linalg.solve(information + bending.T @ bending, pull) - coefficients)
        return information, pull
