"""A policy that carries its own schedule and band, so that policies on different ones can be mixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Stamps
from ..costs import Costs
from ..gaps import Statuses
from ..rules import Rules
from .closes import ClosesLearner
from .paper_account import PaperAccount
from .protocol import Learner, Policy, PolicyLike, announce, diagnostics_of, label_of, require_policy, reveal


@dataclass(frozen=True)
class Scheduled(Policy):
    """Follow a policy when the schedule and the band call for a trade, and keep the shares in between.

    Parameters
    ----------
    policy
        Any policy. It learns from every bar.
    rebalance, band
        As in `backtest`.
    """

    policy: PolicyLike
    rebalance: str | int = "bar"
    band: float = 0.0

    def __post_init__(self) -> None:
        require_policy(self.policy)
        Rules(self.rebalance, self.band)

    def start(self, n_assets: int, costs: Costs) -> Learner:
        return _ScheduledLearner(self.policy, Rules(self.rebalance, self.band), n_assets, costs)

    @property
    def label(self) -> str:
        return f"{label_of(self.policy)}, {Rules(self.rebalance, self.band)}"

    @property
    def hindsight(self) -> bool:  # type: ignore[override]
        return bool(getattr(self.policy, "hindsight", False))

    @property
    def passive(self) -> bool:  # type: ignore[override]
        return bool(getattr(self.policy, "passive", False))

    @property
    def selective(self) -> bool:  # type: ignore[override]
        return bool(getattr(self.policy, "selective", False))


class _ScheduledLearner(ClosesLearner):
    def __init__(self, policy: PolicyLike, rules: Rules, n_assets: int, costs: Costs) -> None:
        super().__init__(n_assets)
        self._policy, self._rules = policy, rules
        self._learner = policy.start(n_assets, costs)
        self._account = PaperAccount(n_assets, costs, rules.band)
        self._period: int | None = None
        self._revealed: tuple[Floats, Statuses] | None = None

    def announce(self, assets: Sequence[str], stamps: Stamps) -> None:
        super().announce(assets, stamps)
        announce(self._learner, assets, stamps)

    def reveal(self, relatives: Floats, status: Statuses) -> None:
        self._revealed = relatives, status
        reveal(self._learner, relatives, status)

    def decide(self, relatives: Floats, stamps: Stamps) -> Floats:
        periods = self._rules.periods(stamps, self.n_closes)
        due = np.append(periods[0] != self._period, np.diff(periods) != 0)
        self._period = int(periods[-1])
        goals = self.consult(self._policy, self._learner, relatives)
        (moves, status), self._revealed = self._revealed or (relatives, None), None
        targets, _ = self._account.follow(moves, goals, due, status)
        self.requested = due & (targets == goals).all(axis=1) if self._rules.band else due
        return targets

    def diagnostics(self) -> dict[str, Any]:
        return diagnostics_of(self._learner)
