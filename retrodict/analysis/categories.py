"""Categories: their levels, how labels are matched to them, and their contrasts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from formulaic.transforms import ContrastsRegistry
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

from retrodict.models.inputs import Array

_MOST_LISTED = 20


@dataclass(frozen=True)
class Categories:
    """`labels` has one for each row. Its own categories are the levels, unless `C` was given others."""

    labels: pd.Categorical
    contrasts: Contrasts = field(default_factory=TreatmentContrasts)
    spans_intercept: bool = True
    given_levels: list[Any] | None = None

    @property
    def levels(self) -> list[str]:
        return list(self.labels.categories)

    def coding(self, name: str, is_reduced: bool) -> dict[str, Array]:
        """Each column's value at each level, by the column's name. Reduced coding leaves room for an intercept."""
        contrasts = self.contrasts
        if isinstance(contrasts, TreatmentContrasts) and isinstance(contrasts.base, str | int | float):
            contrasts = replace(contrasts, base=level_named(contrasts.base, self.levels))
        matrix = contrasts.get_coding_matrix(self.levels, reduced_rank=is_reduced)
        template = contrasts.get_factor_format(self.levels, reduced_rank=is_reduced)
        return {template.format(name=name, field=key): column.to_numpy(float) for key, column in matrix.items()}


def contrasts_from(function: str, settings: dict[str, Any]) -> Contrasts:
    if not isinstance(settings.get("base", ""), str | int | float):
        raise ValueError("the baseline must be one label")
    return getattr(ContrastsRegistry, function.removeprefix("contr."))(**settings)


def contrasts_from_rows(rows: Any) -> Contrasts:
    if np.ndim(rows) != 2 or not np.size(rows):
        raise ValueError("contrasts are such as contr.sum, or a matrix with a row for each level")
    return CustomContrasts(np.array(rows, dtype=float))


def sorted_levels(labels: Sequence[str]) -> list[str]:
    """Numbers by size, then words by alphabet. The first is the baseline."""
    ordered = sorted(labels, key=lambda label: (label.casefold(), label))
    return [ordered[index] for index in np.argsort(pd.to_numeric(ordered, errors="coerce"), kind="stable")]


def labels_from_numbers(values: Array, is_logical: bool) -> pd.Categorical:
    codes, distinct = pd.factorize(np.where(np.isfinite(values), values, np.nan), sort=True)
    names = [str(bool(value)) if is_logical else _label(float(value)) for value in distinct]
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"))


def find_level(label: str | float, levels: list[str], by_value: bool = False) -> str | None:
    """The level that a label or a number stands for. With `by_value`, the label 1.10 stands for the level 1.1."""
    if isinstance(label, str):
        if label in levels:
            return label
        matches = [level for level in levels if _spelling(level) == _spelling(label)]
        if matches or not by_value:
            return matches[0] if len(matches) == 1 else None
    value = _value(label)
    matches = [level for level in levels if _value(level) == value]
    return matches[0] if len(matches) == 1 else None


def level_named(label: str | float, levels: list[str]) -> str:
    if (level := find_level(label, levels)) is None:
        raise ValueError(f"{label!r} is not one of the categories, which are {listed(levels)}")
    return level


def with_levels(labels: pd.Categorical, levels: list[str], by_value: bool) -> pd.Categorical:
    """The same labels, as codes of `levels`. One that is not among them comes out as missing."""
    position = {level: index for index, level in enumerate(levels)}
    codes = np.full(len(labels.categories) + 1, -1, dtype=np.int32)
    for index in np.unique(labels.codes[labels.codes >= 0]):
        label = labels.categories[index]
        level = label if label in position else find_level(label, levels, by_value)
        if level is not None:
            codes[index] = position[level]
    return pd.Categorical.from_codes(codes[labels.codes], pd.Index(levels, dtype="str"))


def listed(levels: list[str]) -> str:
    more = f" and {len(levels) - _MOST_LISTED:,} more" if len(levels) > _MOST_LISTED else ""
    return ", ".join(levels[:_MOST_LISTED]) + more


def _label(value: float) -> str:
    return str(int(value)) if value.is_integer() else str(value)


def _spelling(label: str) -> str:
    """2 and 2.0 are one label, and so are the two ways to encode an accent."""
    return re.sub(r"^(-?[0-9]+)\.0+$", r"\1", normalize("NFC", label))


def _value(label: str | float) -> float:
    try:
        return float({"True": 1, "False": 0}.get(str(label), label))
    except ValueError:
        return np.nan
