"""Least squares beside the posterior."""

import numpy as np
from scipy.special import stdtrit

from retrodict.models.problem import Draws, ExactPosterior
from retrodict.models.regression.design import Design
from retrodict.models.tables import Interval, Table, interval_of, interval_table, marginal_intervals


def least_squares(design: Design) -> Interval | None:
    """Estimates and 95% confidence intervals, or None where least squares has no single answer."""
    matrix, target = design.centred(design.y)
    rows, size = matrix.shape
    norms = np.linalg.norm(matrix, axis=0)
    left, singular, right = np.linalg.svd(matrix / norms, full_matrices=False)
    if rows < size + (design.noise_sd is None) or singular[-1] < singular[0] * rows * np.finfo(float).eps:
        return None
    uncentre, offset = design.uncentring()
    axes = uncentre @ (right.T / singular / norms[:, None])
    rotated = left.T @ target
    if design.noise_sd is None:
        width = stdtrit(rows - size, 0.975) * np.linalg.norm(target - left @ rotated) / np.sqrt(rows - size)
    else:
        width = 1.96
    estimate, half = axes @ rotated + offset, width * np.linalg.norm(axes, axis=1)
    return estimate, estimate - half, estimate + half


def comparison_tables(design: Design, draws: Draws, exact: ExactPosterior | None) -> list[Table]:
    variables = ["beta"] if design.centre is None else ["intercept", "beta"]
    bayes = interval_of(np.column_stack([draws[name] for name in variables]))
    methods = {"Bayes": bayes}
    if classical := least_squares(design):
        ratio = np.mean(np.subtract(bayes[2], bayes[1]) / np.subtract(classical[2], classical[1]))
        note = f"The credible intervals are on average {ratio:.3f} times as wide as the confidence intervals."
        methods = {"OLS": classical} | methods
    else:
        note = "Least squares has no single answer here: there are too few rows, or some predictors are collinear."
    if exact:
        methods["Exact"] = marginal_intervals([marginal for name in variables for marginal in exact[name]])
    names = design.coefficient_names
    clear = [name for name, sign in zip(names, np.sign(bayes[1]) * np.sign(bayes[2]), strict=True) if sign > 0]
    note += f" Credible intervals that exclude zero: {', '.join(clear) or 'none'}."
    return [interval_table("Coefficients: least squares beside Bayes", note, names, methods, one_axis=True)]
