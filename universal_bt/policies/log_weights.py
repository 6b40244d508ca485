"""Weights kept as logarithms, so that one far below the smallest float can still recover."""

import numpy as np

from ..arrays import Floats
from ..compiled import vector_kernel


@vector_kernel
def normalise_logs(log_weights: Floats, weights: Floats) -> None:
    """Shift `log_weights` so that the largest is 0, and fill `weights` with their exponentials scaled to sum to 1.

    If every weight has been lost, they start again as equals.
    """
    largest = -np.inf
    for i in range(len(weights)):
        largest = max(largest, log_weights[i])
    total = 0.0
    for i in range(len(weights)):
        log_weights[i] = log_weights[i] - largest if largest > -np.inf else 0.0
        weights[i] = np.exp(log_weights[i])
        total += weights[i]
    for i in range(len(weights)):
        weights[i] /= total
