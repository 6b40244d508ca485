"""The minimum of a convex quadratic on the simplex, by an active-set method."""

import numpy as np

from ..arrays import Floats
from ..compiled import vector_kernel

_RIDGE = 1e-12
"""Added to the curvature, relative to each diagonal entry, so that identical assets leave it invertible."""


@vector_kernel
def minimise_quadratic(curvature: Floats, linear: Floats, weights: Floats) -> None:
    """Move `weights`, a point of the simplex, to where `w' curvature w / 2 - linear' w` is least."""
    size = len(weights)
    free = np.empty(size, dtype=np.int64)
    n_free = 0
    for i in range(size):
        if weights[i] > 0.0:
            free[n_free] = i
            n_free += 1
    factor, slope, step = np.empty((size, size)), np.empty(size), np.empty(size)
    settled = False
    for _ in range(10 * size + 50):
        scale = 0.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += curvature[i, j] * weights[j]
            slope[i] = total - linear[i]
            scale += weights[i] * (abs(total) + abs(linear[i]))
        if settled:
            entering, steepest = -1, slope[free[0]] - 1e-13 * scale
            for i in range(size):
                if weights[i] == 0.0 and slope[i] < steepest:
                    entering, steepest = i, slope[i]
            if entering < 0:
                return
            free[n_free] = entering
            n_free += 1
        # The largest weight absorbs the others' changes, which keeps their sum at 1.
        for k in range(n_free):
            if weights[free[k]] > weights[free[0]]:
                free[0], free[k] = free[k], free[0]
        _newton_step(curvature, slope, free, n_free, factor, step)
        length, leaving = 1.0, -1
        for k in range(n_free):
            if step[k] < 0.0 and weights[free[k]] + length * step[k] <= 0.0:
                length, leaving = -weights[free[k]] / step[k], k
        if settled and length == 0.0:
            return  # The asset that just entered gains only rounding error.
        for k in range(n_free):
            weights[free[k]] = 0.0 if k == leaving else max(weights[free[k]] + length * step[k], 0.0)
        for k in range(n_free - 1, -1, -1):
            if weights[free[k]] == 0.0:
                n_free -= 1
                free[k] = free[n_free]
        settled = leaving < 0


@vector_kernel
def _newton_step(
    curvature: Floats, slope: Floats, free: np.typing.NDArray[np.int64], n_free: int, factor: Floats, step: Floats
) -> None:
    """The step to the minimum over the free weights, by Cholesky's method with `free[0]` eliminated."""
    base = free[0]
    for a in range(1, n_free):
        i = free[a]
        for b in range(1, a + 1):
            j = free[b]
            entry = curvature[i, j] - curvature[i, base] - curvature[base, j] + curvature[base, base]
            for k in range(1, b):
                entry -= factor[a, k] * factor[b, k]
            if b < a:
                factor[a, b] = entry / factor[b, b]
            else:
                factor[a, a] = np.sqrt(max(entry, _RIDGE * (curvature[i, i] + curvature[base, base]), 1e-100))
        total = slope[base] - slope[i]
        for k in range(1, a):
            total -= factor[a, k] * step[k]
        step[a] = total / factor[a, a]
    step[0] = 0.0
    for a in range(n_free - 1, 0, -1):
        step[a] /= factor[a, a]
        step[0] -= step[a]
        for k in range(1, a):
            step[k] -= factor[a, k] * step[a]
