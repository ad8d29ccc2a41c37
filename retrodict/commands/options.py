"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer


def described(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


Out = Annotated[Path, described("DIR", "The folder to write.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The same seed gives the same draws.")]
Method = Annotated[
    str, described("NAME", "nuts, hmc, metropolis; or laplace, importance, advi, advi-diagonal, ensemble, exact.")
]
CertificateFolder = Annotated[Path | None, described("DIR", "What `certify` wrote, for a fast method.")]
Draws = Annotated[int, described("N", "Draws for each of the four chains.")]
Cores = Annotated[int | None, described("N", "Cores to use.  [default: all]")]
Scheduler = Annotated[str | None, described("ADDRESS", "Run on this Dask cluster, in place of local cores.")]
RemedySeconds = Annotated[float, described("S", "Start no remedy after this long; 0 tries none.")]

TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, TSV, Excel or Parquet file.")]
Columns = Annotated[list[str] | None, described("ROLE=NAME,...", "Your names for columns, such as time=time_s.")]
Decimal = Annotated[str | None, described("MARK", "'.' or ',', where numbers such as 1,234 leave it open.")]
Encoding = Annotated[str, described("NAME", "Of a text file, such as cp1252.")]
Missing = Annotated[
    list[str] | None,
    described("[COLUMN=]CODE", "Stands for no value, such as -999; 'none' says all are real. Repeatable."),
]
AllRows = Annotated[bool, typer.Option("--all-rows", help="Rows that look like totals or means are observations.")]
Sheet = Annotated[str | None, described("NAME", "The sheet to read, in a workbook that has several.")]
Bounds = Annotated[list[str] | None, described("AXIS=LOW:HIGH,...", "Where sources may be, such as z=-5000:0.")]
