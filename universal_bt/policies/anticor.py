"""Anticor. Borodin, El-Yaniv and Gogan (2004), Journal of Artificial Intelligence Research 21."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import vector_kernel
from ..costs import Costs
from ..errors import require_choice
from .buy_and_hold import BuyAndHold
from .forecasts import bounded
from .protocol import Learner, Policy, equal_weights
from .simplex import dot, drift
from .window import Window, moments, require_window
from .workload import require_operations, require_state

_UNCORRELATED = 1e-9
"""A correlation this near 0 is 0. Flat prices make exact zeros common, and rounding must not pick their sign."""
_TIED = 1e-14
"""Mean log relatives this near each other are equal."""
_STILL = 2.0**-53
"""A root scatter below the spacing of relatives near 1 is none."""
_LANES = 8
"""Flat assets with no weight pad the others to a multiple of this, so that the loops over them are all vectors."""
_CHUNK = 256
"""Bars to a pass, which bounds the memory for every window's weights."""


@dataclass(frozen=True)
class Anticor(Policy):
    """Move wealth from recent winners to the laggards whose moves have followed theirs.

    Parameters
    ----------
    window
        The bars in each of the two adjacent windows that are correlated; with several lengths, the longest.
    variant
        `"single"` uses that one length. `"mixture"` buys and holds an expert for each length from 2 up. `"compound"`
        runs that mixture on those experts as if they were the assets: the paper's BAH(Anticor(Anticor)).
    """

    window: int = 30
    variant: str = "compound"

    key = "anticor"
    title = "Anticor"

    def __post_init__(self) -> None:
        require_window(self.window, 2)
        require_choice("variant", self.variant, ["compound", "mixture", "single"])

    def start(self, n_assets: int, costs: Costs) -> Learner:
        longest = int(self.window)
        shortest = longest if self.variant == "single" else 2
        levels = [_Experts(n_assets, shortest, longest)]
        if self.variant == "compound":
            levels.append(_Experts(longest - 1, shortest, longest))
        return _AnticorLearner(n_assets, levels, BuyAndHold().start(levels[-1].count, costs))


class _Experts:
    """An Anticor portfolio for each length of window."""

    def __init__(self, n_assets: int, shortest: int, longest: int) -> None:
        self.count = longest - shortest + 1
        self.operations = self.count * n_assets * (4 * n_assets + 2 * longest)
        require_state(Anticor.title, self.count * n_assets * (n_assets + _CHUNK))
        self._shortest = shortest
        width = -(-n_assets // _LANES) * _LANES
        self._window = Window(width, 2 * longest)
        self._products = np.zeros((self.count, width, width))
        self._peaks = np.full((self.count, 2, width), np.inf)
        self._held = np.zeros((self.count, width))
        self._held[:, :n_assets] = 1 / n_assets

    def advance(self, logs: Floats) -> tuple[Floats, Floats]:
        """From log relatives, each expert's own (bars x experts) and its next weights (bars x experts x assets)."""
        n_bars, n_assets = logs.shape
        padded = np.zeros((n_bars, self._held.shape[1]))
        padded[:, :n_assets] = logs
        moves = self._window.extend(padded), np.exp(padded), np.expm1(padded)
        own_logs, weights = np.empty((n_bars, self.count)), np.empty((n_bars, self.count, n_assets))
        _run_experts(*moves, self._shortest, self._products, self._peaks, self._held, own_logs, weights)
        return own_logs, weights


class _AnticorLearner(Learner):
    def __init__(self, n_assets: int, levels: list[_Experts], holder: Learner) -> None:
        super().__init__(equal_weights(n_assets))
        self._levels, self._holder = levels, holder

    def learn(self, relatives: Floats, targets: Floats) -> None:
        require_operations(Anticor.title, len(relatives) * sum(level.operations for level in self._levels))
        for start in range(0, len(relatives), _CHUNK):
            logs, holdings = np.log(bounded(relatives[start : start + _CHUNK])), []
            for level in self._levels:
                logs, weights = level.advance(logs)
                holdings.append(weights)
            shares = self._holder.advance(np.exp(logs))
            for weights in reversed(holdings):
                shares = (shares[:, None] @ weights)[:, 0]
            targets[start : start + _CHUNK] = shares


@vector_kernel
def _run_experts(
    logs: Floats,
    relatives: Floats,
    returns: Floats,
    shortest: int,
    products: Floats,
    peaks: Floats,
    held: Floats,
    own_logs: Floats,
    weights: Floats,
) -> None:
    n_assets = relatives.shape[1]
    means, scales, scratch = np.empty((2, n_assets)), np.empty((2, n_assets)), np.empty((3, n_assets))
    givers = np.empty(n_assets, dtype=np.int64)
    for e in range(len(held)):
        window, holding = shortest + e, held[e]
        for t in range(len(relatives)):
            gain = dot(holding, returns[t])  # Exactly 0 on a flat bar, where the next level would correlate noise.
            growth = drift(holding, relatives[t], holding)
            own_logs[t, e] = np.log1p(gain) if gain > -0.5 else np.log(growth)
            stop = len(logs) - len(relatives) + t + 1
            if stop >= 2 * window:
                afresh = _describe(logs, stop, window, means, scales, peaks[e])
                _roll_products(logs, stop, window, afresh, products[e])
                _transfer(products[e], window, means, scales, holding, scratch, givers)
            for i in range(weights.shape[2]):
                weights[t, e, i] = holding[i]


@vector_kernel
def _describe(logs: Floats, stop: int, window: int, means: Floats, scales: Floats, peaks: Floats) -> bool:
    """For the earlier window and the later: each asset's mean, and the inverse of its root scatter, or 0 for none.

    Returns whether a rolling sum has become too small beside the rounding error that larger moves left in it.
    """
    for half in range(2):
        moments(logs, stop - (2 - half) * window, stop - (1 - half) * window, means[half], scales[half])
    afresh = peaks[0, 0] == np.inf
    for half in range(2):
        for i in range(means.shape[1]):
            afresh |= _STILL**2 < scales[half, i] < 1e-7 * peaks[half, i]
    for half in range(2):
        for i in range(means.shape[1]):
            scatter = scales[half, i]
            peaks[half, i] = scatter if afresh else max(peaks[half, i], scatter)
            scales[half, i] = 1.0 / np.sqrt(scatter) if scatter > _STILL**2 else 0.0
    return afresh


@vector_kernel
def _roll_products(logs: Floats, stop: int, window: int, afresh: bool, products: Floats) -> None:
    """Keep the sums, over the later window, of one asset's log relative a window before times another's."""
    n_assets = len(products)
    if afresh:
        for i in range(n_assets):
            for j in range(n_assets):
                products[i, j] = 0.0
            for t in range(stop - window, stop):
                for j in range(n_assets):
                    products[i, j] += logs[t - window, i] * logs[t, j]
        return
    newest, middle, oldest = logs[stop - 1], logs[stop - 1 - window], logs[stop - 1 - 2 * window]
    for i in range(n_assets):
        entering, leaving = middle[i], oldest[i]
        for j in range(n_assets):
            products[i, j] += entering * newest[j] - leaving * middle[j]


@vector_kernel
def _transfer(
    products: Floats, window: int, means: Floats, scales: Floats, weights: Floats, scratch: Floats, givers: Ints
) -> None:
    """Share out each asset's weight among those with a claim on it, which may include itself."""
    n_assets = len(weights)
    reversal, claims, received, later_means, later_scales = scratch[0], scratch[1], scratch[2], means[1], scales[1]
    for i in range(n_assets):
        correlation = (products[i, i] - window * means[0, i] * later_means[i]) * scales[0, i] * later_scales[i]
        reversal[i], received[i] = -correlation if correlation < -_UNCORRELATED else 0.0, 0.0
    n_givers = 0
    for i in range(n_assets):  # Listed first, since a branch for each asset would be mispredicted half of the time.
        givers[n_givers] = i
        n_givers += (weights[i] > 0.0) & (scales[0, i] > 0.0)
    for k in range(n_givers):
        i = givers[k]
        earlier_sum, scale, own_reversal = window * means[0, i], scales[0, i], reversal[i]
        total, ceiling = 0.0, later_means[i] + _TIED
        for j in range(n_assets):
            correlation = (products[i, j] - earlier_sum * later_means[j]) * scale * later_scales[j]
            claim = (correlation if correlation > _UNCORRELATED else 0.0) + own_reversal + reversal[j]
            eligible = (correlation > -_UNCORRELATED) & (later_scales[j] > 0.0) & (later_means[j] <= ceiling)
            claims[j] = claim * eligible
            total += claim * eligible
        share = weights[i] / max(total, _UNCORRELATED)
        weights[i] *= total == 0.0
        for j in range(n_assets):
            received[j] += share * claims[j]
    for i in range(n_assets):
        weight = weights[i] + received[i]
        weights[i] = weight if weight > 1e-80 else 0.0  # Far smaller numbers slow the processor.
