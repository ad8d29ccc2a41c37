"""Bayesian inversion that checks its own answers.

The public names are imported on first use, so that the command line starts without loading PyMC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from retrodict.cache_folder import redirect_if_home_is_read_only

redirect_if_home_is_read_only()

if TYPE_CHECKING:
    from retrodict.api import calibrate, derive_prior, estimate_seconds, fit
    from retrodict.designing import design
    from retrodict.estimator import BayesianRegressor
    from retrodict.fast import certify, pooled_prior, prepare
    from retrodict.inference.chain import Chain, metropolis
    from retrodict.inference.linear.online import LinearGaussian
    from retrodict.inference.linear.priors import GridPrior
    from retrodict.inference.proposals import CorrelatedWalk, Independence, MultiplicativeWalk, RandomWalk
    from retrodict.inference.step_method import MetropolisStep
    from retrodict.location import locate
    from retrodict.models.errors import FailedFitError, InputError
    from retrodict.models.problem import Problem
    from retrodict.profiling import fit_profile, profile_prior
    from retrodict.regression import compare, regress
    from retrodict.results import Calibration, Catalogue, Certificate, Design, RegressionResult, Result, load
    from retrodict.tabular.files import FileFormat
    from retrodict.validation.check import Check

_NAMES = {
    "api": ["calibrate", "derive_prior", "estimate_seconds", "fit"],
    "designing": ["design"],
    "estimator": ["BayesianRegressor"],
    "fast": ["certify", "pooled_prior", "prepare"],
    "inference.chain": ["Chain", "metropolis"],
    "inference.linear.online": ["LinearGaussian"],
    "inference.linear.priors": ["GridPrior"],
    "inference.proposals": ["CorrelatedWalk", "Independence", "MultiplicativeWalk", "RandomWalk"],
    "inference.step_method": ["MetropolisStep"],
    "location": ["locate"],
    "models.errors": ["FailedFitError", "InputError"],
    "models.problem": ["Problem"],
    "profiling": ["fit_profile", "profile_prior"],
    "regression": ["compare", "regress"],
    "results": ["Calibration", "Catalogue", "Certificate", "Design", "RegressionResult", "Result", "load"],
    "tabular.files": ["FileFormat"],
    "validation.check": ["Check"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in ("models", "tsunami"):
        return import_module(f"retrodict.{name}")
    if name in _HOMES:
        return getattr(import_module(f"retrodict.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'retrodict' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "models", "tsunami"]
