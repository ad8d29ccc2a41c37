"""Write numbers with as many digits as their uncertainty supports."""

import math

import pandas as pd

_WIDTH_DIGITS = 3


def to_width(value: float, width: float) -> str:
    """`value`, down to the third significant digit of `width`, the length of its interval."""
    if not math.isfinite(value):
        return ""
    if not 0 < width < math.inf:
        return f"{value:.6g}"
    last_place = math.floor(math.log10(width)) - _WIDTH_DIGITS + 1
    size = max(abs(value), width)
    if 1e-4 <= size < 1e9 and last_place < 4:
        return f"{round(value, -last_place):z.{max(0, -last_place)}f}"
    exponent = math.floor(math.log10(size))
    return f"{value / 10.0**exponent:z.{exponent - last_place}f}e{exponent}"


def plain(value: float | None, style: str = ".4g") -> str:
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else format(value, style)


def summary_text(summary: pd.DataFrame) -> pd.DataFrame:
    """Every column of a summary as text, each row to the width of its own interval."""
    rows = [[to_width(value, row["upper"] - row["lower"]) for value in row] for _, row in summary.iterrows()]
    return pd.DataFrame(rows, index=summary.index, columns=summary.columns)
