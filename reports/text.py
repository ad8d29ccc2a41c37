"""A result as plain text."""

from textwrap import fill

import pandas as pd

from retrodict.reports.pages import coverage_panel, estimates_panel
from retrodict.reports.panels import Panel, interval_text
from retrodict.validation.calibration import CheckedCalibration
from retrodict.validation.check import reasons
from retrodict.validation.result import CheckedResult

_MOST_ROWS = 60


def as_text(result: CheckedResult | CheckedCalibration) -> str:
    lines = [f"{result.title}: {result.verdict}"]
    if isinstance(result, CheckedResult) and result.description:
        lines.append(fill(result.description, 100))
    lines += [fill(f"- {c.name}: {c.message}", 100, subsequent_indent="  ") for c in reasons(result.checks)]
    panel = estimates_panel(result) if isinstance(result, CheckedResult) else coverage_panel(result)
    if panel is None:
        return "\n".join([*lines, "No estimates are given."])
    lines.append(_aligned(panel))
    for extra in result.tables if isinstance(result, CheckedResult) else ():
        if extra.attrs.get("is_headline"):
            panel = interval_text(extra)
            lines += ["", fill(f"{panel.title}. {panel.note}", 100), _aligned(panel)]
    return "\n".join(lines)


def _aligned(panel: Panel) -> str:
    table = pd.DataFrame([row[1:] for row in panel.rows], [row[0] for row in panel.rows], list(panel.header[1:]))
    return table.to_string(max_rows=_MOST_ROWS)
