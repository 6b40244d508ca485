"""Report on a backtrader strategy of your own. The one line to add is the ResultAnalyzer."""

import backtrader as bt

import universal_bt as ub
from universal_bt.datafeeds.feed import add_market
from universal_bt.strategies import ResultAnalyzer


class LongShortMomentum(bt.Strategy):
    """Every fourth bar, buy the two assets that have risen most, and short the one that has risen least."""

    params = (("lookback", 12),)

    def next(self) -> None:
        if len(self) <= self.p.lookback or len(self) % 4:
            return
        ranked = sorted(self.datas, key=lambda feed: feed.close[0] / feed.close[-self.p.lookback])
        for feed, weight in zip(ranked, [-0.2, *[0.0] * (len(ranked) - 3), 0.4, 0.4], strict=True):
            self.order_target_percent(feed, weight)


market = ub.sample("tech")
cerebro = bt.Cerebro(stdstats=False)
add_market(cerebro, market)
cerebro.broker.setcash(100_000)
cerebro.broker.setcommission(0.001)
cerebro.addstrategy(LongShortMomentum)
cerebro.addanalyzer(ResultAnalyzer, _name="report")

own = cerebro.run()[0].analyzers.report.result()
print(own)
print("Wrote", ub.write_report(own, "own_strategy.html", benchmark=ub.backtest(ub.BuyAndHold(), market, 0.001)))
