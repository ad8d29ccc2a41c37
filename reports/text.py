"""A result as plain text."""

from textwrap import fill

import pandas as pd

from retrodict.reports.pages import coverage_panel, estimates_panel
from retrodict.validation.calibration import CheckedCalibration
from retrodict.validation.check import reasons
from retrodict.validation.result import CheckedResult

_MOST_ROWS = 60


def as_text(result: CheckedResult | CheckedCalibration) -> str:
    lines = [f"{result.title}: {result.verdict}"]
    lines += [fill(f"- {c.name}: {c.message}", 100, subsequent_indent="  ") for c in reasons(result.checks)]
    panel = estimates_panel(result) if isinstance(result, CheckedResult) else coverage_panel(result)
    if panel is None:
        return "\n".join([*lines, "No estimates are given."])
    table = pd.DataFrame([row[1:] for row in panel.rows], [row[0] for row in panel.rows], list(panel.header[1:]))
    return "\n".join([*lines, table.to_string(max_rows=_MOST_ROWS)])
