"""Summarise draws, and push them through the user's functions."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from retrodict.inference.density import Density
from retrodict.models import inputs
from retrodict.models.errors import InputError, unknown_name
from retrodict.models.inputs import Array
from retrodict.models.problem import Problem


def interval_ends(interval: float) -> list[float]:
    if not 0 < inputs.number("interval", interval) < 1:
        raise InputError(f"interval is a probability between 0 and 1, such as 0.95, not {interval!r}.")
    return [(1 - interval) / 2, (1 + interval) / 2]


def summarise(labels: Sequence[str], draws: Array, interval: float) -> pd.DataFrame:
    """`draws` is (count, len(labels))."""
    lower, upper = np.quantile(draws, interval_ends(interval), axis=0)
    # Summing departures from one draw keeps the digits of a tiny spread on a large offset.
    departures = draws - draws[0]
    mean, sd = draws[0] + departures.mean(axis=0), departures.std(axis=0, ddof=1)
    return pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper}, index=list(labels))


@dataclass(frozen=True, eq=False)
class Derived:
    """A derived quantity. `draws` is (chains, draws, *its shape)."""

    draws: Array

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        labels = [f"value{list(index) if index else ''}" for index in np.ndindex(self.draws.shape[2:])]
        return summarise(labels, self.draws.reshape(-1, len(labels)), interval)


def push_through(function: Callable[..., Any], draws: Mapping[str, Array]) -> Derived:
    """Call `function` for each draw of `draws`, which are (chains, draws, ...), passing the variables it names."""
    names = []
    for name, argument in inspect.signature(function).parameters.items():
        if argument.kind is argument.VAR_KEYWORD:
            names += list(draws)
        elif name in draws:
            names.append(name)
        elif argument.default is argument.empty:
            raise unknown_name("variable among the function's arguments", name, draws)
    shape = next(iter(draws.values())).shape[:2]
    results = []
    for index in np.ndindex(shape):
        arguments = {name: draws[name][index].copy() for name in names}
        results.append(np.asarray(function(**arguments), dtype=float))
        if not np.isfinite(results[-1]).all():
            raise InputError(f"The function is not finite at { {k: v.tolist() for k, v in arguments.items()} }.")
    return Derived(np.reshape(results, (*shape, *results[0].shape)))


def push_prior_through(problem: Problem, function: Callable[..., Any], draws: int, seed: int | None) -> Derived:
    density = Density(problem.model)
    if density.why_prior_is_unknown:
        raise InputError(f"The prior cannot be simulated: {density.why_prior_is_unknown}.")
    points = density.draw_prior(inputs.whole_number("draws", draws, 2), np.random.default_rng(seed))
    return push_through(function, {name: values[None] for name, values in density.constrain(points).items()})
