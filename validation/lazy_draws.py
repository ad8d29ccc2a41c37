"""Draws that are worked out from stored expressions when they are read, as xarray reads a file."""

import json
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from retrodict.models.expressions import Expressions, Step
from retrodict.models.inputs import Array
from retrodict.models.memory import require_memory

GROUP = "expressions"
_CHUNK_ELEMENTS = 2_000_000


def as_group(expressions: Expressions, layouts: Mapping[str, Mapping[str, Sequence[str]]]) -> xr.Dataset:
    """`layouts` has, for each group of draws, the dimensions of all its variables, in their order."""
    record = {"steps": expressions.steps, "results": expressions.results, "layouts": layouts}
    constants = {
        name: ([f"{name}_{axis}" for axis in range(value.ndim)], value) for name, value in expressions.constants.items()
    }
    return xr.Dataset(constants, attrs={"json": json.dumps(record)})


def without_expressed(groups: Mapping[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """What has to be stored."""
    if GROUP not in groups:
        return dict(groups)
    record = json.loads(groups[GROUP].attrs["json"])
    names = list(record["results"])
    return {**groups, **{group: groups[group].drop_vars(names, errors="ignore") for group in record["layouts"]}}


def with_expressed(groups: Mapping[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Every variable, again. Nothing is computed yet."""
    whole = dict(groups)
    if GROUP not in groups:
        return whole
    record = json.loads(groups[GROUP].attrs["json"])
    constants = {str(name): variable.to_numpy() for name, variable in groups[GROUP].items()}
    expressions = Expressions([Step(*step) for step in record["steps"]], constants, record["results"])
    for group, layout in record["layouts"].items():
        stored = groups[group]
        variables = {name: stored[name].variable for name in layout if name in stored.data_vars}
        for name in layout.keys() & expressions.results.keys():
            lazy: Any = indexing.LazilyIndexedArray(_ExpressedDraws(expressions, name, stored))
            variables[name] = xr.Variable(layout[name], indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy)))
        ordered = {name: variables[name] for name in layout if name in variables}
        whole[group] = xr.Dataset(ordered, stored.coords, stored.attrs).merge(stored, compat="override")
    return whole


class _ExpressedDraws(xr.backends.BackendArray):
    def __init__(self, expressions: Expressions, name: str, draws: xr.Dataset) -> None:
        self._expressions, self._name = expressions, name
        steps = [expressions.steps[number] for number in expressions.steps_for(name)]
        self._unknowns = {
            step.argument: draws[step.argument].to_numpy() for step in steps if step.operation == "unknown"
        }
        self._width = max(prod(step.shape) for step in steps if step.operation != "constant")
        self.shape, self.dtype = (draws.sizes["chain"], draws.sizes["draw"], *steps[-1].shape), np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> Array:
        chains, draws = (axis[key[:2]] for axis in np.indices(self.shape[:2]))
        within = np.broadcast_to(0, self.shape[2:])[key[2:]].shape
        require_memory(
            8 * chains.size * prod(within),
            f"{chains.size:,} draws of {self._name!r}",
            "Select a part of it first, for instance with .isel(draw=slice(None, None, 10)).",
        )
        values, step = np.empty((chains.size, *within)), max(1, _CHUNK_ELEMENTS // max(1, self._width))
        for start in range(0, chains.size, step):
            places = chains.ravel()[start : start + step], draws.ravel()[start : start + step]
            unknowns = {name: array[places] for name, array in self._unknowns.items()}
            values[start : start + step] = self._expressions.evaluate(self._name, unknowns)[:, *key[2:]]
        return values.reshape((*chains.shape, *within))
