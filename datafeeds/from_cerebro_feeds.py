"""The strategies trade any feeds that a Cerebro has, and the Result gives their prices back as a Market."""

import backtrader as bt

import universal_bt as ub
from universal_bt.strategies import EGStrategy, ResultAnalyzer

cerebro = bt.Cerebro()
for name, close in ub.sample("tech").prices[["AAPL", "MSFT"]].items():
    bars = close.to_frame("close").assign(open=close, high=close, low=close, volume=1e9)
    cerebro.adddata(bt.feeds.PandasData(dataname=bars), name=name)  # Or your own feeds.
cerebro.addstrategy(EGStrategy)
cerebro.addanalyzer(ResultAnalyzer, _name="result")

result = cerebro.run()[0].analyzers.result.result()
print(result)
print(ub.backtest(ub.BuyAndHold(), result.market))
