"""The array engine: a whole backtest in a few compiled calls."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .costs import Commission, as_costs
from .errors import ParameterError
from .ledger import keep_account
from .market import Market, require_market
from .planner import market_costs, plan_market
from .policies.protocol import PolicyLike, label_of
from .result import Result
from .rules import MAX_GAP, Rules


def backtest(
    policy: PolicyLike,
    market: Market,
    commission: Commission = 0.0,
    rebalance: str | int = "bar",
    band: float = 0.0,
    delay: int = 0,
    max_gap: int = MAX_GAP,
) -> Result:
    """Run a policy on a market, from cash, with fills at the close that decided them.

    Parameters
    ----------
    commission
        A fee per side on traded value (0.001 is 10 bp), or `NaiveRebalance(c)`, or `ExactRebalance(buy, sell)`.
    rebalance
        `"bar"`, `"daily"`, `"weekly"`, `"monthly"`, `"quarterly"`, `"yearly"` or a number of bars. The account trades
        on the first bar of each period and holds its shares in between. The policy learns from every bar.
    band
        Skip a trade unless some weight is off target by more than this.
    delay
        Fill this many bars after the decision.
    max_gap
        Sell a holding at its last price once it has had no price for this many bars.
    """
    require_market(market)
    costs, rules = market_costs(as_costs(commission), market), Rules(rebalance, band, delay, max_gap)
    plan, figures = plan_market(policy, market, costs, rules)
    account = keep_account(market.relatives, plan, costs, rules.band)
    return Result(label_of(policy), market, account, plan.targets, policy, costs, rules, learner_figures=figures)


def compare(
    policies: Iterable[PolicyLike] | Mapping[str, PolicyLike],
    market: Market,
    commission: Commission = 0.0,
    **rules: Any,
) -> list[Result]:
    """`backtest` for each policy, in order and under distinct names. A mapping gives its own names."""
    if not isinstance(policies, Iterable) or isinstance(policies, str):
        raise ParameterError(f"compare takes a list of policies; got {policies!r}.")
    Rules.of(rules)
    if isinstance(policies, Mapping):
        named = policies.items()
        return [replace(backtest(policy, market, commission, **rules), name=str(name)) for name, policy in named]
    return with_distinct_names(backtest(policy, market, commission, **rules) for policy in policies)


def with_distinct_names(results: Iterable[Result]) -> list[Result]:
    """The same results, with a number after any name that came before."""
    uses: Counter[str] = Counter()
    distinct = []
    for result in results:
        uses[result.name] += 1
        distinct.append(
            replace(result, name=f"{result.name} #{uses[result.name]}") if uses[result.name] > 1 else result
        )
    return distinct
