"""Find rows of totals, means and the like, which would pass for observations.

A word alone is no proof, since "Average" may be a rating and "Total" a firm. Arithmetic alone must be unlikely by
chance.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from retrodict.models.errors import InputError
from retrodict.models.inputs import Array
from retrodict.tabular import numbers
from retrodict.tabular.layout import SAMPLE_ROWS, is_value
from retrodict.tabular.raw import RawColumn

_TOTALS = (
    "(?:sub|grand)?-?total(?:s|e|es|t)?|totaal|sum|summe|summa|somme|suma|soma|gesamt|insgesamt|gesamtergebnis|"
    "zwischensumme|razem|итого|всего|合计|总计|合計|小計"
)
_MEANS = "means?|average|avg|overall|all|mittelwert|durchschnitt|moyenne|media|média|promedio|gemiddelde|среднее|平均"
_OTHERS = r"s\.?d|std|st\.? ?dev|(?:standard|std\.?) (?:deviation|dev|error)|sem?|var(?:iance)?|median|min(?:imum)?|max(?:imum)?|n|count"  # noqa: E501
_EDGE = r"[\s_:.(),=-]"
_SUMMARY_WORD = rf"(?:^|{_EDGE})(?:{_TOTALS}|{_MEANS})(?:$|{_EDGE})|^(?:{_OTHERS})[.:]?$"
_OTHER_STATISTICS: list[Callable[[Array], float]] = [
    np.median,
    np.min,
    np.max,
    len,
    np.std,
    lambda values: np.std(values, ddof=1),
    lambda values: np.var(values, ddof=1),
    lambda values: np.std(values, ddof=1) / np.sqrt(len(values)),
]
# Subtotals show themselves early, so only so many rows are searched for them.
_SEARCHED_ROWS, _LAST_ROWS, _MOST_NAMED = 10_000, 8, 10
_MOST_CHANCE = 1e-4


def refuse_summary_rows(source: str, columns: Sequence[RawColumn]) -> None:
    with np.errstate(all="ignore"):
        sheet = _Sheet(columns)
        found = sheet.labelled_summaries() | sheet.unlabelled_summaries() if sheet.values else set()
    if not found:
        return
    for step in (1, -1):
        for row in sorted(found):
            while (row := row + step) in sheet.labelled and row not in found:
                found.add(row)
    named = [f"{row + 1}{sheet.caption(row)}" for row in sorted(found)[:_MOST_NAMED]]
    raise InputError(
        f"{source} holds means, sums of the rows beside them, or the like, in data row {', '.join(named)}"
        f"{', ...' if len(found) > _MOST_NAMED else ''}. They are no observations. Remove them."
    )


class _Sheet:
    """`values` are the columns of numbers, and `texts` those that may hold a label."""

    def __init__(self, columns: Sequence[RawColumn]) -> None:
        self.rows = len(columns[0].cells)
        self.values: list[Array] = []
        self.texts: list[pd.Series] = []
        for column in columns:
            cells = column.cells
            if cells.dtype.kind in "fiu":
                self.values.append(cells.to_numpy(dtype=float, na_value=np.nan))
            elif cells.dtype.kind in "OU":
                self._add_text(cells.astype("str").fillna(""), "." if cells.dtype == object else column.mark)

    def _add_text(self, text: pd.Series, mark: str | None) -> None:
        head = [cell for cell in text.iloc[:SAMPLE_ROWS] if cell]
        if 2 * sum(numbers.is_number(numbers.split_amount(cell)[0]) for cell in head) > len(head):
            cells = numbers.normalised(text)
            if not all(map(numbers.is_number, head)):
                cells = numbers.split_amounts(cells)[0]
            # Sums hold under either reading of 1,250, if small numbers do not stand beside it.
            readings = [numbers.parse(cells, mark)] if mark else [_as_whole(cells)]
            self.values += [reading.to_numpy() for reading in readings]
            if readings[0].count() == cells.count():
                return
        self.texts.append(text)

    @cached_property
    def labelled(self) -> dict[int, tuple[str, int]]:
        """The rows that have a word such as "Total", with that cell and its column."""
        found = {}
        for index, text in enumerate(self.texts):
            cells = text[text.str.lower().str.contains(_SUMMARY_WORD)]
            if len(cells) <= self.rows / 2:
                found |= {int(row): (cell, index) for row, cell in zip(cells.index, cells, strict=True)}
        return found

    @cached_property
    def _has_number(self) -> np.ndarray:
        found = np.zeros(self.rows, dtype=bool)
        for values in self.values:
            if not found.all():
                found |= np.isfinite(values)
        return found

    @cached_property
    def _ordinary(self) -> np.ndarray:
        is_ordinary = self._has_number.copy()
        is_ordinary[list(self.labelled)] = False
        return np.flatnonzero(is_ordinary)

    def caption(self, row: int) -> str:
        cells = [self.labelled[row][0]] if row in self.labelled else [text[row] for text in self.texts]
        return next((f" (marked {cell!r})" for cell in cells if cell and not is_value(cell)), "")

    def labelled_summaries(self) -> set[int]:
        """A label marks summaries if most of its rows prove to be, since a category's rows do so only by chance."""
        by_label: dict[tuple[str, int], list[int]] = {}
        for row in sorted(self.labelled):
            if self._has_number[row] and len(self._ordinary) > 1:
                by_label.setdefault(self.labelled[row], []).append(row)
        found: set[int] = set()
        for (cell, column), rows in list(by_label.items())[-100:]:
            tried = rows[:_MOST_NAMED]
            if 2 * sum(self._is_summary(row, cell.lower(), column, len(rows)) for row in tried) > len(tried):
                found.update(rows)
        return found

    def _is_summary(self, row: int, word: str, column: int, uses: int) -> bool:
        is_total, is_mean = (
            bool(re.search(rf"(?:^|{_EDGE})(?:{kind})(?:$|{_EDGE})", word)) for kind in (_TOTALS, _MEANS)
        )
        is_last, has_gaps = row > self._ordinary[-1], self._has_gaps(row)
        filled = [values for values in self.values if np.isfinite(values[row])]
        for block in self._blocks(row):
            pairs = [(values[row], part) for values in filled if len(part := _finite(values[block])) > 1]
            if (is_total or is_mean) and any(_sum_chance(*pair) < (1 if is_total else 0.01) for pair in pairs):
                return True
            statistics = [np.mean] if is_total or is_mean else _OTHER_STATISTICS
            agreeing = sum(any(_rounds_to(f(part), value, part) for f in statistics) for value, part in pairs)
            is_placed = is_last or has_gaps or ((is_total or is_mean) and len(filled) > 1)
            if is_placed and agreeing > (len(filled) / 2 if is_total or is_mean else len(filled) - 1):
                return True
        # Rows may have been deleted since the figures were worked out.
        is_bare = bool(re.fullmatch(rf"(?:grand |sub ?)?(?:{_TOTALS}|means?):?", word))
        if len(self._ordinary) < 3 or not (is_last or is_total):
            return False
        if has_gaps:
            return is_total or is_mean
        if uses > 1 or not is_last:
            return False
        is_outsized = all(values[row] > 2 * np.fmax.reduce(np.abs(values[self._ordinary])) for values in filled)
        others = self.texts[column].iloc[self._ordinary[:SAMPLE_ROWS]]
        is_odd = 2 * others.nunique() <= len(others) or all(map(is_value, others))
        return (is_total and is_outsized) or (is_bare and (is_odd or not is_total))

    def _blocks(self, row: int) -> list[np.ndarray]:
        """The rows that it could summarise: the run above it, the run below it, and all."""
        ordinary, marks = self._ordinary, np.array(sorted(self.labelled))
        place = int(np.searchsorted(ordinary, row))
        runs = np.searchsorted(marks, ordinary)
        sides = [ordinary[runs == runs[index]] for index in (place - 1, place) if 0 <= index < len(ordinary)]
        return [*sides, ordinary]

    @cached_property
    def _usually_filled(self) -> list[np.ndarray]:
        """For each column that hardly ever lacks a cell, where it does."""
        blanks = [(text.iloc[:] == "").to_numpy() for text in self.texts] + [np.isnan(values) for values in self.values]
        return [blank for blank in blanks if blank[self._ordinary].sum() <= max(1, len(self._ordinary) / 50)]

    def _has_gaps(self, row: int) -> bool:
        """It is blank where no ordinary row is."""
        return any(
            blank[row] and blank[self._ordinary].sum() == (row not in self.labelled) for blank in self._usually_filled
        )

    def unlabelled_summaries(self) -> set[int]:
        """Sums of the rows since the last such sum, sums or means at the end, and sums at the top."""
        rows, found, start = np.flatnonzero(self._has_number), set[int](), 0
        while len(found) < _MOST_NAMED:
            part = rows[start:_SEARCHED_ROWS]
            places = (place for place in self._near_sums(part) if self._sums_up(part[place], part[:place], len(part)))
            if (place := next(places, None)) is None:
                break
            found.add(int(part[place]))
            start += place + 1
        rest = rows[~np.isin(rows, list(found))] if found else rows
        for place in range(max(3, len(rest) - _LAST_ROWS), len(rest)):
            if self._sums_up(rest[place], rest[:place], len(rest) - place, is_last=True):
                return found | {int(rest[place])}
        if len(rest) > 3 and self._sums_up(rest[0], rest[1:], 1):
            found.add(int(rest[0]))
        return found

    def _near_sums(self, rows: np.ndarray) -> list[int]:
        """The places worth a closer look."""
        votes = np.zeros(len(rows), dtype=int)
        for values in self.values:
            part = np.nan_to_num(values[rows], posinf=0, neginf=0)
            votes += np.abs(np.cumsum(part) - 2 * part) < 2e-3 * np.abs(part)
        return (np.flatnonzero(votes[2:])[:30] + 2).tolist()

    def _sums_up(self, row: int, block: np.ndarray, tries: int, is_last: bool = False) -> bool:
        is_range = block[-1] - block[0] == len(block) - 1
        chances, means, misses = [], 0, 0
        for values in self.values:
            if not np.isfinite(value := values[row]):
                continue
            part = _finite(values[block[0] : block[-1] + 1] if is_range else values[block])
            chance = _sum_chance(value, part)
            if chance < 1:
                chance *= (np.count_nonzero(np.abs(values) >= abs(value) / 2)) / (len(part) + 1)
            elif is_last and (chance := _mean_chance(value, part)) < 1:
                means += 1
            chances.append(min(chance, 1))
            misses += chance >= 1 and not (len(part) and np.ptp(part[:SAMPLE_ROWS]) == 0)
            if misses > 2 and misses == len(chances) and self.rows > _SEARCHED_ROWS:
                return False
        if misses == len(chances):
            return False
        has_gaps = self._has_gaps(row)
        # One figure in the middle of its column could be an observation.
        if means == len(chances) - misses and (misses or (means < 2 and not has_gaps)):
            return False
        return bool(np.prod(chances) * 10.0 ** min(misses, 3) * tries * (0.01 if has_gaps else 1) < _MOST_CHANCE)


def _as_whole(cells: pd.Series) -> pd.Series:
    """Where a mark could part thousands or decimals, sums come out alike if it is dropped."""
    return numbers.parse(cells.str.replace("[.,]", "", regex=True), ".")


def _finite(values: Array) -> Array:
    return values if np.isfinite(values.sum()) else values[np.isfinite(values)]


def _decimals(values: Array) -> int:
    """How many the numbers were written with, up to 12."""
    head = values[:SAMPLE_ROWS]
    return next((count for count in range(12) if np.allclose(head, head.round(count), rtol=1e-13, atol=0)), 12)


def _grain(values: Array) -> float:
    """The largest step that the values are all multiples of. Round numbers agree by chance."""
    head = values[-SAMPLE_ROWS:]
    scale = 10.0 ** _decimals(head)
    if np.abs(head).max() * scale > 1e15:
        return float(np.abs(head).max() * 1e-15)
    return float(np.gcd.reduce(np.round(head * scale).astype(np.int64)) / scale)


def _rounding(value: float, part: Array) -> float:
    """Half of the last digit of a figure that was worked out from `part`."""
    return 0.5001 * 10.0 ** -max(_decimals(np.array([value])), min(_decimals(part), 1)) + 1e-9 * abs(value)


def _rounds_to(exact: float, value: float, part: Array) -> bool:
    return bool(abs(exact - value) <= min(_rounding(value, part), abs(value) / 20 + np.ptp(part) / 100))


def _sum_chance(value: float, part: Array) -> float:
    """Roughly, the chance that a figure comes this close to the sum by accident. It is 1 if it is not the sum."""
    gap = abs(part.sum() - value)
    if not gap < abs(value) / 50 or np.count_nonzero(part) < 2 or (len(part) > 2 and value == 2 * part[-1]):
        return 1.0  # in a series of doublings, each is the sum of those before it
    # The terms may have been rounded after they were added.
    decimals = _decimals(part)
    slack = _rounding(value, part) + (np.sqrt(len(part)) * 10.0**-decimals if decimals else 0)
    if gap > slack:
        return 1.0
    # A figure may be close to the sum only because it is close to the largest term.
    lead = min(abs(value), abs(value - part[np.abs(part).argmax()]))
    return float(np.fmin(0.99, max(2 * gap, _grain(np.append(part, value))) / np.float64(lead)))


def _mean_chance(value: float, part: Array) -> float:
    if len(part) < 5 or abs(part.mean() - value) > 0.51 + 1e-9 * abs(value) or not _rounds_to(part.mean(), value, part):
        return 1.0
    # The centre point of a design, or of a ring of sensors, is at the mean on purpose.
    is_round = _decimals(np.array([value])) < min(_decimals(part), 2) - 1 or value == 0
    if is_round or np.isclose(value, (part.min() + part.max()) / 2, rtol=1e-9, atol=0):
        return 1.0
    return float(max(2 * _rounding(value, part), _grain(np.append(part, value))) / (2 * part.std()))
