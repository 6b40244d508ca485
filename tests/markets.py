"""Markets that several test files use."""

import numpy as np
import pandas as pd

import universal_bt as ub


def random_prices(n_bars=120, n_assets=4, seed=0, volatility=0.03):
    steps = np.random.default_rng(seed).normal(0.0003, volatility, (n_bars + 1, n_assets))
    dates = pd.bdate_range("2020-01-02", periods=n_bars + 1)
    return pd.DataFrame(50 * np.exp(steps.cumsum(axis=0)), dates, [f"S{i}" for i in range(n_assets)])


def random_market(*args, **kwargs):
    return ub.Market(random_prices(*args, **kwargs))


def gappy_prices(n_bars=120, seed=0):
    """S0 is whole, S1 has holidays and a long suspension, S2 lists late, and S3 is delisted."""
    prices = random_prices(n_bars, 4, seed)
    prices.iloc[[5, 6, 21, 22, 100], 1] = np.nan
    prices.iloc[50:80, 1] = np.nan
    prices.iloc[:30, 2] = np.nan
    prices.iloc[70:, 3] = np.nan
    return prices
