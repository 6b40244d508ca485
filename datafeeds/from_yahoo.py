"""Backtest Yahoo tickers: python from_yahoo.py AAPL MSFT VOD.L"""

import sys

import universal_bt as ub

if tickers := sys.argv[1:]:
    try:
        # Adjusted closes in the first ticker's currency. They are cached, and offline=True reads the cache alone.
        market = ub.download(tickers, start="2015")
    except ub.datafeeds.DownloadError as error:
        sys.exit(str(error))
else:
    print("No tickers were given, so this runs on a sample.")
    market = ub.sample("tech")

print(market, *market.notes, *market.findings, sep="\n")
print(ub.backtest(ub.ExponentiatedGradient(), market, commission=0.001, rebalance="monthly"))
