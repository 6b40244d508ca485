"""A report's opening: a few plain sentences, and the comparison table."""

import math

from ..result import Result
from .comparison import Comparison, counted
from .formats import multiple, percent
from .section import Block, Section, table

_HEADLINE = "log_wealth", "cagr", "volatility", "sharpe", "sharpe_error", "max_drawdown", "turnover", "fee_rate"


def summary_section(comparison: Comparison) -> Section:
    per = comparison.per
    caption = (
        f"Wealth starts at 1 and is net of fees. Rates are {per}. Turnover is the value bought plus the value sold, "
        f"and like fees is a share of wealth. Sharpe is in excess of {percent(comparison.risk_free)} {per}, beside "
        "its standard error."
    )
    blocks: list[Block] = [" ".join(_outcome(comparison)), " ".join(_terms(comparison) + _warnings(comparison))]
    return Section("Summary", [*blocks, table(*comparison.shown(*_HEADLINE), caption=caption)])


def _outcome(comparison: Comparison) -> list[str]:
    figures, held = comparison.figures, comparison.held

    def ending(name: str) -> str:
        if figures.at[name, "log_wealth"] == -math.inf:
            return "nothing"
        return f"{multiple(figures.at[name, 'log_wealth'])} ({percent(figures.at[name, 'cagr'])} {comparison.per})"

    def best(results: list[Result]) -> Result:
        return max(results, key=lambda result: figures.at[result.name, "log_wealth"])

    sentences = []
    if online := [result for result in comparison.results if not result.hindsight]:
        leader = best(online)
        rank = f"Of the {len(online)} strategies that could have been followed at the time, " if online[1:] else ""
        verb = "ended highest: it turned" if online[1:] else "turned"
        depth = -figures.at[leader.name, "max_drawdown"]
        fall = f"and at worst stood {percent(depth)} below its peak" if depth else "and never fell"
        sentences.append(f"{rank}{leader.name} {verb} 1 into {ending(leader.name)}, {fall}.")
        baselines = dict.fromkeys([held.name if held else "", comparison.benchmark_name])
        sentences += [f"{name} ended at {ending(name)}." for name in baselines if name not in ("", leader.name)]
    if hindsight := [result for result in comparison.results if result.hindsight]:
        name = best(hindsight).name
        sentences.append(f"{name} reached {ending(name)}, but it was chosen knowing every price in advance.")
    return sentences


def _terms(comparison: Comparison) -> list[str]:
    terms = {(str(result.costs), str(result.rules), result.engine == "broker") for result in comparison.results}
    if len(terms) > 1:
        return ["The runs differ in commission, schedule or broker; Settings lists each."]
    costs, rules, own_broker = terms.pop()
    if own_broker:
        return ["Fills and fees are those of the backtrader broker that ran it."]
    return [f"Commission is {costs}, and the schedule is {rules}."]


def _warnings(comparison: Comparison) -> list[str]:
    results = comparison.results
    sentences = [*comparison.caveats(), *comparison.market.notes[:2]]
    if findings := {str(finding) for result in results for finding in result.findings}:
        sentences.append(f"Data lists {counted(len(findings), 'finding')} in the prices.")
    if failed := sum(len(result.failed_orders) for result in results):
        sentences.append(f"The broker left {counted(failed, 'order')} unfilled.")
    return sentences
