"""Midpoint quadrature on a box that keeps only the cells that can hold mass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from retrodict.models.inputs import Array
from retrodict.models.marginal import Marginal
from retrodict.models.problem import NoExactPosteriorError

_MAX_CELLS = 1_500_000
_MAX_HALVINGS = 45
# Cells are dropped when their chi-square must exceed the best one by this much.
_NEGLIGIBLE_CHI_SQUARE = 40.0
# Halving the cells once more must move no marginal cdf by more than this.
_CDF_TOLERANCE = 2e-3
_MAX_BINS = 2_000_000


@dataclass(frozen=True)
class Grid:
    """Equal cells, of which only those at the integer coordinates `cells` (count, dim) are kept."""

    origin: Array
    width: Array
    cells: NDArray[np.int64]

    @property
    def centres(self) -> Array:
        return self.origin + (self.cells + 0.5) * self.width

    def halved(self) -> "Grid":
        """Split the cells along their long sides, so that they tend to cubes."""
        parts = np.where(self.width > self.width.max() / 2, 2, 1)
        offsets = np.array(list(product(*map(range, parts))))
        cells = (self.cells * parts)[:, None] + offsets
        return Grid(self.origin, self.width / parts, cells.reshape(-1, len(parts)))

    def marginals(self, weights: Array) -> list[Marginal]:
        marginals = []
        for index, origin, width in zip(self.cells.T, self.origin, self.width, strict=True):
            if np.ptp(index) > _MAX_BINS:
                raise NoExactPosteriorError("its modes are too narrow for their distance apart")
            mass = np.bincount(index - index.min(), weights)
            marginals.append(Marginal.from_cells(origin + (index.min() + np.arange(mass.size + 1)) * width, mass))
        return marginals


def integrate(evaluate: Callable[[Array], Sequence[Array]], bounds: Array, steepness: float) -> tuple[Grid, Array]:
    """Cells that cover a posterior on the box `bounds` (dim, 2), and their weights.

    `evaluate` gives, for points (count, dim), the log-density and the misfit (the root of chi-square).
    The misfit changes by at most `steepness` per unit of distance, so no narrow peak can hide in a dropped cell.
    """
    grid = Grid(bounds[:, 0], np.ptp(bounds, axis=1), np.zeros((1, len(bounds)), dtype=np.int64))
    previous: list[Marginal] | None = None
    for _ in range(_MAX_HALVINGS):
        if len(grid.cells) * 2 ** len(bounds) > _MAX_CELLS:
            break
        grid = grid.halved()
        log_density, misfit = evaluate(grid.centres)
        slack = steepness * np.linalg.norm(grid.width) / 2
        keep = misfit - slack <= np.sqrt(misfit.min() ** 2 + _NEGLIGIBLE_CHI_SQUARE)
        grid = Grid(grid.origin, grid.width, grid.cells[keep])
        if slack > 4 or len(grid.cells) < 500:
            continue
        weights = np.exp(log_density[keep] - log_density[keep].max())
        marginals = grid.marginals(weights)
        if previous and all(map(_agree, previous, marginals)):
            return grid, weights / weights.sum()
        previous = marginals
    raise NoExactPosteriorError(f"quadrature did not converge within {_MAX_CELLS:,} cells")


def _agree(coarse: Marginal, fine: Marginal) -> bool:
    return bool(np.abs(coarse.cdf(coarse.values) - fine.cdf(coarse.values)).max() < _CDF_TOLERANCE)
