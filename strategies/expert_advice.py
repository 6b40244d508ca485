"""Expert advice, with two backtrader indicators as the forecasters. Each gives the chance that an asset rises."""

import backtrader as bt

import universal_bt as ub
from universal_bt.datafeeds import add_market
from universal_bt.strategies import ExpertAdviceStrategy, IndicatorForecaster, ResultAnalyzer

forecasters = {
    "RSI reversal": IndicatorForecaster(lambda feed: 0.5 + (50 - bt.ind.RSI(feed, safediv=True)) / 500),
    "Above its average": IndicatorForecaster(lambda feed: 0.45 + 0.1 * (feed.close > bt.ind.SMA(feed, period=10))),
}

cerebro = bt.Cerebro()
add_market(cerebro, ub.sample("tech"))
cerebro.broker.setcommission(commission=0.001)
cerebro.addstrategy(ExpertAdviceStrategy, forecasters=forecasters)
cerebro.addanalyzer(ResultAnalyzer, _name="result")
(strategy,) = cerebro.run()

result = strategy.analyzers.result.result()
print(result)
print(result.diagnostics["expert_weights"].iloc[-1].round(3).to_string())
