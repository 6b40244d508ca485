"""Follow the leader: the best CRP so far. Gaivoronski and Stella (2000); see Kalai's thesis, 2.6."""

from dataclasses import dataclass

from ..arrays import Floats, frozen
from ..costs import Costs
from .history import History
from .log_optimal import maximise_log_wealth
from .protocol import Learner, Policy, equal_weights
from .workload import require_operations


@dataclass(frozen=True)
class FollowTheLeader(Policy):
    """Hold the constant rebalanced portfolio that has done best so far, commission apart."""

    key = "ftl"
    title = "Follow the leader"

    def start(self, n_assets: int, costs: Costs) -> Learner:
        return _Follower(n_assets)


class _Follower(Learner):
    def __init__(self, n_assets: int) -> None:
        super().__init__(equal_weights(n_assets))
        self._history = History(n_assets)

    def learn(self, relatives: Floats, targets: Floats) -> None:
        n_bars, n_assets = len(self._history.rows) + len(relatives), relatives.shape[1]
        require_operations(FollowTheLeader.title, 5 * n_bars**2 * n_assets)  # Every bar solves the history again.
        weights = self.weights.copy()
        for bar, target in zip(relatives, targets, strict=True):
            if (best := bar.max()) > bar.min():
                self._history.append(bar[None] / best)
                if weights @ bar < 0.01 * best:  # The solver must start clear of ruin.
                    weights = 0.9 * weights + 0.1 / n_assets
                maximise_log_wealth(frozen(self._history.rows), weights, 1e-11)
            target[:] = weights
