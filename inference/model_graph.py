"""The user's own graph, evaluated at one point at a time. Nothing here is shared with the compiled program."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.abstract import MeasurableOp
from pytensor.tensor.random.type import RandomType

from retrodict.inference.compiler.interpreter import Evaluation, Interpreter


class ModelGraph(Interpreter):
    """From the free variables, the observed ones and the `shared` data, all in the model's own units, to the
    deterministics, the potentials and the parameters of every distribution.
    """

    def __init__(self, model: pm.Model, shared: Sequence[Any]) -> None:
        self.variables = [*model.free_RVs, *model.observed_RVs, *shared]
        parameters = [parameter for rv in model.basic_RVs for parameter in _parameters(rv, set(model.basic_RVs))]
        super().__init__(self.variables, [*model.deterministics, *model.potentials, *parameters])
        self._random = self.inputs[: len(model.basic_RVs)]
        names = [variable.name for variable in model.free_RVs + model.deterministics]
        self.named = dict(zip(names, [*self.inputs[: len(model.free_RVs)], *self.outputs], strict=False))

    def widths(self, evaluation: Evaluation) -> dict[Any, int]:
        """For each variable that a random one reaches: the size of the largest such array on the way to it."""
        widths = {variable: _size(evaluation[variable]) for variable in self._random}
        for node in self.nodes:
            if behind := [widths[variable] for variable in node.inputs if variable in widths]:
                widths |= {output: max(_size(evaluation.get(output)), *behind) for output in node.outputs}
        return widths


def _parameters(rv: Any, registered: set[Any]) -> Iterator[Any]:
    """Of a compound distribution, such as a mixture, these are its components' too."""
    for variable in rv.owner.inputs:
        if isinstance(variable.type, RandomType):
            continue
        if variable not in registered and variable.owner and isinstance(variable.owner.op, MeasurableOp):
            yield from _parameters(variable, registered)
        else:
            yield variable


def _size(value: Any) -> int:
    return int(np.size(value))
