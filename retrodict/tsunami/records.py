"""Read buoy records: NDBC's DART text, or de-tided tables."""

import re
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from retrodict.models.errors import InputError, unknown_name
from retrodict.models.inputs import Array
from retrodict.tabular.files import FileFormat
from retrodict.tabular.table import Table, read_table
from retrodict.tabular.times import read_times

_MISSING = 9999.0
_MAX_BYTES = 200 * 2**20
_DART_ROW = re.compile(rb"\s*\d{4}(\s+\d\d?){5}\s+[123]\s+[\d.]+\s*")
_OTHER_UNITS = {
    "min",
    "mins",
    "minute",
    "minutes",
    "h",
    "hr",
    "hrs",
    "hour",
    "hours",
    "day",
    "days",
    "ms",
    "cm",
    "mm",
    "ft",
}


@dataclass(frozen=True)
class Record:
    """Seconds since the origin, in any order, and metres. With `has_tide`, these are heights of the water column."""

    times: Array
    heights: Array
    has_tide: bool = False


def station_of(path: Path, names: list[str]) -> str:
    """The station that the file is named for: 21418.txt, or dart21418t2011.txt."""
    stem = normalize("NFC", path.stem).casefold()
    matches = [name for name in names if name.casefold() == stem]
    # A name counts as part of a longer one only where its kind of character ends.
    words = f" {_words(stem)} "
    matches = matches or [name for name in names if f" {_words(name.casefold())} " in words]
    if len(matches) != 1:
        raise unknown_name("station in the file name", path.stem, names)
    return matches[0]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", text))


def read_record(path: Path, origin: float | None, file_format: FileFormat | None) -> Record:
    """`origin` is in seconds since 1970. A file with no samples is a dead gauge's, and no error."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {_MAX_BYTES // 2**20} MiB.")
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    rows = [line for line in content.splitlines() if line.strip() and not line.lstrip().startswith(b"#")]
    is_dart = content.lstrip().startswith(b"#YY") or any(_DART_ROW.fullmatch(row) for row in rows[:10])
    if is_dart and not content[-1:].isspace() and not re.search(rb"\.\d{3}$", content):
        rows = rows[:-1]  # the file is still being written
    if not any(re.search(rb"\d", row) for row in rows):
        return Record(np.zeros(0), np.zeros(0))
    if is_dart:
        return _dart(path, rows, origin)
    return _table(read_table(path, replace(file_format or FileFormat(), may_be_growing=True)), origin)


def _dart(path: Path, rows: list[bytes], origin: float | None) -> Record:
    rows = rows[next((i for i, row in enumerate(rows) if _DART_ROW.fullmatch(row)), 0) :]
    try:
        names = ["year", "month", "day", "hour", "minute", "second", "type", "height"]
        table = pd.read_csv(StringIO(b"\n".join(rows).decode()), sep=r"\s+", names=names, dtype=float, na_values="MM")
        stamps = pd.to_datetime(table[names[:6]])
    except ValueError as error:
        raise InputError(f"{path} is not all in the DART form, YYYY MM DD hh mm ss T HEIGHT: {error}") from None
    seconds = (stamps - pd.Timestamp(0)).dt.total_seconds().to_numpy() - _needed(origin, path.name)
    return Record(seconds.astype(float), table["height"].mask(table["height"] >= _MISSING).to_numpy(), has_tide=True)


def _table(table: Table, origin: float | None) -> Record:
    time = _column(table, r"time|^t$|^t[ _(]|sec", "the time in seconds, such as Time_s")
    others = [name for name in table.names if name != time]
    height = (
        others[0]
        if len(others) == 1
        else _column(table, r"resid|height|^eta|level|elev", "the height in metres, such as Residual_m")
    )
    for name in (time, height):
        if _OTHER_UNITS & set(_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()).split()) - (
            {"h"} if name == height else set()
        ):
            raise InputError(f"Column {name!r} of {table.source} is in other units. Give seconds and metres.")
    stamps, are_timestamps = read_times(table, time)
    times: np.ndarray = np.array([np.nan if stamp is None else float(stamp) for stamp in stamps])
    heights = table.column(height, as_words=False).to_numpy()
    heights = np.where(np.isin(np.abs(heights), (_MISSING, 999.0, 99.0)), np.nan, heights)
    start = _needed(origin, table.source) if are_timestamps else 0.0
    return Record(
        times - start,
        heights,
        has_tide=bool(np.mean(heights[~np.isnan(heights)][:10] > 100) > 0.5),
    )


def _column(table: Table, pattern: str, what: str) -> str:
    found = [name for name in table.names if re.search(pattern, name, re.IGNORECASE)]
    if len(found) != 1:
        raise InputError(f"{table.source} needs one column for {what}. It has: {', '.join(table.names)}.")
    return found[0]


def _needed(origin: float | None, source: str) -> float:
    if origin is None:
        raise InputError(f"{source} has clock times, so the earthquake's origin time must be given.")
    return origin
