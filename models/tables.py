"""The kinds of table that a problem can add to its result. Reports draw one panel for each kind.

A table is an xarray Dataset, so that it is saved with the draws. Its attributes name its kind.
An interval table with the attribute `is_headline` is printed on the terminal too.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from retrodict.models.inputs import Array
from retrodict.models.marginal import Marginal

type Table = xr.Dataset
type Interval = tuple[ArrayLike, ArrayLike, ArrayLike]

_CURVES_SHOWN = 200


def interval_of(draws: Array) -> Interval:
    """Mean and 95% ends over the first axis."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return draws.mean(axis=0), lower, upper


def marginal_intervals(marginals: Sequence[Marginal]) -> Interval:
    lower, upper = np.transpose([marginal.quantile([0.025, 0.975]) for marginal in marginals])
    return [marginal.mean for marginal in marginals], lower, upper


def interval_table(
    title: str, note: str, rows: Sequence[str], methods: Mapping[str, Interval], one_axis: bool = False
) -> Table:
    """The same quantities by several methods, each giving (estimate, lower, upper) for every row.

    With `one_axis` the rows are drawn on a common scale, unless that would shrink some of them to a dot.
    """
    values = np.array(list(methods.values()), dtype=float)
    columns = {name: (("route", "row"), values[:, i]) for i, name in enumerate(["estimate", "lower", "upper"])}
    coords = {"route": list(methods), "row": list(rows)}
    attrs = {"kind": "intervals", "title": title, "note": note, "one_axis": int(one_axis)}
    return xr.Dataset(columns, coords, attrs)


def curve_table(
    title: str,
    note: str,
    *,
    axis_labels: tuple[str, str],
    x: Array,
    curves: Array,
    observed: tuple[Array, Array, Array | None],
    truth: Array | None = None,
) -> Table:
    """Posterior `curves` (draws, len(x)) with their 95% band, and the observations as (x, y, sd)."""
    mean, lower, upper = interval_of(curves)
    columns = {
        "curves": (("sample", "x"), evenly_spaced(curves, _CURVES_SHOWN)),
        "mean": ("x", mean),
        "lower": ("x", lower),
        "upper": ("x", upper),
        "truth": ("x", truth),
        "observed_x": ("point", observed[0]),
        "observed_y": ("point", observed[1]),
        "observed_sd": ("point", observed[2]),
    }
    attrs = {
        "kind": "curves",
        "title": title,
        "note": note,
        "x_label": axis_labels[0],
        "y_label": axis_labels[1],
    }
    return xr.Dataset({name: column for name, column in columns.items() if column[1] is not None}, {"x": x}, attrs)


def value_table(
    title: str, note: str, rows: Sequence[str], columns: Mapping[str, ArrayLike], style: str = ".4g"
) -> Table:
    """Plain figures, shown with the format specification `style`."""
    values = np.array(list(columns.values()), dtype=float).T
    coords = {"row": list(rows), "column": list(columns)}
    attrs = {"kind": "values", "title": title, "note": note, "style": style}
    return xr.Dataset({"value": (("row", "column"), values)}, coords, attrs)


def point_table(title: str, note: str, axis_labels: tuple[str, str], x: Array, y: Array, slope: float) -> Table:
    """Points, with the line through the origin on which they would ideally lie."""
    attrs = {"kind": "points", "title": title, "note": note, "x_label": axis_labels[0], "y_label": axis_labels[1]}
    return xr.Dataset({"x": ("point", x), "y": ("point", y)}, attrs=attrs | {"slope": slope})


def line_table(
    title: str, note: str, axis_labels: tuple[str, str], x: Sequence[int], lines: Mapping[str, ArrayLike]
) -> Table:
    """Several positive quantities against a count, on log axes."""
    attrs = {"kind": "lines", "title": title, "note": note, "x_label": axis_labels[0], "y_label": axis_labels[1]}
    values = np.array(list(lines.values()), dtype=float)
    return xr.Dataset({"y": (("line", "x"), values)}, {"line": list(lines), "x": list(x)}, attrs)


def trace_table(
    title: str, note: str, rows: Sequence[str], chain: Array, burn_in: int, truth: ArrayLike | None = None
) -> Table:
    """One whole chain (steps, len(rows)), burn-in included."""
    steps = evenly_spaced(np.arange(len(chain)), 6000)
    attrs = {"kind": "traces", "title": title, "note": note, "burn_in": burn_in}
    table = xr.Dataset({"value": (("step", "row"), chain[steps])}, {"step": steps, "row": list(rows)}, attrs)
    return table if truth is None else table.assign(truth=("row", np.asarray(truth)))


def evenly_spaced[T: np.ndarray](rows: T, at_most: int) -> T:
    """At most `at_most` rows, spread over all of them."""
    if len(rows) <= at_most:
        return rows
    return rows[np.linspace(0, len(rows) - 1, at_most).astype(int)]
