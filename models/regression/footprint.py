"""The memory that a regression needs, apart from its draws."""

from retrodict.models.memory import require_memory

_CURE = "Use fewer rows, fewer categories or fewer interactions."


def require_memory_to_fit(rows: int, predictors: int) -> None:
    require_memory(8.0 * rows * (predictors + 20), f"A regression of {rows:,} rows on {predictors:,} predictors", _CURE)


def require_memory_to_predict(rows: int, predictors: int) -> None:
    require_memory(8.0 * rows * (predictors + 30), f"Predicting {rows:,} rows", "Predict them in parts.")
