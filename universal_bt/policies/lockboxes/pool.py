"""A set of lockboxes, each with its share of their total wealth."""

import numpy as np

from ...arrays import Floats
from ...compiled import vector_kernel
from .wealth import Lockboxes

_RANGE = 1e100


class Pool:
    """Lockboxes that start with these shares, and whose wealth-weighted mean is the target.

    A lockbox's wealth is kept as `recent * exp(offset)`, so that one far below the smallest float can still recover.
    """

    def __init__(self, lockboxes: Lockboxes, shares: Floats) -> None:
        self.lockboxes = lockboxes
        self._recent = np.ones(len(shares))
        self._scales = shares / shares.sum()
        with np.errstate(divide="ignore"):
            self._offsets = np.log(self._scales)
        self.log_growth = 0.0
        """The log of the total's growth since the start."""

    @property
    def shares(self) -> Floats:
        return np.asarray(self._recent * self._scales)

    @property
    def log_shares(self) -> Floats:
        return np.asarray(np.log(self._recent) + self._offsets)

    @property
    def target(self) -> Floats:
        mean: Floats = self.lockboxes.points @ self.shares
        return mean / float(mean.sum())

    def run(self, bars: Floats, targets: Floats, effective_sizes: Floats, floor: float = 0.0) -> int:
        """Fill in the target and the effective sample size after each bar, and return how many bars were run.

        It stops after a bar that takes the effective size below `floor`.
        """
        done = 0
        for chunk in self.lockboxes.chunks(bars, cautious=floor > 0):
            held_before = self.lockboxes.held.copy() if len(chunk) > 1 else self.lockboxes.held
            wealth = self.lockboxes.grow(chunk)
            count, log_growth = _compound(
                wealth, self._recent, self._scales, self._offsets, effective_sizes[done:], floor
            )
            self.log_growth += log_growth
            rows = np.matmul(wealth[:count], self.lockboxes.points.T, out=targets[done : done + count])
            rows /= rows.sum(axis=1, keepdims=True)
            done += count
            if count < len(chunk) and len(held_before):
                self.lockboxes.held = held_before
                self.lockboxes.grow(chunk[:count])
            if effective_sizes[done - 1] < floor:
                break
        return done


@vector_kernel
def _compound(
    table: Floats, recent: Floats, scales: Floats, offsets: Floats, effective_sizes: Floats, floor: float
) -> tuple[int, float]:
    """Turn rows of growth into rows of wealth, in place. Returns the rows done, and the log growth of the total."""
    log_growth, inverse, count = 0.0, 1.0, 0
    while count < len(table):
        row = table[count]
        total, squares, extreme = 0.0, 0.0, 0
        for j in range(len(row)):
            grown = recent[j] * (row[j] * inverse)
            wealth = grown * scales[j]
            recent[j], row[j] = grown, wealth
            total += wealth
            squares += wealth * wealth
            extreme += (grown < 1.0 / _RANGE) | (grown > _RANGE)
        log_growth += np.log(total)
        inverse = 1.0 / total
        if extreme:
            for j in range(len(row)):
                offsets[j] += np.log(recent[j] * inverse)
                recent[j], scales[j] = 1.0, np.exp(offsets[j])
            inverse = 1.0
        effective_sizes[count] = total * total / squares
        count += 1
        if effective_sizes[count - 1] < floor:
            break
    for j in range(len(recent)):
        recent[j] *= inverse
    return count, log_growth
