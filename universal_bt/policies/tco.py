"""Transaction cost optimisation. Li, Wang, Huang and Hoi (2018), Quantitative Finance 18."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..compiled import vector_kernel
from ..costs import Costs
from ..errors import require_number
from .forecasts import MovingAverage, bounded
from .protocol import Learner, Policy, equal_weights
from .simplex import dot, drift, project
from .window import require_window


@dataclass(frozen=True)
class TCO(Policy):
    """Trade on mean reversion only where the forecast gain is worth the fee.

    Parameters
    ----------
    variant
        1 forecasts that the last move is undone, and 2 that prices return to their moving average.
    window
        How many prices that average takes, the latest among them.
    eta
        The change of weight for each unit of forecast return beyond the hurdle.
    hurdle
        An asset's forecast must differ from the assets' mean by more than this many fees.
    fee
        The fee per side to plan for. By default, that of the run.
    """

    variant: int = 1
    window: int = 5
    eta: float = 10.0
    hurdle: float = 1.0
    fee: float | None = None

    key = "tco"
    title = "TCO"

    def __post_init__(self) -> None:
        require_number("variant", self.variant, at_least=1, at_most=2, whole=True)
        require_window(self.window, 2)
        require_number("eta", self.eta, at_least=0, at_most=1e6)
        require_number("hurdle", self.hurdle, at_least=0)
        if self.fee is not None:
            require_number("fee", self.fee, at_least=0, below=1)

    def start(self, n_assets: int, costs: Costs) -> Learner:
        average = MovingAverage(n_assets, int(self.window)) if self.variant == 2 else None
        threshold = self.hurdle * (costs.fee if self.fee is None else self.fee)
        return _ThriftyLearner(n_assets, average, float(self.eta), float(threshold))


class _ThriftyLearner(Learner):
    def __init__(self, n_assets: int, average: MovingAverage | None, eta: float, threshold: float) -> None:
        super().__init__(equal_weights(n_assets))
        self._average, self._eta, self._threshold = average, eta, threshold

    def learn(self, relatives: Floats, targets: Floats) -> None:
        relatives = bounded(relatives)
        forecasts = self._average.advance(relatives) if self._average else 1 / relatives
        _trade(relatives, forecasts, self._eta, self._threshold, self.weights, targets)


@vector_kernel
def _trade(
    relatives: Floats, forecasts: Floats, eta: float, threshold: float, weights: Floats, targets: Floats
) -> None:
    for t in range(len(relatives)):
        target, forecast = targets[t], forecasts[t]
        drift(weights, relatives[t], target)
        growth, mean = dot(target, forecast), 0.0
        for i in range(len(target)):
            mean += forecast[i] / len(target)
        for i in range(len(target)):
            edge = (forecast[i] - mean) / growth
            target[i] += eta * np.copysign(max(abs(edge) - threshold, 0.0), edge)
        project(target)
        weights = target
