"""A result as plain text."""

from textwrap import fill

import pandas as pd

from retrodict.reports.pages import Shown, main_panels
from retrodict.reports.panels import Panel
from retrodict.validation.check import reasons

_MOST_ROWS = 60


def as_text(result: Shown) -> str:
    lines = [f"{result.title}: {result.verdict}"]
    if description := getattr(result, "description", ""):
        lines.append(fill(description, 100))
    lines += [fill(f"- {c.name}: {c.message}", 100, subsequent_indent="  ") for c in reasons(result.checks)]
    panels = main_panels(result)
    for panel in panels:
        lines += ["", fill(f"{panel.title}. {panel.note}", 100)] if panel.note else []
        lines.append(_aligned(panel))
    return "\n".join(lines if panels else [*lines, "No estimates are given."])


def _aligned(panel: Panel) -> str:
    table = pd.DataFrame([row[1:] for row in panel.rows], [row[0] for row in panel.rows], list(panel.header[1:]))
    return table.to_string(max_rows=_MOST_ROWS, min_rows=20)
