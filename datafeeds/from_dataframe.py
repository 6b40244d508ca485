"""A DataFrame of closes in both engines. A frame from yfinance goes into Market the same way."""

import backtrader as bt

import universal_bt as ub
from universal_bt.datafeeds import add_market
from universal_bt.strategies import EGStrategy

closes = ub.sample("tech").prices[["AAPL", "MSFT", "NFLX"]]  # Yours: dates as the index, a column per asset.
closes.loc[:"2018-06", "NFLX"] = None  # A blank is a missing price: here, a late listing.
market = ub.Market(closes, name="My prices")
print(ub.backtest(ub.ExponentiatedGradient(), market))

cerebro = bt.Cerebro()
add_market(cerebro, market)
cerebro.addstrategy(EGStrategy)
cerebro.run()
print(f"Cerebro: {cerebro.broker.startingcash:,.0f} became {cerebro.broker.getvalue():,.0f}")
