"""Bayesian inversion that checks its own answers.

The public names are imported on first use, so that the command line starts without loading PyMC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from retrodict.cache_folder import redirect_if_home_is_read_only

redirect_if_home_is_read_only()

if TYPE_CHECKING:
    from retrodict.api import Calibration, Result, calibrate, derive_prior, estimate_seconds, fit, load
    from retrodict.inference.chain import Chain, metropolis
    from retrodict.inference.proposals import CorrelatedWalk, Independence, MultiplicativeWalk, RandomWalk
    from retrodict.inference.step_method import MetropolisStep
    from retrodict.models.errors import FailedFitError, InputError
    from retrodict.models.problem import Problem
    from retrodict.validation.check import Check

__all__ = [
    "Calibration",
    "Chain",
    "Check",
    "CorrelatedWalk",
    "FailedFitError",
    "Independence",
    "InputError",
    "MetropolisStep",
    "MultiplicativeWalk",
    "Problem",
    "RandomWalk",
    "Result",
    "calibrate",
    "derive_prior",
    "estimate_seconds",
    "fit",
    "load",
    "metropolis",
]

_HOMES = (
    "api",
    "models.errors",
    "validation.check",
    "inference.chain",
    "inference.proposals",
    "inference.step_method",
)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "models":
        return import_module("retrodict.models")
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"retrodict.{home}"), name, None):
            return found
    raise AttributeError(f"module 'retrodict' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "models"]
