"""The forecast at each station: its band, with the model's error in it, and its peak and arrival."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from retrodict.models.inputs import Array
from retrodict.models.tsunami import noise
from retrodict.models.tsunami.rupture import size_factors
from retrodict.models.tsunami.tide import GAUGE_SD
from retrodict.tsunami.inversion import Inversion

Z95 = float(ndtri(0.975))
_DRAWS = 2000
# The wave has arrived when it first passes this share of its own greatest rise or fall.
_ARRIVAL = 0.2
# A station's forecast is constrained once the data have removed this share of its prior variance.
_LEAST_REMOVED = 0.5
# Saying that there is no clear wave takes more.
_REMOVED_FOR_CALM = 0.8
_LEAST_WAVE = 1e-3


@dataclass(frozen=True)
class Outlook:
    """`peak`, `peak_time` and `arrival` are (median, lower, upper). `removed` is a share of the prior variance."""

    mean: Array
    sd: Array
    removed: float
    is_reached: bool
    peak: Array
    peak_time: Array
    arrival: Array
    chance: float

    @classmethod
    def at(cls, inversion: Inversion, station: int, threshold: float, rng: np.random.Generator) -> "Outlook":
        engine, times = inversion.engine, inversion.twin.times
        mean, variance, before = engine.mean[station], engine.variance[station], inversion.unfocused_variance[station]
        error = noise.model_error_sd(
            times, np.sqrt(mean**2 + variance), inversion.twin.cells_across(inversion.earthquake)
        )
        timing = noise.TIMING_ERROR * times * np.gradient(mean, times)
        # The model's error joins each draw's peak afterwards. As noise on the whole wave, it would raise every maximum.
        spreads, shapes = np.linalg.eigh(engine.covariance(station))
        departures = rng.standard_normal((_DRAWS, len(times))) * np.sqrt(np.maximum(spreads, 0)) @ shapes.T
        # Gaussian waves all have about the same greatest height. That would rule out a small wave before any is seen.
        waves = mean + size_factors(_DRAWS, rng)[:, None] * departures
        sizes, crests = np.abs(waves), waves.argmax(axis=1)
        peaks = np.maximum(waves.max(axis=1) + error[crests] * rng.standard_normal(_DRAWS), 0)
        arrivals = (sizes >= _ARRIVAL * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
        clock = 1 + noise.TIMING_ERROR * rng.standard_normal(_DRAWS)
        moments = np.maximum((times[[crests, arrivals]] + times[1] * rng.uniform(-0.5, 0.5, _DRAWS)) * clock, 0)
        figures = np.quantile([peaks, *moments], [0.5, 0.025, 0.975], axis=1).T
        is_reached = bool(before.max() > _LEAST_WAVE**2)
        if not is_reached:
            figures[1:] = np.nan
        # Weighted by the prior variance, so that the leading wave counts for most.
        removed = float(1 - before @ variance / (before @ before)) if is_reached else 0.0
        sd = np.sqrt(variance + error**2 + timing**2 + GAUGE_SD**2)
        chance = float(np.mean(peaks > threshold))
        return cls(mean, sd, removed, is_reached, figures[0], figures[1], figures[2], chance)

    @property
    def band(self) -> tuple[Array, Array, Array]:
        return self.mean, self.mean - Z95 * self.sd, self.mean + Z95 * self.sd

    @property
    def status(self) -> str:
        if not self.is_reached:
            return "not reached in time"
        top = np.abs(self.mean).argmax()
        if Z95 * self.sd[top] < abs(self.mean[top]):
            return "constrained" if self.removed >= _LEAST_REMOVED else "not yet constrained"
        return "no clear wave" if self.removed >= _REMOVED_FOR_CALM else "not yet constrained"
