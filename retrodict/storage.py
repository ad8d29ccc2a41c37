"""Save results to a folder and open them again. The netCDF file alone holds everything."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import xarray as xr

from retrodict.models.errors import InputError
from retrodict.validation.calibration import CheckedCalibration
from retrodict.validation.check import Check
from retrodict.validation.result import CheckedResult

FORMAT = 1
FIT_FILE, CALIBRATION_FILE = "posterior.nc", "calibration.nc"
REPORT_FILE, SUMMARY_FILE = "report.html", "summary.json"

type Saveable = CheckedResult | CheckedCalibration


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


def require_room(folder: Path, file: str) -> None:
    """Refuse a folder that cannot take `file`. Commands call this before the work, not after."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder.")
    for other in {FIT_FILE, CALIBRATION_FILE} - {file}:
        if (folder / other).exists():
            raise InputError(f"{folder} holds a {other}, whose report would be overwritten. Choose another folder.")


def save(result: Saveable, folder: Path, page: str) -> None:
    checks = [asdict(check) for check in result.checks]
    summary: dict[str, Any] = {"format": FORMAT, "verdict": result.verdict, "checks": checks}
    record = summary | {"title": result.title, "provenance": result.provenance}
    if isinstance(result, CheckedResult):
        file, tree = FIT_FILE, _fit_tree(result)
        record |= {"description": result.description, "answers": result.answers}
        summary["parameters"] = {} if result.verdict == "fail" else result.summary().to_dict("index")
        if "exact_mean" in result.parameters:
            exact = result.parameters[["exact_mean", "exact_sd"]].dropna()
            summary["exact"] = exact.set_axis(["mean", "sd"], axis=1).to_dict("index")
        summary |= result.answers
    else:
        file, tree = CALIBRATION_FILE, _calibration_tree(result)
        summary |= {"replicates": len(result.ranks), "coverage": result.coverage().to_dict("index")}
    require_room(folder, file)
    tree.attrs = {"verdict": result.verdict, "retrodict": json.dumps(record)}
    summary_text = json.dumps(summary | {"provenance": result.provenance}, indent=2, allow_nan=False)
    netcdf = bytes(tree.to_netcdf(engine="h5netcdf"))
    write_files(folder, {file: netcdf, SUMMARY_FILE: f"{summary_text}\n".encode(), REPORT_FILE: page.encode()})


def read(path: Path) -> Saveable:
    """`path` is a result's folder, or its netCDF file."""
    file = next((f for f in (path, path / FIT_FILE, path / CALIBRATION_FILE) if f.is_file()), None)
    if file is None:
        raise InputError(f"There is no saved result in {path}: it has no {FIT_FILE} or {CALIBRATION_FILE}.")
    try:
        tree = xr.load_datatree(file, engine="h5netcdf")
        record = json.loads(tree.attrs["retrodict"])
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{file} is damaged, or was not saved by retrodict ({error}).") from None
    if record["format"] > FORMAT:
        raise InputError(f"{file} has format {record['format']}, from a newer retrodict. Upgrade to open it.")
    checks = [Check(**check) for check in record["checks"]]
    if "rank" in tree.data_vars:
        saved = tree.to_dataset()
        ranks = pd.DataFrame(saved["rank"].values, columns=saved["quantity"].values.tolist())
        failures = saved["failure"].values.tolist()
        return CheckedCalibration(record["title"], checks, ranks, failures, record["provenance"])
    groups = {name: node.to_dataset() for name, node in tree.children.items()}
    parameters = groups.pop("parameters").to_dataframe().rename_axis(None)
    tables = [groups.pop(f"table_{i}") for i in range(sum(name.startswith("table_") for name in groups))]
    idata = xr.DataTree.from_dict(groups)
    return CheckedResult(
        record["title"],
        record["description"],
        checks,
        idata,
        parameters,
        tables,
        record["provenance"],
        record["answers"],
    )


def _fit_tree(result: CheckedResult) -> xr.DataTree:
    groups = {name: node.to_dataset() for name, node in result.idata.children.items()}
    parameters = result.parameters
    groups["parameters"] = xr.Dataset(
        {str(name): ("label", column.tolist()) for name, column in parameters.items()},
        {"label": list(parameters.index)},
    )
    return xr.DataTree.from_dict(groups | {f"table_{i}": table for i, table in enumerate(result.tables)})


def _calibration_tree(calibration: CheckedCalibration) -> xr.DataTree:
    columns = {
        "rank": (("replicate", "quantity"), calibration.ranks.to_numpy()),
        "failure": ("replicate", list(calibration.failures)),
    }
    return xr.DataTree(xr.Dataset(columns, {"quantity": list(calibration.ranks.columns)}))
