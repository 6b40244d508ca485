"""Backtest price files: python from_files.py prices.xlsx, or a folder, or "prices/*.csv"."""

import sys
import tempfile
from pathlib import Path

import universal_bt as ub

if paths := sys.argv[1:]:
    market = ub.read_prices(paths)
else:
    print("No files were given, so this writes two as different vendors would.")
    prices = ub.sample("tech").prices
    with tempfile.TemporaryDirectory() as folder:
        american = prices["AAPL"][::-1].map("${:.4f}".format).rename("Close/Last")
        american.to_csv(Path(folder, "AAPL.csv"), date_format="%m/%d/%Y")
        german = prices["MSFT"]["2018-03":].rename("Schlusskurs").rename_axis("Datum")
        german.to_csv(Path(folder, "MSFT.csv"), sep=";", decimal=",", date_format="%d.%m.%Y")
        market = ub.read_prices(folder)

print(market.coverage(), *market.findings, sep="\n")
print(ub.backtest(ub.ExponentiatedGradient(), market, commission=0.001))
