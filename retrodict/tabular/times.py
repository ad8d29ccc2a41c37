"""Times as exact decimals. A double holds today's clock only to a quarter of a microsecond."""

import re
from decimal import Decimal

import pandas as pd

from retrodict.models.errors import InputError
from retrodict.tabular import numbers
from retrodict.tabular.table import Table

_STAMP = re.compile(
    r"(\d{4}[-/]\d{1,2}[-/]\d{1,2}[T ]+\d{1,2}:\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")
_ISO = "Write times as seconds, or as ISO timestamps such as 2011-03-11T05:46:24.120Z."


def read_times(table: Table, name: str) -> tuple[list[Decimal | None], bool]:
    """Seconds, with None for what is missing, and whether they were timestamps, which count from 1970 in UTC."""
    cells = ["" if pd.isna(cell) else str(cell) for cell in table.cells(name)]
    if not any(":" in cell for cell in cells):
        values = table.column(name, as_words=False)
        return [
            None if pd.isna(value) else _exact(cell, value) for cell, value in zip(cells, values, strict=True)
        ], False
    filled = {row: cell for row, cell in enumerate(cells) if cell.lower() not in numbers.MISSING_NUMBER}
    stamps = {row: _parts(cell, f"Column {name!r}, data row {row + 1},") for row, cell in filled.items()}
    if len({zone is None for _, _, zone in stamps.values()}) > 1:
        raise InputError(f"Some times in column {name!r} have a time zone and some have none. Write them alike.")
    minutes = {key: _minute(*key) for key in {(minute, zone) for minute, _, zone in stamps.values()}}
    exact = {row: minutes[minute, zone] + seconds for row, (minute, seconds, zone) in stamps.items()}
    return [exact.get(row) for row in range(len(cells))], True


def read_time(value: object, what: str) -> tuple[Decimal, bool]:
    """Like `read_times`, for one value."""
    text = str(value).strip()
    if re.fullmatch(numbers.PATTERNS["."], text) and not set(text) & set(", '"):
        return Decimal(text), False
    minute, seconds, zone = _parts(text, what)
    return _minute(minute, zone) + seconds, True


def write_time(seconds: Decimal, places: int, is_stamp: bool) -> str:
    rounded = round(seconds, places)
    if not is_stamp:
        return f"{rounded:f}"
    whole = int(rounded.to_integral_value("ROUND_FLOOR"))
    return f"{pd.Timestamp(whole, unit='s').isoformat()}{f'{rounded - whole:f}'[1:]}Z"


def _parts(text: str, what: str) -> tuple[str, Decimal, str | None]:
    if not (match := _STAMP.fullmatch(text)):
        raise InputError(f"{what} has {text!r}, which is not a time with a year-month-day date. {_ISO}")
    return match[1], Decimal((match[2] or "0").replace(",", ".")), match[3]


def _minute(minute: str, zone: str | None) -> Decimal:
    try:
        return Decimal(int((pd.to_datetime(f"{minute} {zone or ''}".upper(), utc=True) - _EPOCH).total_seconds()))
    except ValueError:
        raise InputError(f"There is no such time as {minute!r}. {_ISO}") from None


def _exact(cell: str, value: float) -> Decimal:
    """The cell's own digits, under whichever decimal mark gave `value`."""
    for mark in numbers.marks_that_fit(cell):
        digits = Decimal(re.sub(f"[^-+0-9eE{mark}]", "", cell).replace(mark, "."))
        if abs(float(digits) - value) <= 1e-15 * abs(value):
            return digits
    return Decimal(repr(value))
