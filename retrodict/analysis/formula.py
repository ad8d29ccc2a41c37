"""Turn a table into a design matrix by a formula, and new rows by the same recipe."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.types import Factor, Term

from retrodict.analysis.expressions import MATH, check_expression
from retrodict.models.errors import InputError
from retrodict.models.inputs import Array
from retrodict.models.regression.design import require_few_predictors
from retrodict.tabular.table import Table

# A factor is (text, "lookup" for a column's name or "python" for an expression). A term is a product of factors.
type Factors = list[tuple[str, str]]

_CONTEXT = {name: getattr(np, name) for name in MATH}


@dataclass(frozen=True)
class Recipe:
    """A formula, with what it learnt from the table. It holds only text and numbers, and is saved as JSON."""

    target: tuple[str, str]
    terms: list[Factors]
    intercept: bool
    noise_column: str | None = None
    levels: dict[str, list[str]] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    state: str = "({}, {})"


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
    if earlier:
        recipe = replace(recipe, levels=earlier.levels, state=earlier.state)
    columns, kept, gaps = _complete_rows(recipe, table, [[recipe.target], *recipe.terms], recipe.noise_column)
    words = {name: column for name, column in columns.items() if not pd.api.types.is_float_dtype(column)}
    levels = {name: recipe.levels.get(name) or _levels(name, column) for name, column in words.items()}
    sizes = [[len(levels.get(name, "ab")) - 1 for name in columns_of([term])] for term in recipe.terms]
    require_few_predictors(sum(map(prod, sizes)))
    recipe = replace(recipe, levels=levels)
    _encode_categories(recipe, columns)
    noise = columns[recipe.noise_column].to_numpy(copy=True) if recipe.noise_column else None
    y, target_names, state = _materialise(recipe, [[recipe.target]], False, dict(columns), kept)
    if len(target_names) != 1:
        raise InputError(f"The target {recipe.target[0]!r} must be one column of numbers, not categories.")
    X, names, state = _materialise(replace(recipe, state=state), recipe.terms, recipe.intercept, columns, kept)
    return replace(recipe, names=names, state=state), Rows(X, y[:, 0], noise, kept, gaps)


def apply(recipe: Recipe, table: Table) -> Rows:
    """New rows need no target, and need the noise column only for predictive intervals."""
    has_noise = recipe.noise_column and recipe.noise_column.casefold() in map(str.casefold, table.names)
    noise_column = recipe.noise_column if has_noise else None
    columns, kept, gaps = _complete_rows(recipe, table, recipe.terms, noise_column)
    _encode_categories(recipe, columns)
    noise = columns[noise_column].to_numpy() if noise_column else None
    X, names, _ = _materialise(recipe, recipe.terms, recipe.intercept, columns, kept)
    if names != recipe.names:
        raise InputError(f"The new rows give the terms {names}, but the fit has {recipe.names}.")
    return Rows(X, None, noise, kept, gaps)


def columns_of(terms: Iterable[Factors]) -> dict[str, bool]:
    """Each column used, and whether it was marked as categories. Every expression is checked on the way."""
    used: dict[str, bool] = {}
    for text, method in (factor for term in terms for factor in term):
        if method == "lookup":
            used.setdefault(text, False)
            continue
        expression = check_expression(text)
        for name in expression.names.values():
            used[name] = used.get(name, False) or name in expression.categories
    return used


def _complete_rows(
    recipe: Recipe, table: Table, terms: list[Factors], noise_column: str | None
) -> tuple[dict[str, pd.Series], np.ndarray, dict[str, int]]:
    columns = {}
    for name, is_marked in columns_of(terms).items():
        is_known = bool(recipe.names)
        columns[name] = table.column(name, True if is_marked or name in recipe.levels else False if is_known else None)
        is_bare = any([name, "lookup"] == list(factor) for term in terms for factor in term)
        if is_marked and is_bare and pd.to_numeric(columns[name].dropna(), errors="coerce").notna().all():
            raise InputError(f"{name!r} is used both as categories and as a number. Write C({name}) throughout.")
    if noise_column:
        columns[noise_column] = table.column(noise_column, as_words=False)
        if (columns[noise_column] <= 0).any():
            raise InputError(f"The noise sds in column {noise_column!r} must be positive.")
    kept, gaps = np.ones(table.rows, dtype=bool), {}
    for name, column in columns.items():
        if (missing := column.isna().to_numpy()).any():
            kept &= ~missing
            gaps[name] = int(missing.sum())
    if not kept.any():
        raise InputError(f"No row of {table.source} is complete. Missing values by column: {gaps}.")
    table.release()
    for name in columns if gaps else ():
        columns[name] = columns[name][kept]
    return columns, kept, gaps


def _levels(name: str, column: pd.Series) -> list[str]:
    """In a Categorical's own order; otherwise numbers by size, then words by alphabet. The first is the baseline."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(column.cat.remove_unused_categories().cat.categories)
    else:
        labels = sorted(column.unique(), key=str.casefold)
        levels = [labels[i] for i in np.argsort(pd.to_numeric(labels, errors="coerce"), kind="stable")]
    if len(levels) < 2:
        raise InputError(f"Column {name!r} is constant: it is {levels[0]!r} in every row used. Leave it out.")
    return levels


def _encode_categories(recipe: Recipe, columns: dict[str, pd.Series]) -> None:
    for name in recipe.levels.keys() & columns.keys():
        labels = columns[name].astype("str")
        if len(unseen := labels[~labels.isin(recipe.levels[name])]):
            raise InputError(
                f"Column {name!r} has {unseen.iloc[0]!r} in data row {unseen.index[0] + 1}, but the fit knows only "
                f"{', '.join(recipe.levels[name])}."
            )
        columns[name] = labels.astype(pd.CategoricalDtype(recipe.levels[name]))


def _materialise(
    recipe: Recipe, terms: list[Factors], intercept: bool, columns: dict[str, pd.Series], kept: np.ndarray
) -> tuple[Array, list[str], str]:
    """The matrix without its intercept and in the order of `terms`, its columns' names, and the state learnt.

    A column of numbers that is a term by itself, and in no other, is moved out of `columns` into the matrix.
    That way a large table is never held twice.
    """
    uses = Counter(name for term in terms for name in columns_of([term]))
    is_plain = [
        len(term) == 1 and term[0][1] == "lookup" and uses[term[0][0]] == 1 and term[0][0] not in recipe.levels
        for term in terms
    ]
    others = [term for term, plain in zip(terms, is_plain, strict=True) if not plain]
    frame = pd.DataFrame({name: columns[name] for name in columns_of(others)}, copy=False)
    built, state = _evaluate(recipe, others, intercept, frame) if others else ([], recipe.state)
    parts = [{term[0][0]: None} if plain else built.pop(0) for term, plain in zip(terms, is_plain, strict=True)]
    named = [item for part in parts for item in part.items()]
    require_few_predictors(len(named))
    matrix = np.empty((int(kept.sum()), len(named)), order="F")
    for index, (name, values) in enumerate(named):
        matrix[:, index] = columns.pop(name) if values is None else values
        if not (is_finite := np.isfinite(matrix[:, index])).all():
            raise InputError(
                f"{name} is not a finite number in data row {np.flatnonzero(kept)[is_finite.argmin()] + 1}. "
                "Look for a log or a root of zero or less, or a division by zero."
            )
    matrix.flags.writeable = False
    return matrix, [name for name, _ in named], state


def _evaluate(
    recipe: Recipe, terms: list[Factors], intercept: bool, frame: pd.DataFrame
) -> tuple[list[dict[str, Any]], str]:
    """By formulaic: each term's columns by name, and the state learnt."""
    ours = [Term([Factor(text, eval_method=method) for text, method in term]) for term in terms]
    constant = [Term([Factor("1", eval_method="literal")])] * intercept
    transforms, categories = ast.literal_eval(recipe.state)
    # Main effects must be coded before their interactions, whatever order they were typed in.
    spec = ModelSpec(
        SimpleFormula([*constant, *ours], _ordering="degree"),
        output="numpy",
        na_action="ignore",
        transform_state=transforms,
        encoder_state={text: (Factor.Kind.CATEGORICAL, {"categories": levels}) for text, levels in categories.items()},
    )
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="error", category=DataMismatchWarning):
            built = spec.get_model_matrix(frame, context=_CONTEXT)
    except (FormulaicError, DataMismatchWarning, ValueError, TypeError) as error:
        raise InputError(f"The formula cannot be applied to the table: {str(error).splitlines()[0]}") from None
    spec, matrix = built.model_spec, np.asarray(built, dtype=float)
    parts = [{spec.column_names[index]: matrix[:, index] for index in spec.term_indices[term]} for term in ours]
    categories = {text: state["categories"] for text, (_, state) in spec.encoder_state.items() if "categories" in state}
    return parts, repr((_literal(spec.transform_state), _literal(categories)))


def _literal(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _literal(value) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return [_literal(value) for value in state]
    return state.tolist() if isinstance(state, np.ndarray | np.generic) else state
