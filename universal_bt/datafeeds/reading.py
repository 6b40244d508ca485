"""From a grid of cells to tables of numbers by date and asset."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools, Floats, Ints
from ..errors import DataError
from ..market.columns import PRICE_ROLES, role_of
from ..market.dates import read_dates
from ..market.layout import Tables, adjusted, on_local_dates
from ..market.validation import bar_name, require_size
from .checks import look_like_bars
from .grid import Grid
from .numbers import PADDING, Numbers, read_numbers
from .options import Options
from .schema import Schema, folded_name, unclear_price

_SUMMARY = re.compile(r"\W*(grand )?(totals?|sum|summe|average|mean|min(imum)?|max(imum)?|count)\W*", re.IGNORECASE)


def read_tables(grid: Grid, schema: Schema, options: Options, asset: str) -> Tables:
    """A grid's adjusted closes and other fields, a row per bar. `asset` names one that the grid does not."""
    numbers = _numbers(grid, schema, options)
    priced = np.logical_or.reduce([~np.isnan(numbers[n].values) | numbers[n].unread for n in schema.prices])
    numbered = np.logical_or.reduce([~np.isnan(column.values) for column in numbers.values()])
    if schema.dates:
        index = _index(grid, schema, options, priced & numbered)
        rows = np.flatnonzero(index.notna())
    else:
        index, rows = pd.Index(np.cumsum(priced) - 1), np.flatnonzero(priced)
    if not priced[rows].any():
        raise DataError("It has no row with a date and a price.")
    _refuse_bad_rows(grid, schema, numbers, index, rows, numbered)
    kept = slice(None) if len(rows) == len(index) else rows
    columns = _one_column_each(grid, schema, {n: column.values[kept] for n, column in numbers.items()})
    index = index[kept]
    if index.dtype.kind == "f" and not (index % 1).to_numpy().any():
        index = index.astype(np.int64)
    if schema.ticker is not None:
        values = {role: by_asset[""] for role, by_asset in columns.items()}
        return on_local_dates(adjusted(_pivoted(grid, schema.ticker, values, index, rows, options)))
    tables = {}
    for role, by_asset in columns.items():
        require_size(len(index), len(by_asset))
        names = [name or asset for name in by_asset]
        table = pd.DataFrame(np.array(list(by_asset.values())).T, index, names, copy=False)
        tables[role] = merged([table], strict=role in PRICE_ROLES)
    return on_local_dates(adjusted(tables))


def merged(tables: Sequence[pd.DataFrame], strict: bool) -> pd.DataFrame:
    """One table with a row for each bar. Rows may repeat a value or fill blanks; under `strict` they must agree."""
    if len(tables) == 1 and tables[0].index.is_unique:
        return tables[0]
    rows, bars = pd.factorize(tables[0].index.append([table.index for table in tables[1:]]))
    columns, assets = pd.factorize(tables[0].columns.append([table.columns for table in tables[1:]]))
    whole = _Assembly(bars, assets.tolist(), strict)
    for table in tables:
        (own_rows, rows), (own_columns, columns) = np.split(rows, [len(table)]), np.split(columns, [table.shape[1]])
        whole.put(own_rows[:, None], own_columns[None, :], table.to_numpy())
    return whole.table()


class _Assembly:
    """A table that is filled from values with their rows and columns."""

    def __init__(self, bars: pd.Index, assets: list[str], strict: bool) -> None:
        require_size(len(bars), len(assets))
        self._bars, self._assets, self._strict = bars, assets, strict
        self._values = np.full((len(bars), len(assets)), np.nan)
        self._filled = False

    def put(self, rows: Ints, columns: Ints, values: Floats) -> None:
        cells, given = (rows * len(self._assets) + columns).ravel(), values.ravel()
        if (blank := np.isnan(given)).any():
            cells, given = cells[~blank], given[~blank]
        flat = self._values.ravel()
        before = flat[cells] if self._filled else None
        flat[cells], self._filled = given, True
        if not self._strict:
            return
        other = flat[cells] if before is None else np.where(np.isnan(before), flat[cells], before)
        for clash in np.flatnonzero(other != given)[:1]:
            row, column = divmod(int(cells[clash]), len(self._assets))
            raise DataError(
                f"{bar_name(self._bars[row])} appears more than once for {self._assets[column]!r}, at "
                f"{given[clash]:.10g} and {other[clash]:.10g}. Remove one, or, if they are different assets, name "
                "the column of assets with ticker_column (--ticker-column)."
            )

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._values, self._bars, self._assets, copy=False)


def _numbers(grid: Grid, schema: Schema, options: Options) -> dict[int, Numbers]:
    columns = read_numbers([grid.columns[n] for n in schema.numbers], options.decimal, grid.point_is_usual)
    numbers = dict(zip(schema.numbers, columns, strict=True))
    for n in schema.prices:
        if numbers[n].percent and options.values not in ("returns", "percent"):
            raise DataError(
                f"{grid.names[n]!r} holds percentages, which look like returns and not prices. "
                "Say so with values='returns' (--values returns)."
            )
        if options.values == "percent" and not numbers[n].percent:
            numbers[n] = replace(numbers[n], values=numbers[n].values / 100)
    guessed = options.values is None and options.assets is None
    wide = all(asset == grid.names[n] for n, (_, asset) in schema.numbers.items())
    if guessed and wide and look_like_bars([column.values for column in columns]):
        raise unclear_price((grid.names[n] for n in numbers), or_assets=True)
    return numbers


def _index(grid: Grid, schema: Schema, options: Options, required: Bools) -> pd.Index:
    """Each row's date or number. It is blank for an empty row, a note or a total."""
    cells = grid.columns[schema.dates[0]]
    if pa.types.is_timestamp(cells.type) and len(schema.dates) == 1:
        index = pd.DatetimeIndex(cells.to_pandas())
    else:
        parts = [pc.utf8_trim(pc.cast(grid.columns[n], pa.string()), PADDING) for n in schema.dates]
        cells = _joined(parts, with_time=role_of(grid.names[schema.dates[-1]]) == "time")
        index = read_dates(cells, options.dayfirst)
    for row in np.flatnonzero(required & index.isna()).tolist():
        if not any(_SUMMARY.fullmatch(str(column[row].as_py())) for column in (cells, *grid.columns[:2])):
            order = {None: "", True: " with the day first", False: " with the month first"}[options.dayfirst]
            problem = f"{cells[row].as_py()!r:.60} is not a date{order}" if cells[row].as_py() else "no date"
            raise DataError(f"Line {grid.first_line + row} has prices, but {problem}.")
    return index


def _joined(parts: Sequence[pa.Array], with_time: bool) -> pa.Array:
    """A date and its time, or a year, a month and a day, as one text."""
    if len(parts) == 1 or not with_time:
        return pc.binary_join_element_wise(*parts, "-")
    day, clock = parts
    digits = 4 if (pc.max(pc.utf8_length(clock)).as_py() or 0) <= 4 else 6
    padded = pc.if_else(pc.utf8_is_digit(clock), pc.utf8_lpad(clock, digits, "0"), clock)
    clock = pc.utf8_rtrim(pc.replace_substring_regex(padded, r"^(\d\d)(\d\d)(\d\d)?$", r"\1:\2:\3"), ":")
    return pc.coalesce(pc.binary_join_element_wise(day, clock, " "), day)


def _refuse_bad_rows(
    grid: Grid, schema: Schema, numbers: dict[int, Numbers], index: pd.Index, rows: Ints, numbered: Bools
) -> None:
    for n in schema.prices:
        for row in rows[numbers[n].unread[rows]][:1].tolist():
            raise DataError(
                f"Line {grid.first_line + row} ({bar_name(index[row])}) has {grid.columns[n][row].as_py()!r:.60} "
                f"under {grid.names[n]!r}, which is not a number like the others. Correct it, or leave it blank."
            )
    # Spreadsheets drop the blanks that end a row, which a table of assets has and one asset's bars do not.
    if grid.short_rows and not schema.names_assets and len(grid.names) - 1 in numbers:
        for row in np.intersect1d(grid.short_rows, rows[numbered[rows]])[:1]:
            raise DataError(f"Line {grid.first_line + row} has fewer fields than the header, so its price is unclear.")


def _one_column_each(grid: Grid, schema: Schema, values: dict[int, Floats]) -> dict[str, dict[str, Floats]]:
    """The values by role and asset. Two columns may have one role, unless they differ and it is the price's."""
    first: dict[tuple[str, str], int] = {}
    for n, (role, asset) in schema.numbers.items():
        rival = first.setdefault((role, asset), n)
        if rival != n and role in PRICE_ROLES and not np.array_equal(values[rival], values[n], equal_nan=True):
            if not any((better, asset) in schema.numbers.values() for better in PRICE_ROLES[: PRICE_ROLES.index(role)]):
                raise unclear_price([grid.names[rival], grid.names[n]])
            values[rival] = np.full(len(values[n]), np.nan)
    columns: dict[str, dict[str, Floats]] = {}
    for (role, asset), n in first.items():
        columns.setdefault(role, {})[asset] = values[n]
    return columns


def _pivoted(
    grid: Grid, ticker: int, values: dict[str, Floats], index: pd.Index, rows: Ints, options: Options
) -> Tables:
    """A table for each role, from a row per date and ticker."""
    coded = pc.dictionary_encode(pc.fill_null(pc.cast(grid.columns[ticker], pa.string()), ""))
    spellings = pd.Series(pc.utf8_trim(coded.dictionary, PADDING).to_pylist(), dtype=object)
    same_name, folded = pd.factorize(spellings.map(folded_name))
    names, columns = spellings.groupby(same_name).first(), same_name[coded.indices.to_numpy()[rows]]
    priced = np.logical_or.reduce([~np.isnan(column) for role, column in values.items() if role in PRICE_ROLES])
    for row in rows[priced & (folded == "")[columns]][:1] if "" in folded else ():
        raise DataError(f"Line {grid.first_line + row} has a price, but nothing under {grid.names[ticker]!r}.")
    # Choosing before the pivot lets a file hold more assets than a market may.
    wanted = {folded_name(name) for name in options.assets or []}
    chosen = folded.isin(wanted) if wanted and wanted <= set(folded) else folded != ""
    chosen &= np.bincount(columns, minlength=len(names)) > 0  # Not the words of a title or a note.
    used = slice(None) if chosen.all() else chosen[columns]
    bar_rows, bars = pd.factorize(index[used])
    tables = {}
    for role, column in values.items():
        table = _Assembly(bars, names[chosen].tolist(), strict=role in PRICE_ROLES)
        table.put(bar_rows, (np.cumsum(chosen) - 1)[columns[used]], column[used])
        tables[role] = table.table()
    return tables
