"""The data and priors of a regression."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from retrodict.models import inputs
from retrodict.models.errors import InputError
from retrodict.models.inputs import Array

# A default prior lets one sd of a predictor move the target by about this many of its own sds.
WEAK_PRIOR_WIDTH = 10.0
NOISE_PRIOR_WIDTH = 2.5


@dataclass(frozen=True)
class Design:
    """y = intercept + X beta + noise, with beta = prior_mean + prior_factor @ (standard normals).

    With an intercept, `centre` is the mean row of X, and the line's height there has the prior
    Normal(level_mean, level_sd). `noise_sd` holds one value for each row, or is None when the noise is fitted
    under a half-normal prior of scale `noise_scale`.
    """

    X: Array
    y: Array
    names: list[str]
    prior_mean: Array
    prior_factor: Array
    centre: Array | None
    level_mean: float
    level_sd: float
    noise_sd: Array | None
    noise_scale: float

    @property
    def coefficient_names(self) -> list[str]:
        return self.names if self.centre is None else ["intercept", *self.names]

    def centred(self, y: Array) -> tuple[Array, Array]:
        """The design matrix and target, for the coefficients (level - level_mean, beta), over any known noise."""
        matrix = self.X
        if self.centre is not None:
            matrix, y = np.column_stack([np.ones(len(y)), self.X - self.centre]), y - self.level_mean
        if self.noise_sd is None:
            return matrix, y
        return matrix / self.noise_sd[:, None], y / self.noise_sd

    def uncentring(self) -> tuple[Array, Array]:
        """The matrix and offset that take the coefficients of `centred` to (intercept, beta)."""
        size = len(self.coefficient_names)
        matrix, offset = np.eye(size), np.zeros(size)
        if self.centre is not None:
            matrix[0, 1:], offset[0] = -self.centre, self.level_mean
        return matrix, offset


def read_table(X: ArrayLike, y: ArrayLike, names: list[str] | None) -> tuple[Array, Array, list[str]]:
    indexed = isinstance(X, pd.DataFrame | pd.Series) and isinstance(y, pd.Series) and len(X) == len(y)
    if indexed and not X.index.equals(y.index):  # type: ignore[union-attr]
        raise InputError("X and y have different indexes, so their rows may not match. Align them, or pass arrays.")
    if names is None and isinstance(X, pd.DataFrame):
        names = list(X.columns)
    elif names is None and isinstance(X, pd.Series) and X.name is not None:
        names = [str(X.name)]
    matrix = inputs.finite_array("X", X)
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2:
        raise InputError(f"X has shape {matrix.shape}; it must be (rows, predictors).")
    rows, columns = matrix.shape
    names = [f"x{i + 1}" for i in range(columns)] if names is None else [str(name) for name in names]
    if len(names) != columns:
        raise InputError(f"{len(names)} names were given for {columns} predictors.")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Predictor names must differ; repeated: {', '.join(repeated)}.")
    return matrix, inputs.vector("y", y, rows, f"row of X, whose shape is {matrix.shape}"), names


def read_prior_factor(prior_sd: ArrayLike | None, prior_covariance: ArrayLike | None, default_sd: Array) -> Array:
    size = len(default_sd)
    if prior_covariance is None:
        return np.diag(default_sd if prior_sd is None else inputs.spreads("prior_sd", prior_sd, size, "predictor"))
    if prior_sd is not None:
        raise InputError("Give prior_sd or prior_covariance, not both.")
    if np.ndim(prior_covariance) < 2:
        return np.diag(np.sqrt(inputs.spreads("prior_covariance", prior_covariance, size, "predictor")))
    return inputs.covariance_factor("prior_covariance", prior_covariance, size)


def scale_of(values: Array, intercept: bool) -> Array:
    """The spread of each column about its mean or, without an intercept, about zero."""
    if intercept:
        return (values - values[0]).std(axis=0)  # exactly zero for a constant column
    return np.sqrt((values**2).mean(axis=0))
