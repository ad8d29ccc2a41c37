"""Bayesian inversion that checks its own answers.

The public names are imported on first use, so that the command line starts without loading PyMC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from retrodict.cache_folder import redirect_if_home_is_read_only

redirect_if_home_is_read_only()

if TYPE_CHECKING:
    from retrodict.api import calibrate, derive_prior, estimate_seconds, fit
    from retrodict.estimator import BayesianRegressor
    from retrodict.inference.chain import Chain, metropolis
    from retrodict.inference.proposals import CorrelatedWalk, Independence, MultiplicativeWalk, RandomWalk
    from retrodict.inference.step_method import MetropolisStep
    from retrodict.models.errors import FailedFitError, InputError
    from retrodict.models.problem import Problem
    from retrodict.regression import compare, regress
    from retrodict.results import Calibration, RegressionResult, Result, load
    from retrodict.tabular.files import FileFormat
    from retrodict.validation.check import Check

__all__ = [
    "BayesianRegressor",
    "Calibration",
    "Chain",
    "Check",
    "CorrelatedWalk",
    "FailedFitError",
    "FileFormat",
    "Independence",
    "InputError",
    "MetropolisStep",
    "MultiplicativeWalk",
    "Problem",
    "RandomWalk",
    "RegressionResult",
    "Result",
    "calibrate",
    "compare",
    "derive_prior",
    "estimate_seconds",
    "fit",
    "load",
    "metropolis",
    "regress",
]

_HOMES = (
    "models.errors",
    "results",
    "api",
    "regression",
    "validation.check",
    "inference.chain",
    "inference.proposals",
    "inference.step_method",
    "estimator",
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
