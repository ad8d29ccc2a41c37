"""Linear regression in PyMC, as declared and in its reduced form."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from retrodict.models import inputs
from retrodict.models.errors import InputError
from retrodict.models.inputs import Array
from retrodict.models.problem import Problem, Reduction
from retrodict.models.regression.design import (
    NOISE_PRIOR_WIDTH,
    WEAK_PRIOR_WIDTH,
    Design,
    read_prior_factor,
    read_table,
    scale_of,
)
from retrodict.models.regression.exact import exact_posterior
from retrodict.models.regression.panels import comparison_tables


def linear_regression(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = True,
    noise_sd: ArrayLike | None = None,
    prior_mean: ArrayLike = 0.0,
    prior_sd: ArrayLike | None = None,
    prior_covariance: ArrayLike | None = None,
    names: list[str] | None = None,
    truth: Mapping[str, ArrayLike] | None = None,
) -> Problem:
    """y = intercept + X @ beta + Gaussian noise.

    Args:
        X: Predictors, (rows, predictors). A DataFrame's columns name the coefficients.
        y: The target, (rows,).
        noise_sd: One number, or one for each row. Without it the noise is fitted.
        prior_mean, prior_sd: The Gaussian prior of beta: one number, or one for each predictor.
            The default sd is 10 sd(y) / sd(x).
        prior_covariance: In place of `prior_sd`: variances (predictors,) or a matrix.
        truth: For synthetic data, the true values by variable name.

    The posterior variables are "intercept", "beta" and "sigma", those that apply.
    """
    matrix, target, names = read_table(X, y, names)
    noise = None if noise_sd is None else inputs.spreads("noise_sd", noise_sd, len(target), "row")
    x_scale = scale_of(matrix, intercept)
    if (x_scale == 0).any():
        constant = ", ".join(repr(name) for name, scale in zip(names, x_scale, strict=True) if scale == 0)
        reason = "the intercept already plays that part" if intercept else "it is zero in every row"
        raise InputError(f"Predictor {constant} is constant: {reason}. Leave it out.")
    y_scale = max(float(scale_of(target, intercept)), 0.0 if noise is None else float(np.median(noise)))
    if y_scale == 0:
        raise InputError("y is constant, so the noise cannot be fitted. Give noise_sd.")
    design = Design(
        matrix,
        target,
        names,
        inputs.one_or_each("prior_mean", prior_mean, len(names), "predictor"),
        read_prior_factor(prior_sd, prior_covariance, WEAK_PRIOR_WIDTH * y_scale / x_scale),
        matrix.mean(axis=0) if intercept else None,
        float(target.mean()),
        WEAK_PRIOR_WIDTH * y_scale,
        noise,
        NOISE_PRIOR_WIDTH * y_scale,
    )
    slopes = [f"beta[{name}]" if name in ("intercept", "sigma") else name for name in names]
    return Problem(
        _declare(design),
        title="Linear regression",
        description=_describe(design, default_prior=prior_sd is None and prior_covariance is None),
        exact=partial(exact_posterior, design),
        truth=truth or {},
        labels={"intercept": ["intercept"], "beta": slopes} if intercept else {"beta": slopes},
        tables=partial(comparison_tables, design),
        reduction=Reduction(_declare_reduced(design), lambda observed: _statistics(design, observed["y"])),
    )


def _declare_priors(design: Design) -> tuple[Any, Any, Any]:
    """The intercept (or None), beta and sigma (or None). Numbers are `pm.Data`, so one compilation serves all."""
    pm.modelcontext(None).add_coord("predictor", design.names)
    mean, factor = pm.Data("prior_mean", design.prior_mean), design.prior_factor
    if np.tril(factor, -1).any():
        beta = pm.MvNormal("beta", mean, chol=pm.Data("prior_factor", factor), dims="predictor")
    else:
        beta = pm.Normal("beta", mean, pm.Data("prior_sd", np.diag(factor)), dims="predictor")
    intercept = sigma = None
    if design.centre is not None:
        height = pm.Data("level_mean", design.level_mean) - pt.sum(pm.Data("centre", design.centre) * beta)
        intercept = pm.Normal("intercept", height, pm.Data("level_sd", design.level_sd))
    if design.noise_sd is None:
        sigma = pm.HalfNormal("sigma", pm.Data("noise_scale", design.noise_scale))
    return intercept, beta, sigma


def _declare(design: Design) -> pm.Model:
    with pm.Model() as model:
        intercept, beta, sigma = _declare_priors(design)
        mean = pm.Data("X", design.X) @ beta
        pm.Normal(
            "y",
            mean if intercept is None else intercept + mean,
            pm.Data("noise_sd", design.noise_sd) if sigma is None else sigma,
            observed=pm.Data("target", design.y),
        )
    return model


def _declare_reduced(design: Design) -> pm.Model:
    """With [X y] = Q R, the sum of squares is |R [b, -1]|^2, which costs the same for any number of rows."""
    with pm.Model() as model:
        intercept, beta, sigma = _declare_priors(design)
        data = {name: pm.Data(name, value) for name, value in _statistics(design, design.y).items()}
        residual = data["rotated_target"] - data["slope_columns"] @ beta
        if intercept is not None:
            residual -= data["level_column"] * (intercept - model["level_mean"] + pt.sum(model["centre"] * beta))
        squares = pt.sum(residual**2)
        if sigma is None:
            pm.Potential("likelihood", -squares / 2)
        else:
            rows = pm.Data("rows", float(len(design.y)))
            pm.Potential("likelihood", -squares / (2 * sigma**2) - rows * pt.log(sigma))
    return model


def _statistics(design: Design, y: Array) -> dict[str, Array]:
    triangle = np.linalg.qr(np.column_stack(design.centred(y)), mode="r")
    statistics = {
        "slope_columns": triangle[:, -1 - len(design.names) : -1],
        "rotated_target": triangle[:, -1],
    }
    return statistics if design.centre is None else statistics | {"level_column": triangle[:, 0]}


def _describe(design: Design, default_prior: bool) -> str:
    if design.noise_sd is None:
        noise = "its standard deviation, sigma, is fitted"
    elif np.ptp(design.noise_sd) == 0:
        noise = f"its standard deviation is fixed at {design.noise_sd[0]:.4g}"
    else:
        noise = "its standard deviation is fixed at the value given for each row"
    return (
        f"The model has {len(design.y):,} rows and {len(design.names)} predictor{'s' * (len(design.names) > 1)}, "
        f"{'without' if design.centre is None else 'with'} an intercept. The coefficients have "
        f"{'weak Gaussian priors scaled to the data' if default_prior else 'the given Gaussian prior'}. "
        f"The noise is Gaussian; {noise}."
    )
