"""The best constant rebalanced portfolio. It reads all prices first, so it is a benchmark that nobody could trade."""

import backtrader as bt

import universal_bt as ub
from universal_bt.datafeeds import add_market
from universal_bt.strategies import BestCRPStrategy, ResultAnalyzer

cerebro = bt.Cerebro()
add_market(cerebro, ub.sample("tech"))
cerebro.broker.setcommission(commission=0.001)
cerebro.addstrategy(BestCRPStrategy)
cerebro.addanalyzer(ResultAnalyzer, _name="result")
(strategy,) = cerebro.run()

print(strategy.analyzers.result.result())
print(strategy.next_weights.round(3).to_string())
