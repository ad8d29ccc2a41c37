"""Try the user's NumPy functions on prior draws, so that a mistake is named before any sampling."""

import numpy as np

from retrodict.models.errors import InputError
from retrodict.models.forward.external import Simulator
from retrodict.models.inputs import Array

_POINTS_CHECKED = 3
_GRADIENT_TOLERANCE = 1e-3


def try_out(simulator: Simulator, draws: Array) -> None:
    """`draws` is (count, parameters). Raising on part of the prior is allowed; the fit will show where."""
    working, first_fault = [], "it returned NaN or infinity"
    with np.errstate(all="ignore"):
        for flat in draws:
            try:
                if np.isfinite(simulator.predict(flat)).all():
                    working.append(flat)
            except InputError:
                raise
            except Exception as error:
                first_fault = f"it raised {error!r} at {simulator.describe(flat)}"
            if len(working) == _POINTS_CHECKED:
                break
        if not working:
            raise InputError(f"The forward function failed on all of {len(draws)} prior draws: {first_fault}.")
        if not np.array_equal(simulator.predict(working[0]), simulator.predict(working[0])):
            raise InputError("The forward function gave two answers for the same parameters. It must not be random.")
        for flat in working if simulator.gradient else ():
            _check_gradient(simulator, flat, draws.std(axis=0))


def _check_gradient(simulator: Simulator, flat: Array, scales: Array) -> None:
    """No one step suits every function, so the derivative need only match at one of several."""
    names = [name for name, shape in simulator.shapes.items() for _ in range(int(np.prod(shape)))]
    size = np.linalg.norm(simulator.predict(flat))
    for i, supplied in enumerate(simulator.jacobian(flat).T):
        errors = []
        for step in scales[i] * np.array([1e-5, 1e-3, 1e-7, 1e-9]):
            shift = step * (np.arange(len(flat)) == i)
            above, below = (simulator.guarded(simulator.predict, flat + s, (1,)) for s in (shift, -shift))
            numeric = (above - below).ravel() / (2 * step)
            # Where the prediction hardly depends on the parameter, both derivatives are rounding noise.
            errors.append(np.linalg.norm(numeric - supplied) / (np.linalg.norm(numeric) + 1e-6 * size / scales[i]))
            if errors[-1] < _GRADIENT_TOLERANCE or not (numeric - supplied).any():
                break
        else:
            raise InputError(
                f"The supplied gradient for {names[i]!r} differs from finite differences by {min(errors):.1%} "
                f"at {simulator.describe(flat)}."
            )
