"""Cover's UNIVERSAL portfolio. Its lockboxes take their commission rate from the broker."""

import backtrader as bt

import universal_bt as ub
from universal_bt.datafeeds import add_market
from universal_bt.strategies import ResultAnalyzer, UniversalStrategy

cerebro = bt.Cerebro()
add_market(cerebro, ub.sample("tech"))
cerebro.broker.setcash(100_000)
cerebro.broker.setcommission(commission=0.001)
cerebro.addstrategy(UniversalStrategy)
cerebro.addanalyzer(ResultAnalyzer, _name="result")
(strategy,) = cerebro.run()

result = strategy.analyzers.result.result()
print(f"Final value: {cerebro.broker.getvalue():,.2f}")
print(result.guarantee())
print(result.next_weights.round(3).to_string())
