"""Turn a table into a design matrix by a formula, and new rows by the same recipe."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from retrodict.analysis import categories, legacy, matrix
from retrodict.analysis.categories import Categories
from retrodict.analysis.evaluation import Column, Scope, evaluate
from retrodict.analysis.expressions import Expression, Reading, column_expression, read_expression
from retrodict.analysis.functions import TRANSFORMS, function_of
from retrodict.analysis.matrix import FactorKey, Factors, Values
from retrodict.analysis.transforms import Basis
from retrodict.models.errors import InputError
from retrodict.models.inputs import Array
from retrodict.models.regression.design import require_few_predictors
from retrodict.models.regression.footprint import require_memory_to_fit, require_memory_to_predict
from retrodict.tabular.table import Table

RECIPE_VERSION = 2


@dataclass(frozen=True)
class Recipe:
    """A formula, with what it learnt from the table. It holds only text and numbers, and is saved as JSON.

    `levels` has each column that is read as labels. Those in `also_numbers` are numbers wherever labels are not asked
    for. `state` is the text of two dictionaries: what each transform learnt, and the levels of each factor.
    """

    target: FactorKey
    terms: list[Factors]
    intercept: bool
    noise_column: str | None = None
    levels: dict[str, list[str]] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    state: str = "({}, {})"
    also_numbers: list[str] = field(default_factory=list)
    version: int = 1

    def __post_init__(self) -> None:
        # JSON turns tuples into lists, which cannot be keys.
        object.__setattr__(self, "target", tuple(self.target))
        object.__setattr__(self, "terms", [[tuple(factor) for factor in term] for term in self.terms])


@dataclass(frozen=True)
class Rows:
    """The rows that have every value needed. `kept` marks them among the table's; `gaps` counts by column."""

    X: Array
    y: Array | None
    noise_sd: Array | None
    kept: np.ndarray
    gaps: dict[str, int]


def learn(recipe: Recipe, table: Table, earlier: Recipe | None) -> tuple[Recipe, Rows]:
    """An earlier study's categories, centres and knots are kept, so that each coefficient keeps its meaning."""
    if not recipe.terms:
        raise InputError("The model has no predictors.")
    recipe = _inherit(recipe, earlier) if earlier else replace(recipe, version=RECIPE_VERSION)
    known = columns_of([[earlier.target], *earlier.terms]) if earlier else []
    expressions = _expressions([[recipe.target], *recipe.terms])
    cells, kept, gaps = _complete_rows(recipe, table, expressions.values(), recipe.noise_column, known)
    recipe = _with_levels(recipe, cells)
    noise = cells[recipe.noise_column, False].to_numpy(copy=True) if recipe.noise_column else None
    row_numbers = np.flatnonzero(kept) + 1
    values, state = _factor_values(recipe, expressions, cells, row_numbers, is_learning=True)
    y = _target(recipe.target, values[recipe.target], row_numbers)
    predictors = matrix.plan(recipe.terms, recipe.intercept, values)
    if not earlier:
        matrix.refuse_empty_cells(recipe.terms, recipe.intercept, values)
    require_memory_to_fit(len(y), len(predictors))
    X = matrix.fill(predictors, values, row_numbers)
    names = [predictor.name for predictor in predictors]
    return replace(recipe, names=names, state=state), Rows(X, y, noise, kept, gaps)


def apply(recipe: Recipe, table: Table) -> Rows:
    """New rows need no target, and need the noise column only for predictive intervals."""
    recipe = _upgraded(recipe)
    require_memory_to_predict(table.rows, len(recipe.names))
    has_noise = recipe.noise_column and recipe.noise_column.casefold() in map(str.casefold, table.names)
    noise_column = recipe.noise_column if has_noise else None
    expressions = _expressions(recipe.terms)
    cells, kept, gaps = _complete_rows(recipe, table, expressions.values(), noise_column, columns_of(recipe.terms))
    noise = cells[noise_column, False].to_numpy() if noise_column else None
    row_numbers = np.flatnonzero(kept) + 1
    values, _ = _factor_values(recipe, expressions, cells, row_numbers, is_learning=False)
    predictors = matrix.plan(recipe.terms, recipe.intercept, values)
    if len(predictors) != len(recipe.names):
        names = [predictor.name for predictor in predictors]
        raise InputError(f"The new rows give the terms {names}, but the fit has {recipe.names}.")
    return Rows(matrix.fill(predictors, values, row_numbers), None, noise, kept, gaps)


def columns_of(terms: Iterable[Factors]) -> list[str]:
    """Each column used. Every expression is checked on the way."""
    return list(dict.fromkeys(name for expression in _expressions(terms).values() for name in expression.columns))


def _expressions(terms: Iterable[Factors]) -> dict[FactorKey, Expression]:
    factors = dict.fromkeys(factor for term in terms for factor in term)
    return {
        (text, method): column_expression(text) if method == "lookup" else read_expression(text)
        for text, method in factors
        if method != "literal"
    }


def _upgraded(recipe: Recipe) -> Recipe:
    if recipe.version == RECIPE_VERSION:
        return recipe
    if recipe.version > RECIPE_VERSION:
        raise InputError("This fit's formula was saved by a later retrodict. Upgrade to use it.")
    saved, levels = ast.literal_eval(recipe.state)
    learnt = {}
    for expression in _expressions([[recipe.target], *recipe.terms]).values():
        legacy.refuse_misread(expression, recipe.levels)
        learnt |= legacy.learnt_by(expression, saved)
    levels = {text: list(map(str, labels)) for text, labels in levels.items()}
    for term in recipe.terms:
        legacy.refuse_scaled_categories(term, levels)
    return replace(recipe, state=repr((learnt, levels)))


def _inherit(recipe: Recipe, earlier: Recipe) -> Recipe:
    earlier = _upgraded(earlier)
    learnt, levels = ast.literal_eval(earlier.state)
    # The two targets may differ in letter case.
    for ours, theirs in zip(_transform_calls(recipe.target), _transform_calls(earlier.target), strict=False):
        if ours.casefold() == theirs.casefold():
            learnt.setdefault(ours, learnt[theirs])
    # a:b and b:a are one term, but name their coefficients differently.
    spellings = {frozenset(term): term for term in earlier.terms}
    terms = [spellings.get(frozenset(term), term) for term in recipe.terms]
    return replace(
        earlier,
        target=recipe.target,
        terms=terms,
        intercept=recipe.intercept,
        noise_column=recipe.noise_column,
        state=repr((learnt, levels)),
    )


def _transform_calls(factor: FactorKey) -> list[str]:
    tree = _expressions([[factor]])[factor].tree
    return [ast.unparse(node) for node in ast.walk(tree) if function_of(node) in TRANSFORMS]


def _complete_rows(
    recipe: Recipe, table: Table, expressions: Iterable[Expression], noise_column: str | None, known: list[str]
) -> tuple[dict[Reading, pd.Series], np.ndarray, dict[str, int]]:
    """Each column in each way that it is read. The `known` ones keep the kind that they were fitted with."""
    readings = dict.fromkeys(reading for expression in expressions for reading in expression.readings.values())
    cells: dict[Reading, pd.Series] = {}
    for name, as_labels in readings:
        if as_labels is None and name in known:
            cells[name, None] = table.column(name, name in recipe.levels and name not in recipe.also_numbers)
        elif as_labels is None and (name, True) in readings:
            cells[name, None] = _numbers_or_labels(table, name)
        else:
            cells[name, as_labels] = table.column(name, as_labels)
    if noise_column:
        cells[noise_column, False] = table.column(noise_column, as_words=False)
        if (cells[noise_column, False] <= 0).any():
            raise InputError(f"The noise sds in column {noise_column!r} must be positive.")
    missing: dict[str, np.ndarray] = {}
    kept = np.ones(table.rows, dtype=bool)
    for (name, _), column in cells.items():
        if (is_missing := column.isna().to_numpy()).any():
            missing[name] = missing.get(name, False) | is_missing
            kept &= ~is_missing
    gaps = {name: int(is_missing.sum()) for name, is_missing in missing.items()}
    if not kept.any():
        raise InputError(f"No row of {table.source} is complete. Missing values by column: {gaps}.")
    table.release()
    if gaps:
        for reading in cells:
            cells[reading] = cells[reading][kept]
    return cells, kept, gaps


def _numbers_or_labels(table: Table, name: str) -> pd.Series:
    """For a column that the formula takes as labels elsewhere, so that text in it is no slip."""
    try:
        return table.column(name, None)
    except InputError:
        return table.column(name, True)


def _is_numbers(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column)


def _with_levels(recipe: Recipe, cells: dict[Reading, pd.Series]) -> Recipe:
    levels, also_numbers = dict(recipe.levels), list(recipe.also_numbers)
    for (name, _), column in cells.items():
        if name in levels or _is_numbers(column):
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels[name] = list(column.cat.remove_unused_categories().cat.categories)
        else:
            levels[name] = categories.sorted_levels(list(column.unique()))
        if len(levels[name]) < 2:
            raise InputError(f"Column {name!r} is constant: it is {levels[name][0]!r} in every row used. Leave it out.")
        if (name, None) in cells and _is_numbers(cells[name, None]):
            also_numbers.append(name)
    return replace(recipe, levels=levels, also_numbers=also_numbers)


def _factor_values(
    recipe: Recipe,
    expressions: dict[FactorKey, Expression],
    cells: dict[Reading, pd.Series],
    row_numbers: np.ndarray,
    is_learning: bool,
) -> tuple[Values, str]:
    """Each factor's values, and the recipe's state after them. `cells` is emptied, to free its memory."""
    columns: dict[Reading, Column] = {}
    for name, as_labels in list(cells):
        column = cells.pop((name, as_labels))
        if _is_numbers(column):
            columns[name, as_labels] = column.to_numpy()
        else:
            labels = pd.Categorical(column)
            columns[name, as_labels] = _known(f"Column {name!r}", labels, recipe.levels[name], recipe, row_numbers)
    learnt, levels = ast.literal_eval(recipe.state)
    scope = Scope(columns, learnt, is_learning)
    values: Values = {}
    for (text, method), expression in expressions.items():
        value: Any = evaluate(expression, scope)
        if isinstance(value, Categories):
            matrix.require_finite(text, ~value.labels.isna(), row_numbers)
            if text not in levels:
                levels[text] = _factor_levels(text, value)
            value = replace(value, labels=_known(text, value.labels, levels[text], recipe, row_numbers))
        elif not isinstance(value, Basis) and not np.ndim(value):
            raise InputError(f"{text} is not allowed as a term, since it uses no column.")
        elif np.ndim(value) == 2:
            value = Basis(value)
        values[text, method] = value
    return values, repr((learnt, levels))


def _factor_levels(text: str, value: Categories) -> list[str]:
    levels = value.levels
    if value.given_levels is not None:
        levels = [categories.find_level(label, value.levels) or str(label) for label in value.given_levels]
        if outside := [level for level in value.levels if level not in levels]:
            raise InputError(f"{text} has categories outside its levels: {categories.listed(outside)}. Add them.")
        if len(set(levels)) < len(levels):
            raise InputError(f"{text} lists a level twice. List each once.")
    if len(levels) < 2:
        raise InputError(f"{text} is constant: it is {levels[0]!r} in every row used. Leave it out.")
    require_few_predictors(len(levels) - 1)
    return levels


def _known(
    name: str, labels: pd.Categorical, levels: list[str], recipe: Recipe, row_numbers: np.ndarray
) -> pd.Categorical:
    # The first recipes kept a label that looks like a number by its value, so that 01 became 1.
    coded = categories.with_levels(labels, levels, by_value=recipe.version == 1)
    if coded.isna().any():
        row = coded.isna().argmax()
        raise InputError(
            f"{name} has {labels[row]!r} in data row {row_numbers[row]}, but the fit knows only "
            f"{categories.listed(levels)}."
        )
    return coded


def _target(target: FactorKey, value: Array | Basis | Categories, row_numbers: np.ndarray) -> Array:
    if isinstance(value, Basis) and len(value.values) == 1:
        value = value.values[0]
    if not isinstance(value, np.ndarray):
        raise InputError(f"The target {target[0]!r} must be one column of numbers, not categories or several columns.")
    matrix.require_finite(target[0], np.isfinite(value), row_numbers)
    y = value.copy()
    y.flags.writeable = False
    return y
