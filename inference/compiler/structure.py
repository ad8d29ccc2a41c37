"""Separate a model into its structure, which is compiled, and its data, which is not."""

from collections.abc import Hashable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorType


@dataclass(frozen=True)
class Structure:
    """Models with equal `key` differ only in the values of `shared` and in their observations."""

    key: Hashable
    transforms: dict[Any, Any]
    shared: list[SharedVariable]
    constants: list[np.ndarray]


def structure_of(model: pm.Model, unconstrained: bool) -> Structure:
    transforms = {rv: model.rvs_to_transforms[rv] if unconstrained else None for rv in model.free_RVs}
    # A transform can close over numbers that appear nowhere else in the graph.
    constraints = [
        transform.backward(model.rvs_to_values[rv], *rv.owner.inputs)
        for rv, transform in transforms.items()
        if transform is not None
    ]
    groups = [model.free_RVs, model.observed_RVs, model.potentials, model.deterministics, constraints]
    numbers: dict[Any, int] = {}
    entries: list[Hashable] = []
    shared = []

    def number(variable: Any) -> int:
        if variable not in numbers:
            numbers[variable] = len(numbers)
            entries.append((variable.type, _fingerprint(variable.data) if isinstance(variable, Constant) else None))
            if isinstance(variable, SharedVariable) and isinstance(variable.type, TensorType):
                shared.append(variable)
        return numbers[variable]

    for node in toposort([variable for group in groups for variable in group]):
        entries.append((node.op, tuple(map(number, node.inputs)), tuple(map(number, node.outputs))))
    roles = tuple(tuple((number(variable), variable.name) for variable in group) for group in groups)
    observed_types = tuple(model.rvs_to_values[rv].type for rv in model.observed_RVs)
    constants = [v.data for v in numbers if isinstance(v, Constant) and isinstance(v.type, TensorType)]
    key = (tuple(entries), roles, observed_types, tuple(map(type, transforms.values())))
    return Structure(key, transforms, shared, constants)


def _fingerprint(data: Any) -> Hashable:
    if isinstance(data, np.ndarray | np.generic):
        return data.shape, sha256(np.ascontiguousarray(data)).digest()
    return repr(data) if data is None or isinstance(data, slice | int | float) else object()
