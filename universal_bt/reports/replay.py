"""A run's targets put through the ledger again, under other costs or rules, with no relearning."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..costs import Costs
from ..gaps import GapTracker
from ..ledger import log_wealth_of
from ..market import Market
from ..planner import Scheduler, market_costs
from ..rules import Rules


class Replay:
    """Final log wealth on one market, for the targets that a policy decided on each bar."""

    def __init__(self, market: Market, targets: Floats, rules: Rules, *, passive: bool = False) -> None:
        self._market, self._band = market, rules.band
        _, status = GapTracker(market.n_assets, rules.max_gap).advance(market.moves, market.quoted)
        self._plan = Scheduler(rules, passive=passive).advance(targets, status, market.stamps)

    def log_wealth(self, costs: Costs, constant_weights: Floats | None = None) -> float:
        """Under these costs, and with any constant weights in place of the targets."""
        plan = self._plan
        if constant_weights is not None:
            plan = replace(plan, goals=np.tile(constant_weights, (len(plan.due), 1)))
        return float(log_wealth_of(self._market.relatives, plan, market_costs(costs, self._market), self._band)[-1])
