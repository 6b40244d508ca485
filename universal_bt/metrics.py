"""Figures from a wealth series."""

import numpy as np
import pandas as pd


def wealth_metrics(log_wealth: pd.Series) -> pd.Series:
    """Total return and the deepest drawdown."""
    logs = log_wealth.to_numpy()
    return pd.Series(
        {"total_return": np.expm1(logs[-1]), "max_drawdown": np.expm1((logs - np.maximum.accumulate(logs)).min())}
    )
