"""`read_prices`: one market from any number of price files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DataError, require_choice
from ..market import Market
from ..market.layout import Tables, first_known
from ..market.validation import require_size
from .checks import UNIT_ERRORS, as_relatives, require_prices, settle_units
from .opening import Paths, find_files, naming, open_file, stem_of
from .options import Options
from .reading import merged, read_tables
from .schema import find_schema, listed, spelling


def read_prices(
    path: Paths,
    *,
    assets: Sequence[str] | None = None,
    start: Any = None,
    end: Any = None,
    values: str | None = None,
    price_column: str | None = None,
    date_column: str | None = None,
    ticker_column: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    unit_errors: str = "stop",
) -> Market:
    """A market from CSV or text files (compressed too), xlsx workbooks or Parquet files.

    A file may hold a column per asset, a row per date and ticker, or the bars of one asset, which takes the file's
    name. The adjusted close is the price wherever there is one. What is ambiguous raises a `DataError` that names the
    argument below that settles it.

    Parameters
    ----------
    path
        A file, a folder, a glob, or a list of them.
    assets
        Keep only these, in this order.
    start, end
        The first and last day, month or year, both included.
    values
        `"prices"`, `"returns"` (0.015), `"percent"` (1.5) or `"relatives"` (1.015). By default, prices.
    price_column, date_column, ticker_column
        The names of those columns.
    dayfirst
        Whether 01/02/2024 is 1 February.
    decimal
        The decimal mark, `"."` or `","`.
    sheet
        The one sheet of a workbook to read.
    encoding
        For text that is not in UTF-8, UTF-16 or Windows-1252.
    unit_errors
        On a move of about 100 or 1,000 times: `"stop"`, `"repair"` or `"keep"`.
    """
    require_choice("unit_errors action", unit_errors, UNIT_ERRORS)
    wanted = None if assets is None else [assets] if isinstance(assets, str) else [str(name) for name in assets]
    options = Options(wanted, values, price_column, date_column, ticker_column, dayfirst, decimal, sheet, encoding)
    files = find_files(path)
    notes: list[str] = []
    parts = list(_read_all(files, options, notes))
    name = stem_of(files[0]) if len(files) == 1 else files[0].resolve().parent.name
    with naming(str(files[0]) if len(files) == 1 else f"{files[0]} and {len(files) - 1} more"):
        fields = _combined(parts)
        closes = fields.pop("close")
        if wanted is not None:
            closes = closes[[spelling("asset", asset, closes.columns) for asset in wanted]]
        if values is None:
            require_prices(closes)
        if values in (None, "prices"):
            market = Market(closes, name=name, fields=fields, notes=notes)
        else:
            market = Market.from_relatives(as_relatives(closes, str(values)), name=name, notes=notes)
        return settle_units(market if start is None and end is None else market.between(start, end), unit_errors)


def _read_all(files: Sequence[Path], options: Options, notes: list[str]) -> Iterator[Tables]:
    # In AAPL/prices.csv and MSFT/prices.csv, the folders name the assets.
    by_folder = len({stem_of(file) for file in files}) == 1 < len({file.resolve().parent for file in files})
    assets: set[str] = set()
    for file in files:
        with naming(str(file)):
            for part in open_file(file, options):
                with naming(part.place):
                    schema = find_schema(part.grid, options)
                    if part.sheets and (schema.names_assets or schema.ticker is not None):
                        raise DataError(
                            f"Several sheets hold tables: {listed(part.sheets)}. Choose with sheet (--sheet)."
                        )
                    asset = part.name or (file.resolve().parent.name if by_folder else stem_of(file))
                    tables = read_tables(part.grid, schema, options, asset)
                if schema.left_out:
                    notes.append(f"Left out of {file.name}, as they hold no numbers: {listed(schema.left_out)}.")
                assets.update(tables["close"].columns)
                require_size(0, len(assets))
                yield tables


def _combined(parts: Sequence[Tables]) -> Tables:
    """Every asset on every bar. Files may share an asset if they agree wherever they overlap."""
    if len(parts) == 1:
        return parts[0]
    kinds = {_kind(part["close"].index) for part in parts}
    if len(kinds) > 1:
        raise DataError(f"The files cannot be lined up: they mix {' and '.join(sorted(kinds))}.")
    zone = getattr(parts[0]["close"].index, "tz", None)
    tables = {}
    for key in dict.fromkeys(key for part in parts for key in part):
        own = [part[key].tz_convert(zone) if zone else part[key] for part in parts if key in part]
        tables[key] = merged(own, strict=key == "close")
    if "unadjusted" in tables:
        tables["unadjusted"] = first_known([tables["unadjusted"], tables["close"]])
    return tables


def _kind(index: pd.Index) -> str:
    if not isinstance(index, pd.DatetimeIndex):
        return "rows without dates"
    if index.tz is None and index.is_normalized:
        return "daily bars"
    return f"times of day {'without' if index.tz is None else 'with'} a time zone"
