"""A template for your own policy: written once, checked, and run on both engines."""

from dataclasses import dataclass

import backtrader as bt
import numpy as np

import universal_bt as ub
from universal_bt.costs import Costs
from universal_bt.datafeeds import add_market
from universal_bt.strategies import PolicyStrategy


@dataclass(frozen=True)
class Trend(ub.Policy):
    """Weight each asset by its growth, with older bars counting for less. A policy holds parameters only."""

    memory: float = 0.9

    def start(self, n_assets: int, costs: Costs) -> ub.Learner:
        return TrendLearner(n_assets, self.memory)


class TrendLearner(ub.Learner):
    """The learner holds all the state."""

    def __init__(self, n_assets: int, memory: float) -> None:
        super().__init__(weights=np.full(n_assets, 1 / n_assets))
        self.memory, self.growth = memory, np.ones(n_assets)

    def learn(self, relatives: np.ndarray, targets: np.ndarray) -> None:
        """Row t of `targets` may use the rows of `relatives` up to t."""
        for t, relative in enumerate(relatives):
            self.growth = self.growth**self.memory * relative
            targets[t] = self.growth / self.growth.sum()


ub.check_policy(Trend())  # Catches look-ahead and invalid weights.
market = ub.sample("tech")
print(ub.backtest(Trend(), market, commission=0.001))

cerebro = bt.Cerebro()
add_market(cerebro, market)
cerebro.broker.setcommission(commission=0.001)
cerebro.addstrategy(PolicyStrategy, policy=Trend())
(strategy,) = cerebro.run()
print(strategy.result(), "with each order filled a bar later")
