"""The Result: one run of one strategy, from either engine. Everything downstream reads only this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats
from .costs import Costs
from .gaps import ABSENT, GapTracker
from .guarantee import Guarantee, assess
from .hindsight import best_crp
from .ledger import Account
from .market import Market
from .market.validation import bar_name
from .metrics import wealth_metrics
from .policies.protocol import PolicyLike
from .rules import MAX_GAP, Rules


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A run on a market of n bars. Series and tables have n + 1 rows, one for each close, unless they say otherwise."""

    name: str
    market: Market
    account: Account
    targets: Floats
    policy: PolicyLike | None = None
    """None for a backtrader strategy that is not a policy, as are `costs` and `rules`."""
    costs: Costs | None = None
    rules: Rules | None = None
    engine: str = "array"
    """`array` from `backtest`, `backtrader` from `run_cerebro`, or `broker` from a Cerebro that the user set up."""
    learner_figures: Mapping[str, Any] = field(default_factory=dict)
    """What the learner reported. Read it through `diagnostics`."""
    failed_orders: tuple[str, ...] = ()
    """A sentence for each order that the broker did not fill."""
    engine_notes: tuple[str, ...] = ()
    """What the engine has to say about the run. Read it through `notes`."""

    @property
    def hindsight(self) -> bool:
        """Whether the strategy was chosen with knowledge of the whole market."""
        return bool(getattr(self.policy, "hindsight", False))

    @property
    def log_wealth(self) -> pd.Series:
        """The logarithm of `wealth`, which stays finite where that overflows."""
        return self._series(self.account.log_wealth)

    @property
    def wealth(self) -> pd.Series:
        """The account's value at each close, before that close's trades. It starts at 1."""
        return self._series(self._wealth())

    @property
    def final_wealth(self) -> float:
        return float(self._wealth()[-1])

    @property
    def returns(self) -> pd.Series:
        """n rows: each bar's simple return after fees, by the date on which the bar ends."""
        logs = self.account.log_wealth
        with np.errstate(invalid="ignore"):
            returns = np.where(np.isneginf(logs[:-1]), 0.0, np.expm1(np.diff(logs)))
        return pd.Series(returns, self.market.index[1:], name=self.name)

    @property
    def weights(self) -> pd.DataFrame:
        """The target decided at each close, from prices up to it. What a row leaves of 1 is cash."""
        return self._table(self.targets)

    @property
    def next_weights(self) -> pd.Series:
        """The target decided at the last close, which is the Series' name."""
        return pd.Series(self.targets[-1].copy(), list(self.market.assets), name=self.market.index[-1])

    @property
    def holdings(self) -> pd.DataFrame:
        """Each position's share of wealth at each close, before that close's trades."""
        return self._table(self.account.held)

    @property
    def turnover(self) -> pd.Series:
        """The value bought plus the value sold at each close, as a share of wealth."""
        return self._series(np.abs(self.account.traded).sum(axis=1))

    @property
    def fees(self) -> pd.Series:
        """The commission paid at each close, in the units of `wealth`."""
        return self._series(self.account.fees.sum(axis=1) * self._wealth())

    def trades(self, capital: float = 1.0) -> pd.DataFrame:
        """A row per trade, sales first, for an account that starts with `capital`.

        `shares` and `value` (shares x price) are negative for a sale. `cash` is the balance after the trade: the one
        before, less `value` and `fee`.
        """
        traded = self.account.traded
        rows, columns = np.nonzero((traded != 0) | (self.account.fees != 0))
        order = np.lexsort((traded[rows, columns] > 0, rows))
        rows, columns = rows[order], columns[order]
        wealth = capital * self._wealth()[rows]
        value, fee = traded[rows, columns] * wealth, self.account.fees[rows, columns] * wealth
        price = self.market.prices.ffill().to_numpy()[rows, columns]
        opening_cash = (1 - self.account.held.sum(axis=1))[rows] * wealth
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = value / price
        return pd.DataFrame(
            {
                "date": self.market.index[rows],
                "asset": np.array(self.market.assets, dtype=object)[columns],
                "side": np.where(value > 0, "buy", "sell"),
                "shares": shares,
                "price": price,
                "value": value,
                "fee": fee,
                "cash": opening_cash - pd.Series(value + fee).groupby(rows).cumsum().to_numpy(),
            }
        )

    @property
    def diagnostics(self) -> dict[str, Any]:
        """What the policy reports about itself, such as its sampling error. Figures through time carry the dates."""
        return {name: self._dated(figure) for name, figure in self.learner_figures.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know: about the data, about holdings turned to cash, and about the run."""
        return (*self.market.notes, *self._write_offs(), *self.engine_notes)

    def metrics(self) -> pd.Series:
        """The usual figures, by name."""
        return wealth_metrics(self.log_wealth).rename(self.name)

    def guarantee(self, best_log_wealth: float | None = None) -> Guarantee:
        """Regret against the best CRP in hindsight, beside the policy's proven bound.

        The best CRP pays the same commission and trades on every bar. Pass its final log wealth if that is known.
        """
        if best_log_wealth is None:
            best_log_wealth = best_crp(self.market, self.costs or 0.0).log_wealth
        regret = best_log_wealth - float(self.account.log_wealth[-1])
        return assess(regret, self.policy, self.market, self.costs, self.rules, own_broker=self.engine == "broker")

    def __repr__(self) -> str:
        return f"<Result {self.name}: final wealth {self.final_wealth:.6g} after {self.market.n_bars:,} bars>"

    def _write_offs(self) -> list[str]:
        market, max_gap = self.market, self.rules.max_gap if self.rules else MAX_GAP
        _, status = GapTracker(market.n_assets, max_gap).advance(market.moves, market.quoted)
        sold = np.argwhere((status == ABSENT) & (self.account.traded < 0))
        return [
            f"{market.assets[column]} had no price for {max_gap} bars, so on {bar_name(market.index[row])} "
            "the holding was turned to cash at its last price."
            for row, column in sold
        ]

    def _wealth(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(self.account.log_wealth)

    def _series(self, values: Floats) -> pd.Series:
        return pd.Series(values, self.market.index, name=self.name, copy=True)

    def _table(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self.market.index, list(self.market.assets), copy=True)

    def _dated(self, figure: Any) -> Any:
        """A figure with a row a close gains the dates. Rows from a warm-up before the first close are dropped."""
        index = self.market.index
        if not isinstance(figure, np.ndarray | pd.DataFrame) or not figure.ndim or len(figure) < len(index):
            return figure
        table = pd.Series(figure) if figure.ndim == 1 else pd.DataFrame(figure)
        return table.iloc[-len(index) :].set_axis(index)
