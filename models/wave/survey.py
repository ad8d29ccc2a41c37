"""The measurements and settings of a wave-source problem."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from retrodict.models import inputs
from retrodict.models.errors import InputError
from retrodict.models.inputs import Array


@dataclass(frozen=True)
class Peaks:
    values: Array
    sd: Array
    damping: float
    bounds: Array


@dataclass(frozen=True)
class Survey:
    """Sensors are (n, dim) and bounds (dim, 2), in one dimension too. Times count from the origin time."""

    sensors: Array
    travel_times: Array
    time_sd: Array
    speed: float
    bounds: Array
    peaks: Peaks | None

    @property
    def dim(self) -> int:
        return self.sensors.shape[1]


def read_sensors(sensors: ArrayLike) -> Array:
    positions = inputs.finite_array("sensors", sensors)
    if positions.ndim == 1:
        return positions[:, None]
    if positions.ndim != 2 or positions.shape[1] > 3:
        raise InputError(f"sensors has shape {positions.shape}; it must be (n,), (n, 2) or (n, 3).")
    return positions


def read_bounds(name: str, bounds: ArrayLike, dim: int) -> Array:
    box = inputs.finite_array(name, bounds)
    if box.shape == (2,):
        box = np.tile(box, (dim, 1))
    if box.shape != (dim, 2):
        raise InputError(f"{name} has shape {box.shape}; it must be (low, high), or {dim} such pair(s).")
    if (box[:, 0] >= box[:, 1]).any():
        raise InputError(f"{name} must have each low end below its high end, not {box.tolist()}.")
    return box


def read_peaks(
    count: int,
    amplitudes: ArrayLike | None,
    sd: ArrayLike | None,
    damping: float | None,
    bounds: ArrayLike | None,
) -> Peaks | None:
    if amplitudes is None:
        if sd is not None:
            raise InputError("amplitude_sd was given without amplitudes.")
        return None
    if sd is None or damping is None or bounds is None:
        given = {"amplitude_sd": sd, "damping": damping, "amplitude_bounds": bounds}
        missing = [name for name, value in given.items() if value is None]
        raise InputError(f"amplitudes were given, so {' and '.join(missing)} must be given too.")
    damping = inputs.number("damping", damping)
    if damping < 0:
        raise InputError(f"damping must not be negative, not {damping:g}.")
    return Peaks(
        inputs.vector("amplitudes", amplitudes, count, "sensor"),
        inputs.spreads("amplitude_sd", sd, count, "sensor"),
        damping,
        read_bounds("amplitude_bounds", bounds, 1)[0],
    )
