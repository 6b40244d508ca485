"""What a benchmark case is, and how it is timed."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import universal_bt as ub

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    """Our time for some work, and that of a baseline. Each callable runs the work and returns seconds."""

    name: str
    ours: Callable[[], float]
    baseline: Callable[[], float] | None = None
    baseline_name: str = ""
    target: float | None = None
    """The least that the baseline's time over ours should be."""


def timed(work: Callable[[], object], repeats: int = 5, warm: bool = True) -> Callable[[], float]:
    """The best wall-clock time of `repeats` runs, after one more that compiles."""

    def measure() -> float:
        if warm:
            work()
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return min(times)

    return measure


def classic_path(name: str) -> Path:
    return Path(os.environ["UNIVERSAL_BT_DATA"]) / "classic" / f"{name}.csv.gz"


@cache
def classic(name: str) -> ub.Market:
    """nyse_o, nyse_n or tse."""
    table = pd.read_csv(classic_path(name))
    return ub.Market.from_relatives(table.set_index("Date") if "Date" in table else table, name=name)


@cache
def random_market(n_bars: int, n_assets: int) -> ub.Market:
    """Stock-like daily prices with a common factor."""
    random = np.random.default_rng(0)
    steps = random.normal(0.0003, 0.015, (n_bars + 1, n_assets)) + random.normal(0, 0.01, (n_bars + 1, 1))
    dates = pd.bdate_range("1990-01-01", periods=n_bars + 1)
    return ub.Market(pd.DataFrame(50 * np.exp(steps.cumsum(axis=0)), dates, [f"S{i}" for i in range(n_assets)]))


@cache
def peer_seconds(algorithm: str, market: ub.Market) -> float:
    """The time that universal-portfolios takes for an expression such as `EG(eta=0.05)`, in its own environment."""
    request = json.dumps({"algorithm": algorithm, "relatives": market.relatives.tolist()})
    command = [os.environ["UNIVERSAL_BT_PEER"], str(HERE / "peer.py")]
    return float(subprocess.run(command, input=request, text=True, capture_output=True, check=True).stdout.split()[-1])


def against_peer(name: str, work: Callable[[], object], algorithm: str, market: ub.Market, target: float) -> Case:
    return Case(name, timed(work), lambda: peer_seconds(algorithm, market), f"peer's {algorithm}", target)
