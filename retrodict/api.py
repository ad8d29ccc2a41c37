"""The functions that users call on a problem or a PyMC model."""

from collections.abc import Callable
from typing import Any

import pymc as pm

from retrodict.inference.workers import open_workers
from retrodict.models.problem import Problem, as_problem
from retrodict.results import Calibration, Result
from retrodict.validation.calibration import checked_calibration
from retrodict.validation.derived import Derived, push_prior_through
from retrodict.validation.fitting import checked_fit
from retrodict.validation.options import Options
from retrodict.validation.preparation import Prepared
from retrodict.validation.replicates import Simulator
from retrodict.validation.runtime import estimate_runtime


def fit(
    problem: Problem | pm.Model,
    *,
    method: str = "nuts",
    seed: int | None = None,
    draws: int = 1000,
    cores: int | None = None,
    remedy_seconds: float = 600,
    progress: bool = True,
) -> Result:
    """Sample the posterior with four chains, check the draws, and give a verdict.

    Args:
        problem: A problem from `retrodict.models`, or any PyMC model with continuous unknowns.
        method: "nuts", "hmc" or "metropolis". Another of them is run as the cross-check.
        seed: The same seed gives the same draws, on any number of cores. The one used is in `provenance`.
        draws: For each chain. A remedy may raise it.
        cores: Threads to use; by default, all.
        remedy_seconds: No remedy is started after this long. 0 switches remedies off.
        progress: Show a bar during long work, on a terminal or in a notebook.
    """
    options = Options(method, seed, draws, cores, remedy_seconds, progress)
    return Result(**vars(checked_fit(as_problem(problem), options)))


def calibrate(
    problem: Problem | pm.Model,
    *,
    replicates: int = 200,
    seed: int | None = None,
    simulator: Simulator | None = None,
    method: str = "nuts",
    draws: int = 500,
    cores: int | None = None,
    remedy_seconds: float = 60,
    progress: bool = True,
) -> Calibration:
    """Fit many simulated data sets, and test that the truth ranks uniformly among the posterior's draws.

    Priors that were scaled to the real data stay as they are. `simulator(rng)` replaces the model's own
    simulation: it returns a dict with a value for every free variable and for every observed one.
    The other arguments are those of `fit`, and apply to each replicate.
    """
    options = Options(method, seed, draws, cores, remedy_seconds, progress)
    return Calibration(**vars(checked_calibration(as_problem(problem), replicates, simulator, options)))


def derive_prior(
    problem: Problem | pm.Model, function: Callable[..., Any], *, draws: int = 4000, seed: int | None = None
) -> Derived:
    """Like `Result.derive`, for the prior."""
    return push_prior_through(as_problem(problem), function, draws, seed)


def estimate_seconds(problem: Problem | pm.Model, *, method: str = "nuts", draws: int = 1000) -> float:
    """Roughly how long `fit` will spend on evaluating the model, on one core, if it needs no remedy."""
    options = Options(method, 0, draws, 1, 0, False)
    with open_workers(options.cores, options.progress):
        return estimate_runtime(Prepared.of(as_problem(problem)), options.method, options.draws)
