"""Find a table's header among the first rows of a sheet or text file."""

import csv
from collections import Counter
from collections.abc import Sequence

from retrodict.models.errors import InputError
from retrodict.tabular.numbers import is_number

_DELIMITERS = "\t;|,"

type Rows = Sequence[Sequence[str]]


def find_delimiter(lines: Sequence[str]) -> str:
    """The one that splits the most lines into the same number of cells. A comma may be a decimal, so it loses ties."""

    def agreement(delimiter: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(_DELIMITERS, key=agreement)


def find_header(rows: Rows, source: str) -> int:
    """The first row that names the columns. Titles and notes above it fill fewer cells than the data do."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    counts = Counter(filter(None, filled))
    usual = max(counts, key=lambda count: (counts[count], count))
    for index, row in enumerate(rows):
        # Exports often leave their index column unnamed.
        is_indexed = 0 < filled[index] == usual - 1 and not row[0].strip()
        if filled[index] >= usual or is_indexed:
            if all(is_number(cell) for cell in row if cell.strip()):
                raise InputError(f"{source} has no header: row {index + 1} holds numbers. Add a row of column names.")
            return index
    raise AssertionError("the usual row is among the rows")


def column_names(header: Sequence[object]) -> list[str]:
    """Unnamed columns get an empty name. They cannot be used."""
    return [" ".join(str(cell).split()) for cell in header]
