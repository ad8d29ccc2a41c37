"""The log-density of the user's model as it now stands, without the compiled program or any of its caches."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.type import DenseTensorType, TensorType

from retrodict.inference.compiler.batch import numpy_function, without_assertions
from retrodict.inference.compiler.circular import log_terms
from retrodict.inference.compiler.graphs import is_user_defined, on_inputs, plain, plain_input, stabilised
from retrodict.inference.compiler.interpreter import Evaluation, Interpreter
from retrodict.inference.density import Density
from retrodict.models.inputs import Array

# Cancellation that leaves a finite number, as in log(1 - p) near 1, is out by less than this.
_MOST_CANCELLATION = 1.0


def evaluate_model(density: Density, points: Array) -> list[Evaluation]:
    """Every array of the user's graph, at each point."""
    draws = density.constrain(points)
    free = zip(*(draws[name] for name in density.free_names), strict=True)
    return [density.graph.evaluate([*map(np.asarray, values), *density.arrays]) for values in free]


def term_by_term(density: Density, evaluations: Sequence[Evaluation]) -> Array:
    """Each distribution's formula at the parameters that the user's graph gives it, without Jacobians.

    This takes a few milliseconds. It is NaN for a model whose density PyMC has to work out from the graph.
    """
    model, graph = density.model, density.graph
    try:
        terms = [_term(rv, graph.variables) for rv in model.basic_RVs]
        totals = []
        for known in evaluations:
            parts = [formula([known[variable] for variable in inputs])[0] for formula, inputs in terms]
            totals.append(sum(map(np.sum, [*parts, *(known[potential] for potential in model.potentials)])))
    except Exception:  # `as_pymc_derives_it` has the last word, and raises what matters
        return np.full(len(evaluations), np.nan)
    return np.array(totals, dtype=float)


def _term(rv: Any, variables: Sequence[Any]) -> tuple[Interpreter, Sequence[Any]]:
    """A function for the log-density of `rv`, and its arguments."""
    op, (_, *parameters) = rv.owner.op, rv.owner.inputs
    if isinstance(op, RandomVariable) and not is_user_defined(op):
        return _formula(op, *map(_any_size, [rv, *parameters])), [rv, *parameters]
    with warnings.catch_warnings(action="ignore"):
        return Interpreter(variables, [_logprob(op, (rv,), *rv.owner.inputs)]), variables


@lru_cache(maxsize=256)
def _formula(op: RandomVariable, *types: Any) -> Interpreter:
    """One of PyMC's own distributions. Nothing of a model goes into it."""
    value, *parameters = inputs = [kind() for kind in types]
    return Interpreter(inputs, [_logprob(op, (value,), None, *parameters)])


def _any_size(variable: Any) -> Any:
    if not isinstance(variable.type, DenseTensorType):
        return variable.type
    return TensorType(variable.dtype, [1 if length == 1 else None for length in variable.type.shape])


def as_pymc_derives_it(density: Density, points: Array, gradient: bool) -> tuple[Array, Array]:
    """The log-density at unconstrained points, and its gradient if that is asked for, from a new graph run in NumPy."""
    model, transforms = density.model, density.structure.transforms
    values = {rv: model.rvs_to_values[rv].type() for rv in model.basic_RVs}
    slots = {variable: plain_input(variable) for variable in [*values.values(), *density.structure.shared]}
    terms = log_terms(model.basic_RVs, values, transforms)
    terms += replace_rvs_by_values(model.potentials, rvs_to_values=values, rvs_to_transforms=transforms)
    (written,) = on_inputs([pt.add(*(plain(term).sum() for term in terms), np.float64(0))], slots)
    (stable,) = stabilised([written])
    inputs = list(slots.values())
    slopes = pt.grad(stable, inputs[: len(transforms)], disconnected_inputs="ignore") if gradient else []
    function = numpy_function(inputs, without_assertions([written, stable, *slopes]))
    results = [function(*point, *density.arrays) for point in zip(*density.split(points), strict=True)]
    as_written, as_stabilised = np.array([result[:2] for result in results]).T
    # The kernel is rewritten too, so a rewrite that changes the density must not be its judge.
    is_altered = np.isfinite(as_written) & (np.abs(as_written - as_stabilised) > _MOST_CANCELLATION)
    gradients = np.array([np.concatenate([[], *map(np.ravel, result[2:])]) for result in results])
    return np.where(is_altered, as_written, as_stabilised), gradients
