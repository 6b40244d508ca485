"""Holdings through time: what an account that follows a plan owns, trades and pays."""

from dataclasses import dataclass

import numpy as np

from .arrays import Bools, Floats, frozen
from .compiled import step_kernel, vector_kernel
from .costs import Costs, naive_trade, wealth_after_exact_trade
from .gaps import ABSENT, QUOTED, SILENT, Statuses, share_out

_DUST = 1e-14
"""A trade smaller than this share of wealth is rounding error, and is left out of the record."""


@dataclass(frozen=True)
class Plan:
    """What to trade on each of a block of bars. Arrays are bars x assets, or a value a bar."""

    targets: Floats
    """The target decided at each close."""
    goals: Floats
    """The target to trade toward at each close: an earlier one, under a delay."""
    due: Bools
    """Whether the schedule trades at each close."""
    status: Statuses


@dataclass(frozen=True)
class Account:
    """The record of a run, from either engine. Amounts are shares of that row's wealth, so that none overflows."""

    log_wealth: Floats
    """(n + 1,) At each close, before its trades. It starts at 0."""
    held: Floats
    """(n + 1, assets) Each position's value at each close, before its trades."""
    traded: Floats
    """(n + 1, assets) The value bought (+) or sold (-) from that close until the next, fees apart."""
    fees: Floats
    """(n + 1, assets) The commission on those trades."""


def keep_account(relatives: Floats, plan: Plan, costs: Costs, band: float = 0.0) -> Account:
    """Follow a plan of n + 1 rows through n relatives, from cash. Nothing is traded at the last close."""
    shape = plan.goals.shape
    account = Account(np.zeros(shape[0]), np.zeros(shape), np.zeros(shape), np.zeros(shape))
    records = account.log_wealth, account.held, account.traded, account.fees
    _follow(*_inputs(relatives, plan, costs, band), *records)
    return account


def log_wealth_of(relatives: Floats, plan: Plan, costs: Costs, band: float = 0.0) -> Floats:
    """`keep_account(...).log_wealth`, without the cost of recording each asset."""
    log_wealth = np.zeros(len(plan.goals))
    unrecorded = np.empty((0, plan.goals.shape[1]))
    _follow(*_inputs(relatives, plan, costs, band), log_wealth, unrecorded, unrecorded, unrecorded)
    return log_wealth


def _inputs(
    relatives: Floats, plan: Plan, costs: Costs, band: float
) -> tuple[Floats, Floats, Bools, Statuses, float, bool, Floats, Floats]:
    buy, sell = costs.side_rates(relatives.shape[1])
    arrays = frozen(relatives), frozen(plan.goals), frozen(plan.due), frozen(plan.status)
    return *arrays, float(band), costs.exact, buy, sell


@step_kernel
def rebalance(
    held: Floats,
    cash: float,
    goal: Floats,
    status: Statuses,
    due: bool,
    band: float,
    exact: bool,
    buy: Floats,
    sell: Floats,
    after: Floats,
    scratch: Floats,
) -> float:
    """One close's trades: fill `after` with the value of each holding once they are made, and return the cash left.

    `buy` and `sell` come from `costs.side_rates`. `scratch` is working space, 2 x assets.
    """
    target = scratch[0]
    gaps = 0
    for i in range(len(held)):
        gaps += status[i]
        after[i] = held[i]
    free, carried = held, 0.0
    if gaps:
        free = scratch[1]
        for i in range(len(held)):
            cash += held[i] * (1.0 - sell[i]) if status[i] == ABSENT else 0.0
            carried += held[i] if status[i] == SILENT else 0.0
        for i in range(len(held)):
            free[i] = held[i] if status[i] == QUOTED else 0.0
            after[i] = 0.0 if status[i] == ABSENT else held[i]
    if not due:
        return cash

    share_out(goal, status, QUOTED, target)
    wealth, invested = cash, 0.0
    for i in range(len(held)):
        wealth += free[i]
        invested += target[i]
    in_cash = max(1.0 - invested, 0.0)
    if band > 0.0:
        drift = abs(cash - wealth * in_cash)
        for i in range(len(held)):
            drift = max(drift, abs(free[i] - wealth * target[i]))
        if drift <= band * (wealth + carried):
            return cash

    if exact:
        wealth = wealth_after_exact_trade(free, wealth, target, buy, sell)
        for i in range(len(held)):
            after[i] = wealth * target[i]
    else:
        naive_trade(free, wealth, target, buy, after)
    if carried > 0.0:
        for i in range(len(held)):
            after[i] = held[i] if status[i] == SILENT else after[i]
    return wealth * in_cash if in_cash > _DUST else 0.0


@vector_kernel
def _follow(
    relatives: Floats,
    goals: Floats,
    due: Bools,
    status: Statuses,
    band: float,
    exact: bool,
    buy: Floats,
    sell: Floats,
    log_wealth: Floats,
    held_record: Floats,
    traded_record: Floats,
    fee_record: Floats,
) -> None:
    n_bars, n_assets = relatives.shape
    held, after, scratch = np.zeros(n_assets), np.zeros(n_assets), np.zeros((2, n_assets))
    cash = 1.0
    recording = len(held_record) > 0
    for t in range(n_bars):
        cash = rebalance(held, cash, goals[t], status[t], due[t], band, exact, buy, sell, after, scratch)
        if recording:
            for i in range(n_assets):
                change = after[i] - held[i]
                change = change if abs(change) > _DUST else 0.0
                traded_record[t, i] = change
                fee_record[t, i] = max(change * buy[i], -change * sell[i])
        growth = cash
        for i in range(n_assets):
            growth += after[i] * relatives[t, i]
        if growth <= 0.0:
            for later in range(t + 1, n_bars + 1):
                log_wealth[later] = -np.inf
            return
        log_wealth[t + 1] = log_wealth[t] + np.log(growth)
        cash /= growth
        for i in range(n_assets):
            held[i] = after[i] * relatives[t, i] / growth
        if recording:
            for i in range(n_assets):
                held_record[t + 1, i] = held[i]
