"""`retrodict regress` on a million rows, beside reading the file and calling `numpy.linalg.lstsq`.

Each side is a whole process: imports, checks and the report count. Needs 2 GB of temporary disk space.
"""

import sys
import tempfile
from pathlib import Path

from harness import COMMAND, show, timed_process

ROWS, PREDICTORS = 1_000_000, 50
TABLE_MB = ROWS * (PREDICTORS + 1) * 8 / 2**20

WRITE = f"""
import sys, numpy as np, pyarrow, pyarrow.csv, pyarrow.parquet
rng = np.random.default_rng()
X = rng.normal(size=({PREDICTORS}, {ROWS})).cumsum(axis=0)
table = pyarrow.table({{f"x{{i}}": x for i, x in enumerate(X)}} | {{"y": rng.normal(rng.normal(size=len(X)) @ X, 3)}})
pyarrow.parquet.write_table(table, sys.argv[1] + "/large.parquet")
pyarrow.csv.write_csv(table, sys.argv[1] + "/large.csv")
pyarrow.csv.write_csv(table.slice(0, 6000), sys.argv[1] + "/small.csv")
"""
RIVAL = """
import sys, numpy as np, pandas as pd
table = pd.read_parquet(sys.argv[1]) if sys.argv[1].endswith("parquet") else pd.read_csv(sys.argv[1], engine="pyarrow")
y = table.pop("y")
np.linalg.lstsq(np.column_stack([np.ones(len(y)), table]), y)
"""


def best_of_two(*arguments):
    return min((timed_process(*arguments) for _ in range(2)), key=lambda cost: cost.seconds)


def run():
    with tempfile.TemporaryDirectory() as name:
        options = ["--target", "y", "--out", Path(name) / "fit"]
        timed_process(sys.executable, "-c", WRITE, name)
        timed_process(COMMAND, "regress", Path(name) / "small.csv", *options)  # leaves the compiled code on disk
        for file in (Path(name) / "large.parquet", Path(name) / "large.csv"):
            ours, theirs = (
                best_of_two(COMMAND, "regress", file, *options),
                best_of_two(sys.executable, "-c", RIVAL, file),
            )
            note = f"the peak is {ours.megabytes / TABLE_MB:.1f} times the table"
            show(
                f"Shell: `regress`, {ROWS:,} x {PREDICTORS}, {file.suffix[1:]}",
                ours,
                {"read, and `lstsq`": theirs},
                note=note,
            )
