"""The rule for missing prices, which both engines share. It reads no later bar than the one that it decides."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from .arrays import Bools, Floats
from .compiled import kernel, vector_kernel

Statuses = NDArray[np.int8]
QUOTED: Final = 0
"""Has a price on this bar, and can be traded."""
SILENT: Final = 1
"""Has no price on this bar. A holding is carried at its last price."""
ABSENT: Final = 2
"""Not yet listed, or silent for too long. It has no weight, and a holding is sold at its last price."""

NEGLIGIBLE: Final = 1e-12
"""A weight this small is rounding error."""


class GapTracker:
    """Follows which assets are silent, and stands in for them before a learner.

    A learner sees an asset without a price move as the average of those with one, so that absence neither helps nor
    harms it. When its price returns, its relative is corrected so that its growth across the gap is the true one.
    """

    def __init__(self, n_assets: int, max_gap: int) -> None:
        self._max_gap = max_gap
        self._silent_bars = np.full(n_assets, -1, dtype=np.int64)  # -1 until an asset's first price
        self._borrowed_growth = np.ones(n_assets)
        self._started = False

    def advance(self, relatives: Floats, quoted: Bools) -> tuple[Floats, Statuses]:
        """What a learner sees, and each asset's status, for a block of bars.

        `relatives` (bars x assets) are against each asset's last price, and 1 where there is no price or no last one.
        """
        status = np.zeros(quoted.shape, dtype=np.int8)
        gapless = quoted.all() and not (self._started and self._silent_bars.any())
        self._started = True
        if gapless:
            self._silent_bars[:] = 0
            return relatives, status
        seen = np.empty(relatives.shape)
        _track(relatives, quoted, self._max_gap, self._silent_bars, self._borrowed_growth, seen, status)
        return seen, status


@kernel
def _track(
    relatives: Floats,
    quoted: Bools,
    max_gap: int,
    silent_bars: NDArray[np.int64],
    borrowed_growth: Floats,
    seen: Floats,
    status: Statuses,
) -> None:
    for t in range(len(relatives)):
        total, count = 0.0, 0
        for i in range(len(silent_bars)):
            if quoted[t, i] and silent_bars[i] == 0:
                total += relatives[t, i]
                count += 1
        average = total / count if total > 0.0 else 1.0
        for i in range(len(silent_bars)):
            listed = silent_bars[i] >= 0
            if quoted[t, i]:
                seen[t, i] = relatives[t, i] / borrowed_growth[i] if listed else average
                borrowed_growth[i] = 1.0
                silent_bars[i] = 0
                continue
            seen[t, i] = average
            if listed:
                borrowed_growth[i] *= average
                silent_bars[i] += 1
            status[t, i] = SILENT if listed and silent_bars[i] < max_gap else ABSENT


@vector_kernel
def share_out(target: Floats, status: Statuses, worst: int, shared: Floats) -> bool:
    """Fill `shared` with `target` spread, in proportion, over cash and the assets whose status is at most `worst`.

    Returns whether any of those had weight. If none had, it is all cash. `shared` may be `target` itself.
    """
    kept, dropped = 0.0, 0.0
    for i in range(len(target)):
        kept += target[i] if status[i] <= worst else 0.0
        dropped += 0.0 if status[i] <= worst else target[i]
    cash = 1.0 - kept - dropped
    remaining = kept + (cash if cash > NEGLIGIBLE else 0.0)
    scale = 1.0 / remaining if remaining > NEGLIGIBLE else 0.0
    for i in range(len(target)):
        shared[i] = target[i] * scale if status[i] <= worst else 0.0
    return remaining > NEGLIGIBLE
