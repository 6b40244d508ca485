"""Candidates as policies, on the array engine."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...arrays import Bools, Floats
from ...costs import Commission, Costs, as_costs
from ...errors import ParameterError, require_choice
from ...ledger import Account, Plan, keep_account, log_wealth_of
from ...market import Market
from ...planner import Planner, Scheduler, market_costs
from ...policies.constant import ConstantRebalanced
from ...policies.protocol import PolicyLike, label_of, require_policy
from ...policies.scheduled import Scheduled
from ...rules import Rules
from .folds import Folds, Span
from .grid import Params
from .runner import Runner, Substitute

TUNABLE_RULES = ("rebalance", "band")


class PolicyRunner(Runner):
    prefer = "threads"  # The kernels release the GIL.

    def __init__(self, strategy: Any, market: Market, commission: Commission, rules: Rules) -> None:
        self.market, self._assets = market, market.assets
        self._make = _maker(strategy)
        self._costs, self._rules = market_costs(as_costs(commission), market), rules
        self._parts: dict[Span, tuple[Floats, Bools]] = {}
        rules.periods(market.stamps[:1])
        self.name = _name(strategy)
        self.settings = f"{self._costs}; {rules}"

    def batches(self, candidates: Sequence[Params]) -> list[list[int]]:
        accepted = inspect.signature(self._make).parameters.values()
        if not any(each.kind is each.VAR_KEYWORD for each in accepted):
            for name in dict.fromkeys(name for params in candidates for name in params):
                require_choice(f"parameter of {self.name}", name, [*(each.name for each in accepted), *TUNABLE_RULES])
        # Targets depend on neither the schedule nor the band, so candidates that differ only there learn once.
        batches: dict[object, list[int]] = {}
        for place, params in enumerate(candidates):
            try:
                self._rules_of(params).periods(self.market.stamps[:1])
                shared: object = tuple((name, id(value)) for name, value in _own(params).items())
            except ParameterError:
                shared = place  # It fails alone.
            batches.setdefault(shared, []).append(place)
        return list(batches.values())

    def log_wealths(self, batch: Sequence[Params], folds: Folds) -> list[list[Floats]]:
        policy, rules = self._bare_policy(batch[0]), [self._rules_of(params) for params in batch]
        runs: list[list[Floats]] = [[] for _ in batch]
        for span in (*folds.spans[1:], folds.whole):
            relatives = self._part(span)[0][1:]
            for own, each, plan in zip(runs, rules, self._plans(policy, rules, span), strict=True):
                own.append(log_wealth_of(relatives, plan, self._costs, each.band))
        # A policy reads no later bar, so the run on the first fold is the start of the run on the whole market.
        return [[own[-1][: folds.spans[0][1] + 1], *own] for own in runs]

    def account(self, params: Params) -> tuple[Account, Costs]:
        rules = self._rules_of(params)
        [plan] = self._plans(self._bare_policy(params), [rules], (0, self.market.n_bars))
        return keep_account(self.market.relatives, plan, self._costs, rules.band), self._costs

    def equal_weights(self) -> Params:
        return Substitute(ConstantRebalanced)

    def policy(self, params: Params) -> PolicyLike:
        policy, rules = self._bare_policy(params), self._rules_of(params)
        return (
            policy
            if rules.rebalance in ("bar", 1) and not rules.band
            else Scheduled(policy, rules.rebalance, rules.band)
        )

    def _plans(self, policy: PolicyLike, rules: Sequence[Rules], span: Span) -> Iterator[Plan]:
        # The market's own stamps, so that a table by row number lines up in every fold.
        stamps = self.market.stamps[span[0] : span[1] + 1]
        planner = Planner(policy, self._assets, self._costs, rules[0])
        yield (plan := planner.advance(*self._part(span), stamps))
        for each in rules[1:]:
            scheduler = Scheduler(each, passive=getattr(policy, "passive", False))
            yield scheduler.advance(plan.targets, plan.status, stamps, planner.requested)

    def _part(self, span: Span) -> tuple[Floats, Bools]:
        if span not in self._parts:
            part = self.market.rows(span[0], span[1] + 1)
            self._parts[span] = part.moves, part.quoted
        return self._parts[span]

    def _bare_policy(self, params: Params) -> PolicyLike:
        policy = (params.strategy if isinstance(params, Substitute) else self._make)(**_own(params))
        require_policy(policy)
        return policy

    def _rules_of(self, params: Params) -> Rules:
        return dataclasses.replace(self._rules, **{name: params[name] for name in TUNABLE_RULES if name in params})


def _own(params: Params) -> Params:
    return {name: value for name, value in params.items() if name not in TUNABLE_RULES}


def _is_policy(strategy: Any) -> bool:
    return hasattr(strategy, "start") and not isinstance(strategy, type)


def _name(strategy: Any) -> str:
    if _is_policy(strategy):
        return label_of(strategy)
    return str(getattr(strategy, "title", "") or getattr(strategy, "__name__", "Policy")).replace("<lambda>", "Policy")


def _maker(strategy: Any) -> Callable[..., PolicyLike]:
    """What builds a policy from the parameters in the grid."""
    if not _is_policy(strategy):
        if not callable(strategy):
            raise ParameterError(f"Expected a policy, its class, or a function that builds one; got {strategy!r}.")
        return functools.partial(strategy)
    if not dataclasses.is_dataclass(strategy):
        return lambda: strategy
    fields = (field.name for field in dataclasses.fields(strategy) if field.init)
    kind: Any = type(strategy)
    return functools.partial(kind, **{name: getattr(strategy, name) for name in fields})
