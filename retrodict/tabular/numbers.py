"""Numbers as people type them: with either decimal mark, and with marks between thousands."""

import re
from collections.abc import Iterable

import pandas as pd

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"]
# In a column of numbers these mean "missing" too. In a column of words they may be words.
MISSING_NUMBER = [*MISSING, "-", ".", "none"]


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '][0-9]{{3}})+)"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def marks_that_fit(cell: str) -> set[str]:
    return {mark for mark, pattern in PATTERNS.items() if re.fullmatch(pattern, cell.strip())}


def is_number(cell: str) -> bool:
    return bool(marks_that_fit(cell))


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cells can be read with it alone and none with the other alone."""
    marks = {next(iter(fit)) for fit in map(marks_that_fit, cells) if len(fit) == 1}
    return marks.pop() if len(marks) == 1 else None


def parse(cells: pd.Series, mark: str) -> pd.Series:
    """NaN where a cell is not a number under this decimal mark."""
    digits = cells.where(cells.str.fullmatch(PATTERNS[mark])).str.replace(rf"[^-+0-9eE{mark}]", "", regex=True)
    return digits.str.replace(mark, ".").astype(float)
