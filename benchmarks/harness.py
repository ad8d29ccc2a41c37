"""Time a call or a whole process, with its peak memory (on Linux), and print rows of the table."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import arviz_stats

HEADER = (
    "| job | retrodict | peak MB | fastest rival | its figure | its MB | times better | other rivals |\n"
    "| --- | --: | --: | --- | --: | --: | --: | --- |"
)
COMMAND = Path(sys.executable).with_name("retrodict")


@dataclass(frozen=True)
class Cost:
    """With `work`, such as effective draws, the figure of merit is that much a second."""

    seconds: float
    megabytes: float
    work: float | None = None

    @property
    def rate(self):
        return (self.work or 1) / self.seconds

    def did(self, work):
        return Cost(self.seconds, self.megabytes, work)

    def text(self, unit):
        time = f"{self.seconds:,.3g} s" if self.seconds >= 0.1 else f"{1000 * self.seconds:.3g} ms"
        return f"{self.rate:,.{0 if self.rate > 100 else 2}f} {unit}/s in {time}" if self.work else time


def timed(function, *arguments, **options):
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    started = perf_counter()
    result = function(*arguments, **options)
    seconds = perf_counter() - started
    return result, Cost(seconds, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024)


def timed_process(*arguments, environment=None):
    started = perf_counter()
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | (environment or {})}
    process = subprocess.Popen(list(map(str, arguments)), **options)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return Cost(perf_counter() - started, usage.ru_maxrss / 1024)


def middle(costs):
    rate = median(cost.rate for cost in costs)
    return min(costs, key=lambda cost: abs(cost.rate - rate))


def smallest_ess(posterior):
    return min(float(size.min()) for size in arviz_stats.ess(posterior).values())


def show(job, ours, rivals=None, unit="", note=""):
    """`rivals` are costs by name."""
    ranked = sorted((rivals or {}).items(), key=lambda rival: -rival[1].rate)
    cells = [job, ours.text(unit), f"{ours.megabytes:,.0f}"]
    for name, best in ranked[:1]:
        cells += [name, best.text(unit), f"{best.megabytes:,.0f}", f"**{ours.rate / best.rate:,.1f}**"]
    others = [f"{name} {ours.rate / cost.rate:,.1f}" for name, cost in ranked[1:]]
    print(
        "|", " | ".join([*cells, *[""] * (7 - len(cells)), "; ".join(filter(None, [*others, note]))]), "|", flush=True
    )
