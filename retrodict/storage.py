"""Save results to a folder and open them again. The netCDF file alone holds everything."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import xarray as xr

from retrodict.encoding import FORMAT, Saveable, decode, encode, kind_of
from retrodict.inference.journal import FOLDER, discard_journals
from retrodict.models.errors import InputError
from retrodict.tabular.numbers import is_number

REPORT_FILE, SUMMARY_FILE = "report.html", "summary.json"
_FILES = {"calibration": "calibration.nc", "design": "design.nc", "certificate": "certificate.nc"}
_USUAL_FILE = "posterior.nc"
_NETCDF_FILES = [_USUAL_FILE, *_FILES.values()]
# The CSV files that a command will write, which it looks out for before it starts.
_SHEETS = {
    "catalogue": ("events", "modes", "residuals", "checks"),
    "certificate": ("methods", "cases"),
    "design": ("chosen", "ranking"),
    "forecast": ("forecast", "peaks"),
    "profile": ("profile",),
}


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write every file aside before replacing any, so that a full disk or Ctrl-C leaves the old ones whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".writing-", dir=folder) as aside:
        for name, content in files.items():
            with (Path(aside) / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for name in files:
            (Path(aside) / name).replace(folder / name)


def require_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder.")


def require_room(folder: Path, kind: str, sheets: Iterable[str] = ()) -> None:
    """Refuse a folder that cannot take this kind of result. Commands call this before the work, not after."""
    require_writable(folder)
    for other in set(_NETCDF_FILES) - {_FILES.get(kind, _USUAL_FILE)}:
        if (folder / other).exists():
            raise InputError(f"{folder} holds a {other}, whose report would be overwritten. Choose another folder.")
    for name in {f"{sheet}.csv" for sheet in (*sheets, *_SHEETS.get(kind, ()))} - _our_sheets(folder):
        if (folder / name).exists():
            raise InputError(f"{folder / name} is not retrodict's, and would be overwritten. Choose another folder.")


def _our_sheets(folder: Path) -> set[str]:
    """The CSV files that the result in `folder` says it wrote."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = json.loads((folder / SUMMARY_FILE).read_bytes())["sheets"]
        return {file.name for file in folder.glob("*.csv")} & set(listed)
    return set()


def save(result: Saveable, folder: Path, page: str) -> None:
    tables = getattr(result, "sheets", {})
    require_room(folder, kind_of(result), tables)
    tree, summary = encode(result)
    sheets = {f"{name}.csv": as_csv(sheet) for name, sheet in tables.items()}
    summary |= {"sheets": list(sheets)} if sheets else {}
    stale = _our_sheets(folder) - set(sheets)
    files = {
        _FILES.get(kind_of(result), _USUAL_FILE): bytes(tree.to_netcdf(engine="h5netcdf")),
        SUMMARY_FILE: f"{json.dumps(summary, indent=2, allow_nan=False)}\n".encode(),
        REPORT_FILE: page.encode(),
    }
    write_files(folder, files | sheets)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    discard_journals(folder, kind_of(result))


def as_csv(sheet: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not is_number(cell)
        return f"'{cell}" if is_formula else cell

    texts = {name: column.map(inert) for name, column in sheet.select_dtypes(exclude="number").items()}
    return sheet.assign(**{str(name): column for name, column in texts.items()}).to_csv(index=False).encode()


def read(path: Path) -> Saveable:
    """`path` is a result's folder, or its netCDF file."""
    file = next((file for file in (path, *(path / name for name in _NETCDF_FILES)) if file.is_file()), None)
    if file is None and (path / FOLDER).is_dir():
        raise InputError(f"The run in {path} is unfinished. Give its command again, and it will go on.")
    if file is None:
        raise InputError(f"There is no saved result in {path}: it has none of {', '.join(_NETCDF_FILES)}.")
    try:
        tree = xr.load_datatree(file, engine="h5netcdf")
        record = json.loads(tree.attrs["retrodict"])
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{file} is damaged, or was not saved by retrodict ({error}).") from None
    if record["format"] > FORMAT:
        raise InputError(f"{file} has format {record['format']}, from a newer retrodict. Upgrade to open it.")
    return decode(tree, record)
