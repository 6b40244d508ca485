"""Writes docs/results.md: every strategy on four markets, with and without fees and late fills.

    python benchmarks/results_page.py

UNIVERSAL_BT_DATA names the folder that holds classic/nyse_o.csv.gz, and the sp500 sample needs the `samples` extra.
"""

import os
import sys
from collections.abc import Iterator

from harness import HERE, classic

import universal_bt as ub
from universal_bt.analysis import Basket
from universal_bt.policies.catalog import catalog

SETTINGS = {
    "No fees": {},
    "10 bp": {"commission": 0.001},
    "A bar late": {"delay": 1},
    "Both": {"commission": 0.001, "delay": 1},
}
POLICIES = dict(sorted({Basket.key: Basket, **catalog()}.items()))
VARIANTS = {"olmar": {"average": "exponential"}, "tco": {"variant": 2}}
HINDSIGHT = {"bcrp": ("Best CRP", ub.best_crp), "best-stock": ("Best stock", ub.best_stock)}

INTRODUCTION = """\
# Results

Final wealth from 1, for every strategy with its [default parameters](strategies.md), trading on every bar.
`python benchmarks/results_page.py` writes this page.

| Column | Means |
|---|---|
| No fees | Fills at the close that decided the trade, as in the papers |
| 10 bp | The same fills, with a fee of 0.1% on each side |
| A bar late | No fees, and fills at the next close |
| Both | The fee and the late fills |
| Turnover | Value bought plus value sold, as a share of wealth, on the mean bar at 10 bp. The most is 200% |

The huge figures are not returns that anyone could have had. They need a trade at the very close that gave the signal,
in any size, with no spread. Each market holds only stocks that survived, which flatters buying losers, and the
defaults were published with results on the first three. Judge a strategy by its Both column, beside `hold` and `crp`.
"""


def figure(wealth: float) -> str:
    if not 0.001 <= wealth < 1e6:
        return f"{wealth:.1e}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return f"{wealth:,.0f}" if wealth >= 99.95 else f"{wealth:#.3g}"


def row(spec: str, name: str, results: list[ub.Result]) -> str:
    turnover = results[1].turnover.iloc[1:-1].mean()
    return f"| `{spec}` | {name} | {' | '.join(figure(result.final_wealth) for result in results)} | {turnover:.1%} |"


def table(market: ub.Market) -> Iterator[str]:
    yield f"| Key | Strategy | {' | '.join(SETTINGS)} | Turnover |\n|---|---|{'--:|' * (len(SETTINGS) + 1)}"
    for key, kind in POLICIES.items():
        for parameters in [{}, VARIANTS[key]] if key in VARIANTS else [{}]:
            spec = key + "".join(f":{name}={value}" for name, value in parameters.items())
            results = [ub.backtest(kind(**parameters), market, **setting) for setting in SETTINGS.values()]
            yield row(spec, kind().label, results)
    for key, (name, choose) in HINDSIGHT.items():
        results = [ub.backtest(choose(market, **setting), market, **setting) for setting in SETTINGS.values()]
        yield row(key, f"{name} (hindsight)", results)


def main() -> None:
    if "UNIVERSAL_BT_DATA" not in os.environ:
        sys.exit("Set UNIVERSAL_BT_DATA to the folder that holds classic/nyse_o.csv.gz; see CONTRIBUTING.md.")
    markets = [
        ("nyse_o", classic("nyse_o"), "collected by Hal Stern; values from the OLPS toolbox"),
        ("nyse_n", classic("nyse_n"), "collected by Györfi and others, extended by Bin Li; values from OLPS"),
        ("tse", classic("tse"), "collected by Borodin, El-Yaniv and Gogan; values from OLPS"),
        ("sp500", ub.sample("sp500"), "from the skfolio package"),
    ]
    lines = [INTRODUCTION]
    for name, market, credit in markets:
        span = f", {market.index[1].year} to {market.index[-1].year}" if market.dated else ""
        lines += [f"## {name}\n", f"{market.n_assets} stocks, {market.n_bars:,} days{span}, {credit}.\n"]
        lines += [*table(market), ""]
    (HERE.parent / "docs" / "results.md").write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
