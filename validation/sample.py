"""A sampler's run in the model's own units, with its convergence figures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from retrodict.inference.run import Run
from retrodict.models.inputs import Array
from retrodict.validation.parameters import Parameter, columns_of, list_parameters
from retrodict.validation.preparation import Prepared


@dataclass(frozen=True)
class Sample:
    """`values` is (chains, draws, parameters). The chains are pooled in `draws`, which holds every variable,
    and in `points`, which are in the declared model's unconstrained coordinates.
    """

    run: Run
    points: Array
    draws: dict[str, Array]
    parameters: list[Parameter]
    values: Array

    @classmethod
    def of(cls, run: Run, prepared: Prepared, parameters: list[Parameter] | None = None) -> "Sample":
        points = prepared.to_declared(run.pooled)
        draws = prepared.declared.constrain(points)
        parameters = parameters or list_parameters(prepared.problem, prepared.declared, draws)
        values = columns_of(parameters, draws).reshape(*run.points.shape[:2], -1)
        return cls(run, points, draws, parameters, values)

    @property
    def labels(self) -> list[str]:
        return [parameter.label for parameter in self.parameters]

    @property
    def pooled(self) -> Array:
        return self.values.reshape(-1, self.values.shape[-1])

    @cached_property
    def r_hat(self) -> Array:
        return r_hat(self.values)

    @cached_property
    def ess_bulk(self) -> Array:
        return ess(self.values, "bulk")

    @cached_property
    def ess_tail(self) -> Array:
        return ess(self.values, "tail", prob=(0.05, 0.95))


def r_hat(values: Array) -> Array:
    """Rank-normalised split R-hat of each column of (chains, draws, columns)."""
    return _where_usable(values, array_stats.rhat(values, chain_axis=0, draw_axis=1))


def ess(values: Array, method: str, **options: Any) -> Array:
    return _where_usable(values, array_stats.ess(values, chain_axis=0, draw_axis=1, method=method, **options))


def _where_usable(values: Array, figures: Array) -> Array:
    """ArviZ credits draws that never move with a perfect effective size. Here they have none."""
    usable = np.isfinite(values).all(axis=(0, 1)) & (values != values[:, :1]).any(axis=(0, 1))
    return np.where(usable, figures, np.nan)
