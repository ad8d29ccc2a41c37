"""Read CSV, TSV, Excel and Parquet files into raw columns."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.csv
import pyarrow.parquet

from retrodict.models.errors import InputError, unknown_name
from retrodict.tabular import layout, numbers

MAX_FILE_BYTES = 8 * 2**30
_SAMPLE_LINES = 300


@dataclass(frozen=True)
class FileFormat:
    """What a file cannot say for itself. `decimal` is needed only where numbers such as 1,234 leave it open.

    With `may_be_growing`, a last line that has too few cells and no ending is left out.
    """

    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    missing: Sequence[str | float] = ()
    may_be_growing: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")


@dataclass(frozen=True)
class RawTable:
    columns: list[tuple[str, pd.Series]]
    decimal: str | None
    # Where no decimal mark is evident, these are the marks that could as well part thousands.
    doubtful_marks: str = ","


def read_file(path: Path, options: FileFormat, as_text: bool) -> RawTable:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB.")
    suffix = path.suffix.lower()
    is_workbook = suffix in (".xlsx", ".xlsm", ".xls", ".ods")
    if options.sheet and not is_workbook:
        raise InputError(f"A sheet was named, but {path} is not a workbook.")
    try:
        if is_workbook:
            return _read_workbook(path, options)
        return _read_parquet(path, options) if suffix in (".parquet", ".pq") else _read_text(path, options, as_text)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {options.encoding} text. Save it as UTF-8, or name its encoding, such as cp1252 or utf-16."
        ) from None
    except Exception as error:  # each reader has its own kinds of error for a damaged file
        raise InputError(f"{path} cannot be read: {error}") from None


def _read_parquet(path: Path, options: FileFormat) -> RawTable:
    """Column by column, so that the table is never held twice."""
    file = pyarrow.parquet.ParquetFile(path)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    series = [_as_series(file.read([name])[0]) for name in names]
    return RawTable(list(zip(layout.column_names(names), series, strict=True)), options.decimal)


def _read_workbook(path: Path, options: FileFormat) -> RawTable:
    with pd.ExcelFile(path, engine="calamine") as book:
        names = [str(name) for name in book.sheet_names]
        if options.sheet and options.sheet not in names:
            raise unknown_name("sheet", options.sheet, names)
        wanted = [options.sheet] if options.sheet else names
        sheets = {name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False) for name in wanted}
    filled = [name for name, sheet in sheets.items() if sheet.size]
    # A sheet of notes holds no table of numbers.
    filled = [name for name in filled if min(sheets[name].shape) > 1 and _has_numbers(sheets[name])] or filled
    if len(filled) > 1:
        raise InputError(f"{path} has several sheets: {', '.join(filled)}. Name the one to read.")
    sheet = sheets[filled[0] if filled else wanted[0]].fillna("")
    header = layout.find_header([list(map(str, row)) for row in sheet.to_numpy()[:_SAMPLE_LINES]], str(path))
    body = [sheet.iloc[header + 1 :, i].reset_index(drop=True) for i in range(sheet.shape[1])]
    return RawTable(list(zip(layout.column_names(list(sheet.iloc[header])), body, strict=True)), options.decimal)


def _has_numbers(sheet: pd.DataFrame) -> bool:
    return sum(any(numbers.is_number(str(cell)) for cell in row) for row in sheet.to_numpy()[:_SAMPLE_LINES]) > 1


def _read_text(path: Path, options: FileFormat, as_text: bool) -> RawTable:
    with path.open(encoding=options.encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, _SAMPLE_LINES)]
    delimiter = layout.find_delimiter(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = zip(*[(row, reader.line_num) for row in reader], strict=True) if lines else ((), ())
    header = layout.find_header(rows, str(path))
    body = [row for row in rows[header + 1 :] if any(cell.strip() for cell in row)]
    if not body:
        raise InputError(f"{path} has a header and no rows of data.")
    width = max(len(rows[header]), len(body[0]))
    if any(cell.strip() for cell in body[0][len(rows[header]) :]):
        raise InputError(f"{path} has {len(body[0])} cells in its first row, but {len(rows[header])} column names.")
    evident = numbers.evident_mark(cell for row in body for cell in row)
    # Between commas, a cell such as "1,2" may be a list, and says nothing about other columns.
    decimal = options.decimal or (None if evident == delimiter else evident)
    doubtful = ",." if delimiter == ";" else ","
    converts = not as_text and (decimal == "." or (decimal is None and "." not in doubtful))

    def skip_if_blank(row: Any) -> str:
        is_unfinished = options.may_be_growing and path.read_bytes().endswith(b"\n" + row.text.encode())
        return "error" if row.text.strip(f' \t"`{delimiter}') and not is_unfinished else "skip"

    def read(plain: list[bool]) -> Any:
        types = {str(i): pyarrow.float64() if is_plain else pyarrow.string() for i, is_plain in enumerate(plain)}
        encoding = "utf8" if options.encoding == "utf-8" else options.encoding
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=ends[header], column_names=list(types), encoding=encoding),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                ignore_empty_lines=False,
                newlines_in_values=any('"' in line for line in lines),
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(column_types=types),
        )

    # Columns that look like plain numbers are converted as they are read. If one proves not to be, all stay text.
    plain = [converts and all(_is_plain(row[i]) for row in body if i < len(row)) for i in range(width)]
    try:
        columns = read(plain).columns
    except pyarrow.ArrowInvalid:
        columns = read([False] * width).columns
    series = [_as_series(columns.pop(0)) for _ in range(width)]
    return RawTable(list(zip(layout.column_names(rows[header]), series, strict=False)), decimal, doubtful)


def _is_plain(cell: str) -> bool:
    return cell in ("", "NA") or (numbers.is_number(cell) and not set(cell.strip()) & set(", '"))


def _as_series(column: Any) -> pd.Series:
    series = pd.Series(column.to_pandas(), copy=True)
    del column
    pyarrow.default_memory_pool().release_unused()
    return series
