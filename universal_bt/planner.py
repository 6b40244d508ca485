"""From bars to a plan: a policy's learner, behind the rule for missing prices, the schedule and the delay."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .arrays import Bools, Floats, Stamps, frozen
from .compiled import vector_kernel
from .costs import Costs
from .errors import PolicyError
from .gaps import SILENT, GapTracker, Statuses, share_out
from .ledger import Plan
from .market import Market
from .policies.protocol import TOLERANCE, PolicyLike, announce, diagnostics_of, label_of, require_policy, reveal
from .rules import Rules


class Scheduler:
    """Decides on which bars to trade, and toward which target. Trading starts after `warmup` bars."""

    def __init__(self, rules: Rules, *, warmup: int = 0, passive: bool = False) -> None:
        self._rules = rules
        self._passive = passive
        self._row = -warmup
        self._period: int | None = None
        self._waiting: tuple[Floats, Bools] | None = None
        self._unserved = 0

    def advance(self, targets: Floats, status: Statuses, stamps: Stamps, requested: Bools | None = None) -> Plan:
        """The plan for the next block of bars. `requested` marks the closes on which a learner asks to trade."""
        periods = self._rules.periods(stamps, self._row)
        due = np.empty(len(periods), dtype=np.bool_)
        due[0] = periods[0] != self._period
        due[1:] = periods[1:] != periods[:-1]
        if self._row <= 0:
            due[: -self._row] = False
            due[-self._row : 1 - self._row] = True
        if requested is not None:
            self._keep_requested(due, requested)
        self._period = int(periods[-1])
        self._row += len(periods)
        if not self._rules.delay:
            return Plan(targets, targets, due, status)
        goals, due = self._delayed(targets, due)
        # A passive target names shares, not weights: filling it late must not undo the drift since.
        return Plan(targets, targets if self._passive else goals, due, status)

    def _keep_requested(self, due: Bools, requested: Bools) -> None:
        """Call off each scheduled trade that no request has come for since the one before."""
        requests = self._unserved + np.cumsum(requested)
        served = np.append(0, requests[due])
        due[due] = np.diff(served) > 0
        self._unserved = int(requests[-1] - served[-1])

    def _delayed(self, targets: Floats, due: Bools) -> tuple[Floats, Bools]:
        waiting_targets, waiting_due = self._waiting or (targets[:0], due[:0])
        idle = min(self._rules.delay - len(waiting_due), len(due))
        queued_targets = np.concatenate([np.zeros((idle, targets.shape[1])), waiting_targets, targets])
        queued_due = np.concatenate([np.zeros(idle, dtype=np.bool_), waiting_due, due])
        self._waiting = queued_targets[len(due) :], queued_due[len(due) :]
        return queued_targets[: len(due)], queued_due[: len(due)]


class Planner:
    """Runs a policy on blocks of bars. The array engine passes one block, and backtrader a row at a time."""

    def __init__(self, policy: PolicyLike, assets: Sequence[str], costs: Costs, rules: Rules, warmup: int = 0) -> None:
        require_policy(policy)
        self._policy = policy
        self._assets = tuple(assets)
        self._learner = policy.start(len(assets), costs)
        self._gaps = GapTracker(len(assets), rules.max_gap)
        self._scheduler = Scheduler(rules, warmup=warmup, passive=getattr(policy, "passive", False))
        self._started = False
        self._requests: list[Bools] = []

    def advance(self, relatives: Floats, quoted: Bools, stamps: Stamps) -> Plan:
        """The plan for the next closes, a row each.

        `relatives` are against each asset's last price, and 1 where it has no price or no last one, as on the very
        first row. `quoted` says which assets have a price.
        """
        seen, status = self._gaps.advance(frozen(relatives), frozen(quoted))
        targets = np.empty(seen.shape)
        first, earlier = 0, len(self._requests)
        if not self._started:
            self._started, first = True, 1
            announce(self._learner, self._assets, stamps[:1])
            reveal(self._learner, relatives[:1], status[:1])
            self._store(self._learner.weights, targets[0])
        if len(seen) > first:
            announce(self._learner, self._assets, stamps[first:])
            reveal(self._learner, relatives[first:], status[first:])
            self._store(self._learner.advance(frozen(seen[first:])), targets[first:])
        bad_row = _admit(targets, frozen(status), bool(getattr(self._policy, "selective", False)))
        if bad_row >= 0:
            raise PolicyError(
                f"{label_of(self._policy)} gave weights that are not all non-negative with a sum of at most 1, "
                f"at bar {stamps[bad_row]}: {np.array2string(targets[bad_row], threshold=10)}."
            )
        requested = np.concatenate(self._requests[earlier:]) if self._requests else None
        return self._scheduler.advance(targets, status, stamps, requested)

    @property
    def requested(self) -> Bools | None:
        """On which closes so far the learner asked to trade. None unless it has a schedule of its own."""
        return np.concatenate(self._requests) if self._requests else None

    def diagnostics(self) -> dict[str, Any]:
        """What the learner reports about itself."""
        requested = {"requested": self.requested} if self._requests else {}
        return diagnostics_of(self._learner) | requested

    def _store(self, weights: Floats, rows: Floats) -> None:
        if np.shape(weights) != rows.shape:
            raise PolicyError(f"{label_of(self._policy)} gave weights of shape {np.shape(weights)}, not {rows.shape}.")
        rows[:] = weights
        if (requested := getattr(self._learner, "requested", None)) is not None:
            self._requests.append(requested)


def market_costs(costs: Costs, market: Market) -> Costs:
    """The cost model, told which of the market's assets is cash."""
    return replace(costs, cash_asset=market.cash_asset)


def market_gaps(market: Market, max_gap: int) -> tuple[Floats, Statuses]:
    """What a learner sees at each of the market's closes, and each asset's status there."""
    return GapTracker(market.n_assets, max_gap).advance(market.moves, market.quoted)


def plan_market(policy: PolicyLike, market: Market, costs: Costs, rules: Rules) -> tuple[Plan, dict[str, Any]]:
    """The plan for a whole market, and the learner's diagnostics."""
    rules.periods(market.stamps[:1])  # Refuse a calendar schedule without dates before the work, not after.
    planner = Planner(policy, market.assets, costs, rules)
    return planner.advance(market.moves, market.quoted, market.stamps), planner.diagnostics()


@vector_kernel
def _admit(targets: Floats, status: Statuses, selective: bool) -> int:
    """Clear rounding error and absent assets from the targets. Returns the first invalid row, or -1.

    A learner that wants nothing but absent assets has seen them move as the others' average, so it gets that average.
    """
    for t in range(len(targets)):
        total, negative = 0.0, 0.0
        for i in range(targets.shape[1]):
            total += targets[t, i]
            negative += targets[t, i] if targets[t, i] < 0.0 else 0.0
        if not (total <= 1.0 + TOLERANCE and negative >= -TOLERANCE):
            return t
        if negative < 0.0:
            for i in range(targets.shape[1]):
                targets[t, i] = max(targets[t, i], 0.0)
        if share_out(targets[t], status[t], SILENT, targets[t]) or selective:
            continue
        listed = 0
        for i in range(targets.shape[1]):
            listed += status[t, i] <= SILENT
        for i in range(targets.shape[1]):
            targets[t, i] = 1.0 / listed if status[t, i] <= SILENT else 0.0
    return -1
