"""Kernels work on tiles of lockboxes, which threads share. Results do not depend on how many threads there are."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Final

import numba
import numpy as np

from ...arrays import Floats
from ...compiled import kernel

TILE: Final = 64
"""Lockboxes that a kernel works on at a time, so that they stay in the first-level cache."""

_WORK_PER_THREAD = 8_000_000


def over_tiles(tile_kernel: Callable[..., None], n_lockboxes: int, work: int, *arguments: Any) -> None:
    """Call `tile_kernel(first_tile, stop_tile, *arguments)` so as to cover every tile. `work` counts multiplications.

    The threads end with the call, so a later fork is safe, which it is not after numba's own parallel loops.
    """
    n_tiles = -(-n_lockboxes // TILE)
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    n_threads = max(1, min(cores, n_tiles, work // _WORK_PER_THREAD))
    if n_threads == 1:
        tile_kernel(0, n_tiles, *arguments)
        return
    edges = [n_tiles * part // n_threads for part in range(n_threads + 1)]
    with ThreadPoolExecutor(n_threads - 1) as pool:
        others = [pool.submit(tile_kernel, edges[part], edges[part + 1], *arguments) for part in range(1, n_threads)]
        tile_kernel(0, edges[1], *arguments)
        for other in others:
            other.result()


@kernel
def aligned_zeros(n_rows: int, width: int) -> Floats:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    space = np.zeros(n_rows * width + 8)
    skip = np.int64(64 - space.ctypes.data % 64) // 8
    return space[skip : skip + n_rows * width].reshape(n_rows, width)
