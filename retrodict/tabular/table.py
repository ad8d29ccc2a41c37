"""A table whose columns are turned into numbers or words when they are asked for."""

from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd

from retrodict.models.errors import InputError, unknown_name
from retrodict.tabular import layout, numbers
from retrodict.tabular.files import FileFormat, RawTable, read_file

type TableSource = pd.DataFrame | str | PathLike[str]

_DATE = r"[0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/., ]+[0-9]{2,4}(?:[T ].*)?"
_TOTAL = r"(?:grand |sub)?(?:totals?|sum|average|mean):?"


def read_table(
    source: TableSource, options: FileFormat | None = None, keep_empty_rows: bool = False, as_text: bool = False
) -> "Table":
    """A file's empty rows are skipped, unless an answer for each row has to line up with it.

    With `as_text`, cells keep their own digits until a column is asked for, which is slower.
    """
    options = options or FileFormat()
    if isinstance(source, pd.DataFrame):
        columns = [source.iloc[:, i].reset_index(drop=True) for i in range(source.shape[1])]
        names = layout.column_names(list(source.columns))
        return Table("The table", RawTable(list(zip(names, columns, strict=True)), options.decimal), "all")
    if not isinstance(source, str | PathLike):
        raise InputError(f"A table is a DataFrame or the path of a file, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    return Table(path.name, read_file(path, options, as_text), "inner" if keep_empty_rows else "none")


class Table:
    """Rows are counted from 1, below the header."""

    def __init__(self, source: str, raw: RawTable, empty_rows: Literal["all", "inner", "none"]) -> None:
        self.source, self._decimal, self._doubtful_marks = source, raw.decimal, raw.doubtful_marks
        self._columns = [(name, _tidied(column)) for name, column in raw.columns]
        has_content = np.full(len(raw.columns[0][1]) if raw.columns else 0, empty_rows == "all")
        for _, column in self._columns:
            has_content |= ~_blank(column)
        if empty_rows == "inner":
            has_content = np.logical_or.accumulate(has_content[::-1])[::-1]
        self.rows = int(has_content.sum())
        if not self.rows:
            raise InputError(f"{source} has no rows of data.")
        if not has_content.all():
            self._columns = [(name, column[has_content].reset_index(drop=True)) for name, column in self._columns]

    @property
    def names(self) -> list[str]:
        return [name for name, column in self._columns if name and not _blank(column).all()]

    @property
    def headers(self) -> list[str]:
        """Like `names`, with those of empty columns."""
        return [name for name, _ in self._columns]

    def find(self, name: str) -> int:
        """Letter case matters only where it tells two columns apart."""
        for fold in (str, str.casefold):
            matches = [i for i, (ours, _) in enumerate(self._columns) if fold(ours) == fold(name.strip())]
            if len(matches) > 1:
                raise InputError(f"{self.source} has {len(matches)} columns named {name!r}. Rename all but one.")
            if matches:
                return matches[0]
        raise unknown_name("column", name, self.names)

    def cells(self, name: str) -> pd.Series:
        return self._columns[self.find(name)][1]

    def labels(self, name: str) -> np.ndarray:
        """A column of names, with "" for a blank."""
        return np.array(["" if pd.isna(cell) else normalize("NFC", _label(cell)) for cell in self.cells(name)])

    def column(self, name: str, as_words: bool | None = None) -> pd.Series:
        """Floats or text, with NaN for what is missing or infinite.

        With `as_words` True, labels are taken as they are; with False they are an error. By default a column is
        numbers if most of it is, and anything that looks like a slip is an error.
        """
        column = self.cells(name)
        if _blank(column).all():
            raise InputError(f"Column {name!r} has no values.")
        if isinstance(column.dtype, pd.CategoricalDtype) and as_words is not False:
            return column.cat.rename_categories(_label)
        if pd.api.types.is_numeric_dtype(column):
            values = column.astype(float)
            values = values if np.isfinite(values).all() else values.where(np.isfinite(values))
            return values.map(_label, na_action="ignore").astype("str") if as_words else values
        # Cells that a workbook stores as numbers are right whatever the decimal mark.
        stored = (
            column.map(lambda cell: isinstance(cell, Number))
            if column.dtype == object
            else pd.Series(False, column.index)
        )
        text = column.map(_label, na_action="ignore").astype("str") if column.dtype == object else column.astype("str")
        lowered = text.str.lower()
        if lowered.dropna().isin(["true", "false", *numbers.MISSING]).all():  # as a column of booleans is read
            return lowered.map({"true": "1", "false": "0"}).astype("str" if as_words else float)
        if as_words:
            return text.mask(lowered.isin(numbers.MISSING))
        typed = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-").mask(stored | column.isna())
        typed = typed.mask(typed.str.lower().isin(numbers.MISSING_NUMBER))
        values = self._numbers(name, typed).fillna(column[stored].astype(object).astype(float))
        stray = typed.notna() & values.isna()
        if not stray.any():
            return values.where(np.isfinite(values))
        if as_words is None and stray.sum() > values.notna().sum():
            return self._words(name, text.mask(lowered.isin(numbers.MISSING)))
        row = int(np.flatnonzero(stray)[0])
        raise InputError(
            f"Column {name!r} should hold numbers, but data row {row + 1} has {text[row]!r}"
            f"{f', one of {stray.sum()} such cells' if stray.sum() > 1 else ''}. "
            "Correct it or leave it blank."
            + (f" If these are categories, write C({name}) in the formula." if as_words is None else "")
        )

    def release(self) -> None:
        """Let go of the cells, once the columns that are needed have been taken."""
        self._columns = []

    def refuse_total_row(self) -> None:
        """Spreadsheets often end in one, and it would pass for one enormous observation."""
        sums = 0
        for _, column in self._columns:
            if column.dtype != float:
                ending = column.iloc[-3:].astype("str")
                for label in ending[ending.str.fullmatch(_TOTAL, case=False)]:
                    if column.isin([label]).sum() <= max(1, self.rows / 10):  # more would be a category
                        raise InputError(f"A row at the end of {self.source} is marked {label!r}. Remove such rows.")
                if not numbers.is_number(str(column.iloc[-1])):
                    continue
                mark = "." if column.dtype == object else self._decimal or "."
                column = numbers.parse(column.astype("str"), mark)
            above = column.iloc[:-1]
            sums += bool(np.isclose(column.iloc[-1], above.sum(), rtol=1e-4, atol=0) and np.count_nonzero(above) > 3)
        if self.rows > 5 and sums >= 2:
            raise InputError(f"The last row of {self.source} holds the sums of the rows above it. Remove it.")

    def _numbers(self, name: str, cells: pd.Series) -> pd.Series:
        if self._decimal:
            return numbers.parse(cells, self._decimal)
        with_point, with_comma = numbers.parse(cells, "."), numbers.parse(cells, ",")
        if with_point.count() != with_comma.count():
            return with_point if with_point.count() > with_comma.count() else with_comma
        unclear = cells[
            with_point.notna() & (with_point != with_comma) & cells.str.contains(f"[{self._doubtful_marks}]")
        ]
        if len(unclear):
            raise InputError(
                f"In column {name!r}, the mark in {unclear.iloc[0]!r} (data row {unclear.index[0] + 1}) could mark "
                "thousands or decimals. Say which is the decimal mark, '.' or ','."
            )
        return with_point

    def _words(self, name: str, text: pd.Series) -> pd.Series:
        levels = pd.Series(text.dropna().unique())
        advice = f"To use each as a category all the same, write C({name}) in the formula."
        if levels.str.fullmatch(_DATE).mean() > 0.5:
            raise InputError(f"Column {name!r} holds dates. Turn them into a number, such as days. {advice}")
        if len(
            twins := levels[levels.str.casefold().duplicated(keep=False)].sort_values(key=lambda s: s.str.casefold())
        ):
            raise InputError(
                f"Column {name!r} has both {twins.iloc[0]!r} and {twins.iloc[1]!r}. Spell them alike. {advice}"
            )
        if len(levels) > max(5, text.count() / 2):
            raise InputError(
                f"Column {name!r} is text with {len(levels):,} different values in {text.count():,} rows, such as "
                f"{levels[0]!r}. Leave it out, or correct it if these are numbers. {advice}"
            )
        return text


def _tidied(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        return column.map(lambda cell: cell.strip() if isinstance(cell, str) else cell).astype(object)
    return column.str.strip() if isinstance(column.dtype, pd.StringDtype) else column


def _blank(column: pd.Series) -> np.ndarray:
    is_text = column.dtype == object or isinstance(column.dtype, pd.StringDtype)
    return (column.isna() | column.isin([""]) if is_text else column.isna()).to_numpy(dtype=bool)


def _label(cell: object) -> str:
    """The category 2 is the same whether a file stores it as text, as an integer or as 2.0."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
