"""Read a formula, or a target alone, into a recipe."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from retrodict.analysis.formula import Factors, Recipe, columns_of
from retrodict.models.errors import InputError
from retrodict.tabular.table import Table


def parse_formula(table: Table, formula: str | None, target: str | None, noise_column: str | None) -> Recipe:
    if (formula is None) == (target is None):
        raise InputError("Give either a formula, or a target to explain by all the other columns.")
    if target is not None:
        taken = {table.find(name) for name in (target, noise_column) if name is not None}
        terms = [[(name, "lookup")] for name in table.names if table.find(name) not in taken]
        return Recipe((target, "lookup"), terms, True, noise_column)
    typed = _typed_names(str(formula))
    left, _ = _read_terms(str(formula), [])
    # "." stands for the other columns, in the spelling that the formula gives them.
    spelling = {table.find(name): name for name in typed}
    target_columns = {table.find(name) for name in columns_of([left])}
    taken = target_columns | ({table.find(noise_column)} if noise_column else set())
    others = [spelling.get(table.find(name), name) for name in table.names if table.find(name) not in taken]
    _, terms = _read_terms(str(formula), others)
    constant = [("1", "literal")]
    predictors = [term for term in terms if term != constant]
    if len(target_columns) == 1 and target_columns <= {table.find(name) for name in columns_of(predictors)}:
        raise InputError(f"The target's column is on both sides of the formula {formula!r}.")
    _refuse_lookalikes(str(formula), [left, *predictors])
    return Recipe(left[0], predictors, constant in terms, noise_column)


def _typed_names(formula: str) -> list[str]:
    """Every name outside the expressions, also those that are only removed."""
    with _reading(formula):
        tokens = list(tokenize(formula))
    for token, following in pairwise(tokens):
        if following.token in ("^", "**") and token.token != ")":
            raise InputError(f"In a formula, {following.token} does not raise to a power. Write I({token.token}**2).")
    return [token.token for token in tokens if token.kind is Token.Kind.NAME and token.token != "."]


def _read_terms(formula: str, others: list[str]) -> tuple[Factors, list[Factors]]:
    with _reading(formula):
        parsed = Formula(formula, _ordering="none", _context={"__formulaic_variables_available__": others})
    sides: list[Any] = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, SimpleFormula) for side in sides) or [len(t.factors) for t in sides[0]] != [1]:
        raise InputError(f"The formula must have one target and one '~', as in 'y ~ a + b', not {formula!r}.")
    left, *terms = ([(f.expr, f.eval_method.value) for f in term.factors] for side in sides for term in side)
    return left, terms


@contextmanager
def _reading(formula: str) -> Iterator[None]:
    try:
        yield
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"The formula {formula!r} cannot be read: {str(error).splitlines()[0]}") from None


def _refuse_lookalikes(formula: str, terms: list[Factors]) -> None:
    """Inside expressions formulaic turns every sign in a name into "_", and would take such twins for one column."""
    written = {quoted or bare for quoted, bare in re.findall(r"`([^`]*)`|(\w+)", formula)}
    for name in columns_of([[factor] for term in terms for factor in term if factor[1] == "python"]):
        for twin in written - {name}:
            if re.sub(r"\W", "_", twin) == re.sub(r"\W", "_", name):
                raise InputError(f"{twin!r} and {name!r} differ only in signs, which functions ignore. Rename one.")
