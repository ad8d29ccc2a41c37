"""The functions that users call, and their results' `report` and `save` methods."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import pymc as pm

from retrodict import storage
from retrodict.inference.workers import open_workers
from retrodict.models.errors import InputError
from retrodict.models.problem import Problem, as_problem
from retrodict.reports import pages
from retrodict.reports.text import as_text
from retrodict.validation.calibration import CheckedCalibration, checked_calibration
from retrodict.validation.derived import Derived, push_prior_through
from retrodict.validation.fitting import checked_fit
from retrodict.validation.options import Options
from retrodict.validation.preparation import Prepared
from retrodict.validation.replicates import Simulator
from retrodict.validation.result import CheckedResult
from retrodict.validation.runtime import estimate_runtime


class _Presentable:
    def _page(self: Any) -> str:
        return pages.fit_page(self) if isinstance(self, CheckedResult) else pages.calibration_page(self)

    def report(self: Any, path: str | PathLike[str] = storage.REPORT_FILE) -> Path:
        """Write the report as one self-contained HTML file."""
        file = Path(path).expanduser()
        if file.is_dir():
            raise InputError(f"{file} is a folder. Name a file, such as {file / storage.REPORT_FILE}.")
        storage.write_files(file.parent, {file.name: self._page().encode()})
        return file

    def save(self: Any, folder: str | PathLike[str]) -> Path:
        """Write the report, `summary.json` and the netCDF file that `retrodict.load` opens."""
        storage.save(self, Path(folder).expanduser(), self._page())
        return Path(folder).expanduser()

    def _repr_html_(self: Any) -> str:
        return pages.notebook_card(self)

    def __repr__(self: Any) -> str:
        return as_text(self)


class Result(_Presentable, CheckedResult):
    """A checked fit. See `verdict`, `checks`, `summary`, `derive`, `idata`, `report` and `save`."""


class Calibration(_Presentable, CheckedCalibration):
    """A calibration run. See `verdict`, `checks`, `coverage`, `ranks`, `report` and `save`."""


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


def load(folder: str | PathLike[str]) -> Result | Calibration:
    """Open what `save` wrote."""
    saved = storage.read(Path(folder).expanduser())
    return Result(**vars(saved)) if isinstance(saved, CheckedResult) else Calibration(**vars(saved))
