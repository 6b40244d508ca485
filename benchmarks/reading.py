"""Reading a file of 500 assets x 6,300 bars, against pandas.read_csv alone on the same file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from harness import Case, random_market, timed

import universal_bt as ub


def cases() -> Iterator[Case]:
    prices = random_market(6_300, 500).prices.rename_axis(index="Date", columns="Ticker")
    cents = (prices + 1).round(2)
    shapes = {
        "a column per asset": (prices, {}),
        "a column per asset, in cents": (cents, {}),
        "semicolons and decimal commas": (cents, {"sep": ";", "decimal": ","}),
        "a row per date and ticker": (cents.stack().rename("Close"), {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for number, (shape, (table, dialect)) in enumerate(shapes.items()):
            path = Path(folder) / f"{number}.csv"
            table.to_csv(path, **dialect)
            ours, baseline = partial(ub.read_prices, path), partial(pd.read_csv, path, **dialect)
            yield Case(f"read_prices, 500 x 6,300, {shape}", timed(ours, 3), timed(baseline, 3), "read_csv", 1 / 3)
