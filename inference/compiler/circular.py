"""An unconstrained coordinate for an angle.

PyMC leaves an angle on the whole line, where its density repeats for ever. Here the circle is cut open across from a
centre, and treated as an interval. The centre is data, so that the cut can be moved away from the posterior.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.transforms import Transform
from pytensor.graph.replace import clone_replace
from pytensor.xtensor.basic import xtensor_from_tensor
from pytensor.xtensor.type import XTensorType

from retrodict.inference.compiler.graphs import plain


def centre_name(angle: str) -> str:
    return f"centre of the angle {angle}"


class CutCircle(Transform):
    name = "circular"
    ndim_supp = 0

    def __init__(self, rv: Any) -> None:
        shape = plain(rv).shape.eval(mode="FAST_COMPILE")
        self._centre = pytensor.shared(np.zeros(shape), centre_name(rv.name), shape=rv.type.shape)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return _like(value, _wrapped(self._centre + np.pi * pt.tanh(plain(value) / 2)))

    def forward(self, value: Any, *inputs: Any) -> Any:
        return _like(value, 2 * pt.arctanh(_wrapped(plain(value) - self._centre) / np.pi))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return _like(value, np.log(2 * np.pi) - pt.softplus(plain(value)) - pt.softplus(-plain(value)))


def log_terms(
    variables: Sequence[Any], values: Mapping[Any, Any], transforms: Mapping[Any, Any], jacobian: bool = True
) -> list[Any]:
    """PyMC's `transformed_conditional_logp`, which cannot itself apply a transform that holds data."""
    cuts = {rv: transform for rv, transform in transforms.items() if isinstance(transform, CutCircle)}
    angles = {rv: rv.type() for rv in cuts}
    terms = transformed_conditional_logp(
        variables,
        rvs_to_values={**values, **angles},
        rvs_to_transforms={**transforms, **dict.fromkeys(cuts)},
        jacobian=jacobian,
    )
    if not cuts:
        return terms
    terms = clone_replace(terms, {angles[rv]: cut.backward(values[rv]) for rv, cut in cuts.items()})
    return [
        term + cuts[rv].log_jac_det(values[rv]) if jacobian and rv in cuts else term
        for rv, term in zip(variables, terms, strict=True)
    ]


def _wrapped(angle: Any) -> Any:
    return pt.arctan2(pt.sin(angle), pt.cos(angle))


def _like(value: Any, tensor: Any) -> Any:
    return xtensor_from_tensor(tensor, value.type.dims) if isinstance(value.type, XTensorType) else tensor
