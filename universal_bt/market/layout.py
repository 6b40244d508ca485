"""From tables of bars, as yfinance and price files lay them out, to adjusted closes and the fields beside them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..errors import DataError
from .columns import BAR_ROLES, PRICE_ROLES, is_one_assets, role_of

Tables = dict[str, pd.DataFrame]
"""A table with a column per asset for `close`, and for each other field that is known."""


def price_level(levels: Sequence[Sequence[str]]) -> int | None:
    """Which of two rows of column names gives the fields, where the other gives the assets."""
    shares = [
        np.mean([role_of(name) is not None for name in names]) * any(role_of(name) in PRICE_ROLES for name in names)
        for names in levels
    ]
    return int(np.argmax(shares)) if max(shares) > 0 else None


def by_role(frame: pd.DataFrame, asset: str) -> Tables:
    """A frame's columns, a table for each role. `asset` names the one asset of a frame such as `Ticker.history`'s."""
    levels = [[str(name) for name in frame.columns.get_level_values(n)] for n in range(frame.columns.nlevels)]
    if len(levels) == 1:
        if not is_one_assets(levels[0]):
            return {"close": frame}
        levels.append([asset] * frame.shape[1])
    level = price_level(levels) if len(levels) == 2 else None
    if level is None:
        raise DataError(
            "Columns with several levels need one level of assets and one of fields, with Close or Adj Close among "
            f"them; the first column is {frame.columns[0]!r}. Select the closes, a column per asset."
        )
    roles, assets = np.array([role_of(name) for name in levels[level]]), pd.Index(levels[1 - level])
    tables = {role: frame.loc[:, roles == role].set_axis(assets[roles == role], axis=1) for role in BAR_ROLES}
    return {role: table for role, table in tables.items() if table.shape[1]}


def adjusted(tables: Mapping[str, pd.DataFrame]) -> Tables:
    """Each asset's best price as its close, with its open, high and low adjusted to match.

    The tables, by role, hold floats on one index. Dividends are never added: a close beside them already has them.
    """
    quoted = [tables[role] for role in PRICE_ROLES[1:] if role in tables]
    fields = {role: tables[role] for role in BAR_ROLES if role in tables and role not in PRICE_ROLES}
    if "adjusted" not in tables or not quoted:
        return {"close": first_known(quoted or [tables["adjusted"]]), **fields}
    close = first_known([tables["adjusted"], *quoted], order=quoted[0].columns)
    unadjusted = first_known([*quoted, close], order=close.columns)
    factor = close / unadjusted.where(unadjusted > 0)
    scaled = {role: table if role == "volume" else table * factor for role, table in fields.items()}
    return {"close": close, "unadjusted": unadjusted, **scaled}


def first_known(tables: Sequence[pd.DataFrame], order: Sequence[str] = ()) -> pd.DataFrame:
    """For each asset, its whole column from the first table in which that is not blank. Columns are never spliced."""
    if len(tables) == 1:
        return tables[0]
    assets = list(dict.fromkeys([*order, *(asset for table in tables for asset in table.columns)]))
    if assets == tables[0].columns.tolist() and not np.isnan(tables[0].to_numpy()).all(axis=0).any():
        return tables[0]
    known = pd.concat([table.dropna(axis=1, how="all") for table in tables], axis=1)
    return known.loc[:, ~known.columns.duplicated()].reindex(columns=assets)


def on_local_dates(tables: Tables) -> Tables:
    """The tables by date alone, if each asset has one bar a day. Bars within a day are left as they are."""
    close = tables["close"]
    if not isinstance(close.index, pd.DatetimeIndex) or (close.index.tz is None and close.index.is_normalized):
        return tables
    if (dates := _local_dates(close.index)).is_unique:
        return {key: table.reindex(close.index).set_axis(dates) for key, table in tables.items()}
    rows = {asset: np.flatnonzero(column.notna()) for asset, column in close.items()}
    days = {}
    for asset, quoted in rows.items():
        days[asset] = _local_dates(close.index[quoted])
        if days[asset].has_duplicates:
            return tables
    return {
        key: pd.DataFrame({asset: table[asset].iloc[rows[asset]].set_axis(days[asset]) for asset in rows})
        for key, unaligned in tables.items()
        for table in [unaligned.reindex(columns=close.columns)]
    }


def _local_dates(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    days = stamps.tz_localize(None).normalize()
    # Midnight on an exchange, told in a zone to its west, is late on the day before: Sunday to Thursday. Exchanges
    # that really trade on those days have closed by these hours.
    late = (stamps.hour >= (13 if str(stamps.tz) == "UTC" else 18)) & (stamps.minute % 30 == 0)
    weekdays = set(stamps.day_of_week[late])
    return days + pd.to_timedelta(late.astype(int), unit="D") if 6 in weekdays and 4 not in weekdays else days
