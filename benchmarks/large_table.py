"""`retrodict regress` on a million rows, beside reading the file and calling `numpy.linalg.lstsq`.

Each side is a whole process: imports, checks and the report count. Needs 2 GB of temporary disk space.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

ROWS, PREDICTORS = 1_000_000, 50
TABLE_MB = ROWS * (PREDICTORS + 1) * 8 / 1e6

WRITE = f"""
import sys, numpy as np, pyarrow, pyarrow.csv, pyarrow.parquet
rng = np.random.default_rng(0)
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


def measured(*arguments):
    """Seconds, and peak resident megabytes as Linux counts them."""
    started = perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def regress(file):
    return measured("-m", "retrodict", "regress", file, "--target", "y", "--seed", 1, "--out", file.parent / "fit")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measured("-c", WRITE, name)
        regress(Path(name) / "small.csv")  # leaves the compiled code on disk
        print(f"\n| {ROWS:,} x {PREDICTORS} | retrodict, s | read and lstsq, s | ratio | peak MB | peak / table |")
        print("| --- | --: | --: | --: | --: | --: |")
        for file in (Path(name) / "large.parquet", Path(name) / "large.csv"):
            ours, peak = min(regress(file) for _ in range(2))
            theirs, _ = min(measured("-c", RIVAL, file) for _ in range(2))
            times = f"{ours:.1f} | {theirs:.1f} | {ours / theirs:.1f}"
            print(f"| {file.suffix[1:]} | {times} | {peak:,.0f} | {peak / TABLE_MB:.1f} |")
