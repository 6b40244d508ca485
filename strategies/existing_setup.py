"""UNIVERSAL on 70% of an account that already has feeds, a broker, analyzers and a strategy."""

import backtrader as bt

import universal_bt as ub
from universal_bt.strategies import ResultAnalyzer, UniversalStrategy


class Crossover(bt.Strategy):
    def __init__(self) -> None:
        self.feed = self.getdatabyname("NFLX")
        self.signal = bt.ind.CrossOver(self.feed, bt.ind.SMA(self.feed, period=10))

    def next(self) -> None:
        if self.signal:
            self.order_target_size(self.feed, 100 if self.signal > 0 else 0)


# What was there already.
cerebro = bt.Cerebro()
for name, closes in (100 * ub.sample("tech").prices).items():
    bars = closes.to_frame("close").assign(open=closes, high=closes * 1.01, low=closes * 0.99)
    cerebro.adddata(bt.feeds.PandasData(dataname=bars), name=name)
cerebro.broker.setcash(100_000)
cerebro.broker.setcommission(commission=0.0005)
cerebro.broker.set_slippage_perc(0.001)
cerebro.addstrategy(Crossover)
cerebro.addanalyzer(bt.analyzers.DrawDown)

# What is new.
cerebro.addstrategy(UniversalStrategy, assets=["AAPL", "AMZN", "GOOG", "MSFT"], fraction=0.7, lot=1, band=0.01)
cerebro.addanalyzer(ResultAnalyzer, _name="result")

for strategy in cerebro.run():
    result = strategy.analyzers.result.result()
    print(result, f"with {len(result.failed_orders)} failed orders")
print(f"The whole account: {cerebro.broker.getvalue():,.2f}")
