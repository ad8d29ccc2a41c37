"""One replicate of simulation-based calibration: draw a truth, simulate data, fit, and rank the truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from retrodict.inference.run import Run, Task
from retrodict.inference.samplers import SAMPLERS
from retrodict.inference.search import NoStartError
from retrodict.inference.workers import Workers
from retrodict.models.errors import InputError
from retrodict.models.inputs import Array
from retrodict.models.tables import evenly_spaced
from retrodict.validation.check import Check
from retrodict.validation.checks.convergence import convergence_checks
from retrodict.validation.ladder import climb_ladder
from retrodict.validation.options import Options
from retrodict.validation.parameters import Parameter, columns_of, known_values
from retrodict.validation.preparation import Prepared
from retrodict.validation.sample import Sample
from retrodict.validation.uniformity import RANKED_DRAWS

# Returns, by name, a value for every free variable and new data for the observed variables or `pm.Data`.
type Simulator = Callable[[np.random.Generator], Mapping[str, ArrayLike]]


@dataclass(frozen=True)
class Replicate:
    """`ranks` has one entry for each parameter, then the log-likelihood's. `failure` names what failed, if any."""

    ranks: np.ndarray
    failure: str


@dataclass(frozen=True)
class Experiment:
    prepared: Prepared
    parameters: list[Parameter]
    prior_points: Array
    options: Options

    def simulate(self, simulator: Simulator | None, rng: np.random.Generator) -> tuple[Array, Prepared]:
        """A true point (1, size), and the problem with the data that it gave."""
        density = self.prepared.declared
        if simulator is None:
            point = density.draw_prior(1, rng)
            try:
                data = {name: values[0] for name, values in density.simulate(point, rng).items()}
            except (NotImplementedError, ValueError) as error:
                cause = str(error).splitlines()[0]
                raise InputError(f"Data cannot be simulated from this prior: {cause}. Pass a simulator.") from None
            return point, self.prepared.with_data(data)
        returned = simulator(rng)
        if not isinstance(returned, Mapping):
            raise InputError(f"The simulator must return a dict of values by name, not a {type(returned).__name__}.")
        values = dict(returned)
        if missing := [name for name in [*density.free_names, *density.observed] if name not in values]:
            raise InputError(f"The simulator returned no value for {', '.join(missing)}.")
        truth = {name: values.pop(name) for name in density.free_names}
        known_values([], truth, density.constrain(self.prior_points[:1]))  # refuses wrong shapes
        prepared = self.prepared.with_data(values)
        point = prepared.declared.unconstrain({name: np.asarray(value)[None] for name, value in truth.items()})
        if not np.isfinite(point).all():
            raise InputError(f"The simulator's truth lies outside the prior's support: {truth}.")
        return point, prepared

    def fit(self, truth: Array, prepared: Prepared, rng: np.random.Generator) -> Replicate:
        """A failed replicate keeps its ranks. One that has no draws at all counts as a miss."""

        def attempt(task: Task) -> tuple[Run, Run, list[Check]]:
            run = SAMPLERS[self.options.method](task)
            return (
                run,
                run,
                convergence_checks(Sample.of(run, prepared, self.parameters)),
            )

        try:
            task = prepared.start(self.options.draws, rng, Workers())
            ascent = climb_ladder(task, attempt, self.options.deadline(), self.options.remedy_evaluations)
        except NoStartError:
            return Replicate(np.zeros(len(self.parameters) + 1, dtype=int), "start")
        draws = prepared.to_declared(evenly_spaced(ascent.outcome.pooled, RANKED_DRAWS))
        quantities = self._test_quantities(prepared, np.vstack([truth, draws]))
        below, tied = (
            (quantities[1:] < quantities[0]).sum(axis=0),
            (quantities[1:] == quantities[0]).sum(axis=0),
        )
        failed = ascent.attempts[-1].failed + ([] if task.search.is_complete else ["mode_search"])
        return Replicate(below + rng.integers(tied + 1), ", ".join(failed))

    def _test_quantities(self, prepared: Prepared, points: Array) -> Array:
        """The log-likelihood catches a posterior that ignores the data, which the parameters' ranks cannot."""
        density = prepared.declared
        if density.observed:
            chunks = np.array_split(points, -(-len(points) // density.chunk_size))
            fit = np.concatenate([sum(t.sum(axis=1) for t in density.log_likelihood(c).values()) for c in chunks])
        else:
            fit = density.log_density(points)
        return np.column_stack([columns_of(self.parameters, density.constrain(points)), fit])
