"""The wealth of many CRPs at once, each rebalancing naively in its own lockbox."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from ...arrays import Bools, Floats, Ints, frozen
from ...compiled import vector_kernel
from .tiles import TILE, aligned_zeros, over_tiles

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
    # Assets go four to a pass. Their weights and then their values lie at fixed offsets in one row of `state`, which
    # lets the compiler see that they do not overlap.
    n_passes = (n_assets + 3) // 4
    state, sums = aligned_zeros(n_passes, 8 * TILE), aligned_zeros(1, 2 * TILE)[0]
    relatives, charges = np.zeros(4 * n_passes), np.zeros(4 * n_passes)
    for tile in range(first_tile, stop_tile):
        start = tile * TILE
        width = min(TILE, n_lockboxes - start)
        for j in range(TILE):
            sums[j], sums[TILE + j] = 0.0, 1.0  # This bar's total, and 1 over the last bar's.
        for i in range(n_assets):
            slot, weights, shares = state[i // 4, i % 4 * TILE :], points[i, start:], held[i, start:]
            for j in range(width):
                slot[j], slot[4 * TILE + j] = weights[j], shares[j]
        for t in range(len(bars)):
            for i in range(n_assets):
                relatives[i], charges[i] = bars[t, i], bars[t, i] * rates[i]
            for p in range(n_passes):
                x0, x1, x2, x3 = relatives[4 * p], relatives[4 * p + 1], relatives[4 * p + 2], relatives[4 * p + 3]
                c0, c1, c2, c3 = charges[4 * p], charges[4 * p + 1], charges[4 * p + 2], charges[4 * p + 3]
                for j in range(TILE):
                    scale = sums[TILE + j]
                    a = _next_value(state[p, j], state[p, 4 * TILE + j] * scale, x0, c0)
                    b = _next_value(state[p, TILE + j], state[p, 5 * TILE + j] * scale, x1, c1)
                    c = _next_value(state[p, 2 * TILE + j], state[p, 6 * TILE + j] * scale, x2, c2)
                    d = _next_value(state[p, 3 * TILE + j], state[p, 7 * TILE + j] * scale, x3, c3)
                    state[p, 4 * TILE + j], state[p, 5 * TILE + j] = a, b
                    state[p, 6 * TILE + j], state[p, 7 * TILE + j] = c, d
                    sums[j] += (a + b) + (c + d)
            row = growth[t, start:]
            for j in range(width):
                row[j] = sums[j]
            for j in range(TILE):
                sums[j], sums[TILE + j] = 0.0, 1.0 / sums[j]
        for i in range(n_assets):
            slot, shares = state[i // 4, i % 4 * TILE :], held[i, start:]
            for j in range(width):
                shares[j] = slot[4 * TILE + j] * sums[TILE + j]


@vector_kernel
def _next_value(weight: float, share: float, relative: float, charge: float) -> float:
    excess = share - weight
    return relative * weight + charge * (excess if excess < 0.0 else 0.0)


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
