"""An account on paper, through which a policy made of others knows what they hold and what they have paid."""

import numpy as np

from ..arrays import Bools, Floats, frozen
from ..compiled import vector_kernel
from ..costs import Costs
from ..gaps import QUOTED, Statuses
from ..ledger import rebalance

_RUINED = -1e300
"""The log wealth of an account that has lost everything. It is finite, so that ruined accounts compare as equals."""


class PaperAccount:
    """Starts in cash, and trades as the ledger does."""

    def __init__(self, n_assets: int, costs: Costs, band: float = 0.0) -> None:
        self._terms = float(band), costs.exact, *costs.side_rates(n_assets)
        self._held = np.zeros(n_assets)
        self._cash_and_log_wealth = np.array([1.0, 0.0])

    def follow(
        self, relatives: Floats, goals: Floats, due: Bools, status: Statuses | None = None
    ) -> tuple[Floats, Floats]:
        """Hold through each bar, then trade toward its goal if that is due. The first row is the first close: all 1.

        Returns, for each close, the weights that make a real account do the same, and the log of the wealth that they
        apply to: before fees under naive rebalancing, and after them under the exact model.
        """
        weights, log_wealth = np.empty(relatives.shape), np.empty(len(relatives))
        state = self._held, self._cash_and_log_wealth
        status = np.full(relatives.shape, QUOTED, dtype=np.int8) if status is None else status
        _follow(
            frozen(relatives), frozen(goals), frozen(due), frozen(status), *self._terms, *state, weights, log_wealth
        )
        return weights, log_wealth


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
    held: Floats,
    cash_and_log_wealth: Floats,
    weights: Floats,
    log_wealths: Floats,
) -> None:
    n_assets = len(held)
    before, scratch = np.zeros(n_assets), np.zeros((2, n_assets))
    cash, log_wealth = cash_and_log_wealth[0], cash_and_log_wealth[1]
    for t in range(len(relatives)):
        growth = cash
        for i in range(n_assets):
            growth += held[i] * relatives[t, i]
        if growth <= 0.0:
            cash, growth, log_wealth = 1.0, 1.0, _RUINED
        log_wealth += np.log(growth)
        for i in range(n_assets):
            before[i] = held[i] * relatives[t, i] / growth
        cash = rebalance(before, cash / growth, goals[t], status[t], due[t], band, exact, buy, sell, held, scratch)
        left, moved = cash, 0.0
        for i in range(n_assets):
            left += held[i]
            moved += abs(held[i] - before[i]) if status[t, i] == QUOTED else 0.0
        for i in range(n_assets):
            weights[t, i] = goals[t, i] if moved > 0.0 else held[i]
        log_wealths[t] = log_wealth + np.log(left) if exact else log_wealth
    cash_and_log_wealth[0], cash_and_log_wealth[1] = cash, log_wealth
