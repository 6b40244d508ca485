"""A run's targets put through the ledger again, under other costs or rules, with no relearning."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from os import cpu_count
from typing import TypeVar

import numpy as np

from ..arrays import Floats
from ..costs import Costs
from ..ledger import log_wealth_of
from ..planner import Scheduler, market_costs, market_gaps
from ..result import Result
from ..rules import Rules

_Case = TypeVar("_Case")
_Outcome = TypeVar("_Outcome")
_MOST_THREADS = 4
"""Each holds a copy of the targets."""


class Replay:
    """Final log wealth on a result's market, for the targets that it decided on each bar."""

    def __init__(self, result: Result, rules: Rules) -> None:
        market = result.market
        self._market, self._band = market, rules.band
        _, status = market_gaps(market, rules.max_gap)
        scheduler = Scheduler(rules, passive=getattr(result.policy, "passive", False))
        requested = result.learner_figures.get("requested")
        if requested is not None:  # The first close of the result also serves a warm-up's requests.
            requested = np.append(True, requested[-market.n_bars :])
        self._plan = scheduler.advance(result.targets, status, market.stamps, requested)

    def log_wealth(self, costs: Costs, constant_weights: Floats | None = None) -> float:
        """Under these costs; or for constant weights in place of the targets, traded on every bar."""
        plan = self._plan
        if constant_weights is not None:
            plan = replace(plan, goals=np.tile(constant_weights, (len(plan.due), 1)), due=np.ones_like(plan.due))
        return float(log_wealth_of(self._market.relatives, plan, market_costs(costs, self._market), self._band)[-1])


def in_threads(replay: Callable[[_Case], _Outcome], cases: Iterable[_Case]) -> list[_Outcome]:
    """The ledger releases the GIL, so replays share the cores."""
    with ThreadPoolExecutor(min(cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(replay, cases))
