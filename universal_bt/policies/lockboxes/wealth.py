"""The wealth of many CRPs at once, each rebalancing naively in its own lockbox."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from ...arrays import Bools, Floats, Ints, frozen
from ...compiled import vector_kernel
from .threads import TILE, over_tiles

SMALLEST_WEIGHT = 1e-30
"""No lockbox holds less of an asset, so none is ever ruined by a bar on which some asset keeps its value."""

_CHUNK_CELLS = 1 << 17
_FEWEST_CHUNK_BARS = 32


def scaled_to_best(relatives: Floats) -> tuple[Floats, float]:
    """Each bar over its largest relative, which changes no lockbox's share, and the log of what was divided out.

    A bar that ruins every asset tells them nothing apart, and becomes a flat one.
    """
    best = relatives.max(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        return np.divide(relatives, best, out=np.ones(relatives.shape), where=best > 0), float(np.log(best).sum())


class Lockboxes:
    """CRPs that start in cash. `points` is assets x lockboxes, and `rates` is each asset's naive commission."""

    def __init__(self, points: Floats, rates: Floats) -> None:
        self.points = np.ascontiguousarray(np.maximum(points, SMALLEST_WEIGHT))
        self.rates = rates
        self.held = np.zeros(points.shape if rates.any() else (0, points.shape[1]))
        """Each asset's share of each lockbox's wealth before its next trade. Without commission, it has no rows."""

    def __len__(self) -> int:
        return int(self.points.shape[1])

    def chunks(self, bars: Floats, cautious: bool = False) -> Iterator[Floats]:
        """`bars` in pieces whose growth table fits in cache, or is worth threads where commission is charged.

        A cautious caller may stop early, and gets small pieces first.
        """
        largest = max(_FEWEST_CHUNK_BARS, _CHUNK_CELLS // len(self)) * (8 if len(self.held) else 1)
        start, size = 0, 8 if cautious else largest
        while start < len(bars):
            yield bars[start : start + size]
            start, size = start + size, min(2 * size, largest)

    def grow(self, bars: Floats) -> Floats:
        """Run through these bars, and return each lockbox's growth on each (bars x lockboxes)."""
        if not len(self.held):
            return np.asarray(bars @ self.points)
        growth = np.empty((len(bars), len(self)))
        work = growth.size * len(self.points)
        over_tiles(_grow_with_commission, len(self), work, frozen(bars), self.rates, self.points, self.held, growth)
        return growth

    def replay(self, history: Floats) -> Floats:
        """Start again from cash, run through `history`, and return each lockbox's log wealth."""
        self.held[:] = 0.0
        product, logs = np.ones(len(self)), np.zeros(len(self))
        for bars in self.chunks(history):
            _multiply(self.grow(bars), product, logs)
        return logs + np.log(product)

    def take(self, indices: Ints) -> Self:
        """Copies of these lockboxes."""
        copies = type(self)(self.points[:, indices], self.rates)
        copies.held[:] = self.held[:, indices]
        return copies

    def adopt(self, others: "Lockboxes", where: Bools) -> None:
        """Replace some lockboxes with their counterparts in `others`."""
        np.copyto(self.points, others.points, where=where)
        np.copyto(self.held, others.held, where=where)


@vector_kernel
def _grow_with_commission(
    first_tile: int, stop_tile: int, bars: Floats, rates: Floats, points: Floats, held: Floats, growth: Floats
) -> None:
    """The naive rule, `v + c min(h - v, 0)` for weights `v` and shares of wealth `h`, on tiles of lockboxes."""
    n_assets, n_lockboxes = points.shape
    padded = (n_assets + 3) // 4 * 4  # Four assets a pass, so that the running total is stored a quarter as often.
    goal, value = np.zeros((padded, TILE)), np.zeros((padded, TILE))
    total, inverse = np.empty(TILE), np.empty(TILE)
    kept, lost = np.zeros(padded), np.zeros(padded)
    for tile in range(first_tile, stop_tile):
        start = tile * TILE
        width = min(TILE, n_lockboxes - start)
        for j in range(TILE):
            inverse[j] = 1.0
        for i in range(n_assets):
            for j in range(width):
                goal[i, j], value[i, j] = points[i, start + j], held[i, start + j]
        for t in range(len(bars)):
            for i in range(n_assets):
                kept[i], lost[i] = bars[t, i], bars[t, i] * rates[i]
            for j in range(TILE):
                total[j] = 0.0
            for i in range(0, padded, 4):
                x0, x1, x2, x3 = kept[i], kept[i + 1], kept[i + 2], kept[i + 3]
                c0, c1, c2, c3 = lost[i], lost[i + 1], lost[i + 2], lost[i + 3]
                v0, v1, v2, v3 = goal[i], goal[i + 1], goal[i + 2], goal[i + 3]
                h0, h1, h2, h3 = value[i], value[i + 1], value[i + 2], value[i + 3]
                for j in range(TILE):
                    scale = inverse[j]
                    a = x0 * v0[j] + c0 * _shortfall(h0[j] * scale - v0[j])
                    b = x1 * v1[j] + c1 * _shortfall(h1[j] * scale - v1[j])
                    c = x2 * v2[j] + c2 * _shortfall(h2[j] * scale - v2[j])
                    d = x3 * v3[j] + c3 * _shortfall(h3[j] * scale - v3[j])
                    h0[j], h1[j], h2[j], h3[j] = a, b, c, d
                    total[j] += (a + b) + (c + d)
            row = growth[t, start:]
            for j in range(width):
                row[j] = total[j]
                inverse[j] = 1.0 / total[j]
        for i in range(n_assets):
            for j in range(width):
                held[i, start + j] = value[i, j] * inverse[j]


@vector_kernel
def _shortfall(excess: float) -> float:
    return excess if excess < 0.0 else 0.0


@vector_kernel
def _multiply(growth: Floats, product: Floats, logs: Floats) -> None:
    """Multiply `product` by each row, moving it into `logs` only when it nears underflow."""
    for t in range(len(growth)):
        tiny = 0
        for j in range(len(product)):
            product[j] *= growth[t, j]
            tiny += product[j] < 1e-200
        if tiny:
            for j in range(len(product)):
                logs[j] += np.log(product[j])
                product[j] = 1.0
