"""The fast estimators by name."""

from collections.abc import Callable
from functools import partial

from retrodict.inference.fast.approximation import Groundwork, Method
from retrodict.inference.fast.ensemble import ensemble
from retrodict.inference.fast.laplace import exact, importance, laplace
from retrodict.inference.fast.variational import advi

FAST_METHODS: dict[str, Callable[[Groundwork], Method]] = {
    "laplace": laplace,
    "importance": importance,
    "advi": advi,
    "advi-diagonal": partial(advi, full_rank=False),
    "ensemble": ensemble,
    "exact": exact,
}
