"""Dates and times as files spell them. One reading has to fit a whole column, and a tie is never guessed."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError

_STAMP = (
    r"(?i)^(?P<day>.*?)(?:[T\s,_]+(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:[\s\pZ]*[AP]M)?)"
    r"\s*(?P<zone>Z|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|[A-Z]{2,4}|\w+/\w+)?(?: \(.*\))?)?$"
)
_MONTH_NAMES = (
    "january januar janvier enero ene",
    "february februar février fév febrero",
    "march märz mär mrz mars marzo",
    "april avril avr abril abr",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet juil julio",
    "august août agosto ago",
    "september sept septembre septiembre",
    "october oktober okt octobre octubre",
    "november novembre noviembre",
    "december dezember dez décembre déc diciembre dic",
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES, 1) for name in (names[:3], *names.split())}
_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|[年月日]")
_SHAPE = re.compile(r"\W*[^\W_]+([\s./,-]+[^\W_]+){1,2}\W*")
_NUMERIC = r"^-?\d+(\.\d+)?$"
_EXCEL_DAYS = (10_000, 80_000)
_FIRST_YEAR, _LAST_YEAR = 1678, 2261
_NO_DAY = np.datetime64("NaT", "D")


def looks_like_date(text: str) -> bool:
    """Whether some reading makes this a date. A plain number does not count."""
    if len(text) > 60 or re.fullmatch(r"[-+]?\d*[.,]?\d*", text):
        return False
    day = re.split(r"[T\s,_]+\d{1,2}:\d\d", text)[0]
    return _date(day, "dmy") is not None or _date(day, "mdy") is not None


def read_dates(cells: pa.Array | list[str | None], dayfirst: bool | None = None) -> pd.Index:
    """Text as a DatetimeIndex, or as row numbers if that is what it holds. What is neither is left blank."""
    coded = pc.dictionary_encode(pc.fill_null(pa.array(cells, pa.string()), ""))
    spellings = pc.utf8_trim(coded.dictionary, " \t\xa0\"'")
    numeric = pc.match_substring_regex(spellings, _NUMERIC)
    if 2 * numeric.true_count > np.count_nonzero(pc.utf8_length(spellings)):
        index = dates_from_numbers(pc.cast(pc.if_else(numeric, spellings, None), pa.float64()).to_numpy(False))
    else:
        index = _from_words(spellings, dayfirst)
    return index.take(coded.indices.to_numpy())


def dates_from_numbers(numbers: Any) -> pd.Index:
    """20240131, 202401, 2024, seconds or finer since 1970, or a spreadsheet's day count; else the numbers as given."""
    if np.isnan(numbers).all():
        return pd.Index(numbers)
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    for layout, digits in ("%Y%m", 6), ("%Y%m%d", 8), ("%Y%m%d%H%M", 12), ("%Y%m%d%H%M%S", 14):
        if low >= 1800 * 10 ** (digits - 4) and high < 2100 * 10 ** (digits - 4):
            return pd.to_datetime([f"{number:.0f}" for number in numbers], format=layout, errors="coerce")
    if _EXCEL_DAYS[0] <= low and high < _EXCEL_DAYS[1]:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s")
    for scale in 1, 1e3, 1e6, 1e9:
        if 1e8 <= max(high, -low) / scale < 5e9:
            return pd.to_datetime(np.round(numbers / scale * 1e3), unit="ms", utc=True)
    if low >= 1800 and high < 2100 and (numbers[~np.isnan(numbers)] % 1 == 0).all():
        return pd.to_datetime([f"{number:.0f}-12-31" for number in numbers], format="%Y-%m-%d", errors="coerce")
    return pd.Index(numbers if high < 1e7 else np.full(len(numbers), np.nan))


def _from_words(spellings: pa.Array, dayfirst: bool | None) -> pd.DatetimeIndex:
    parts = pc.extract_regex(spellings, _STAMP)

    def each(part: str, read: Callable[[list[str]], Any]) -> Any:
        coded = pc.dictionary_encode(pc.fill_null(pc.struct_field(parts, part), ""))
        return read(coded.dictionary.to_pylist())[coded.indices.to_numpy()]

    days = each("day", lambda texts: _days(texts, dayfirst))
    local = pd.DatetimeIndex(days + each("clock", lambda texts: np.array([_clock(t) for t in texts], "m8[us]")))
    offsets = each("zone", lambda texts: np.array([_offset(text) for text in texts], "m8[us]"))
    zoned = ~np.isnat(offsets) & local.notna()
    if local.dropna().is_normalized or not zoned.any():
        return local
    daily = len(pd.DataFrame({"day": days, "offset": offsets}).drop_duplicates()) > 0.75 * len(days)
    if daily and offsets[zoned].any():
        return local
    # An index has one zone, so bars within a day keep their instants under the winter offset.
    offset = offsets[zoned].min()
    return (local - np.where(zoned, offsets, offset)).tz_localize("UTC").tz_convert(dt.timezone(offset.item()))


def _days(texts: Sequence[str], dayfirst: bool | None) -> Any:
    """The dates under the order of day and month that reads the most of them."""
    with suppress(pa.ArrowInvalid):  # The usual spelling needs no deliberation.
        days = pc.cast(pa.array([text or None for text in texts], pa.string()), pa.date32()).to_numpy(False)
        return np.where(
            (days >= np.datetime64(f"{_FIRST_YEAR}")) & (days < np.datetime64(f"{_LAST_YEAR}")), days, _NO_DAY
        )
    by_day, by_month = (np.array([_date(text, order) for text in texts], "M8[D]") for order in ("dmy", "mdy"))
    if dayfirst is not None:
        return by_day if dayfirst else by_month
    only_day, only_month = np.isnat(by_month) & ~np.isnat(by_day), np.isnat(by_day) & ~np.isnat(by_month)
    if only_day.any() and only_month.any():
        raise DataError(
            f"The dates mix two orders: {texts[only_day.argmax()]!r} has the day first, and "
            f"{texts[only_month.argmax()]!r} the month. Write them all one way, such as 2024-01-31."
        )
    differ = (by_day != by_month) & ~np.isnat(by_day)
    if differ.any() and not (only_day | only_month).any():
        raise DataError(
            f"The date {texts[differ.argmax()]!r} is ambiguous: no date shows whether the day or the month comes "
            "first. Say which with read_prices' dayfirst=True or False (--day-first or --month-first)."
        )
    days = by_month if only_month.any() else by_day
    if differ.any():
        _refuse_year_first(texts, days)
    return days


def _refuse_year_first(texts: Sequence[str], days: Any) -> None:
    """24-01-31 may also have the year first, which shows when that reading is in order and much the denser."""
    known = [text for text, day in zip(texts, days, strict=True) if not np.isnat(day)]
    if len(known) < 2 or _date(known[0], "ymd") is None:
        return
    steps = np.diff(np.array([_date(text, "ymd") for text in known], "M8[D]"))
    if np.isnat(steps).any() or len(set(np.sign(steps.astype(int)))) > 1:
        return
    if 10 * np.median(np.abs(steps.astype(int))) < np.median(np.abs(np.diff(days[~np.isnat(days)]).astype(int))):
        raise DataError(
            f"The date {known[0]!r} is ambiguous: its year may come first. Write years with four digits, or, if the "
            "year is last, give dayfirst=True or False (--day-first or --month-first)."
        )


def _date(text: str, order: str) -> dt.date | None:
    """One date. `order` settles only what the spelling leaves open. A month alone is its first day."""
    plain = _NOISE.sub(" ", text.lower())
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d\d?)([a-z]{3})(\d{2,4})", plain):
        plain = " ".join(filter(None, compact.groups()))
    if len(plain) > 40 or not _SHAPE.fullmatch(plain):
        return None
    words = re.findall(r"[^\W_]+", plain)
    named = [word for word in words if not word.isdecimal()]
    year_first = len(words[0]) == 4 and words[0].isdecimal()
    if len(words) == 2:
        order = "ym" if year_first else "my"
        if not named and not re.fullmatch(r"\d{4}[-/]\d\d?|\d\d?[-/]\d{4}", plain.strip()):
            return None
    elif year_first or named:
        order = "ymd" if year_first else "mdy" if words[0] in named else "dmy"
    part = dict(zip(order, words, strict=True))
    if named not in ([], [part["m"]]) or len(part["y"]) not in (2, 4) or len(part.get("d", "")) > 2:
        return None
    try:
        year = int(part["y"])
        if len(part["y"]) == 2:
            year += 2000 if 2000 + year <= dt.date.today().year + 1 else 1900
        day = dt.date(year, _MONTHS.get(part["m"]) or int(part["m"]), int(part.get("d", 1)))
    except (ValueError, OverflowError):
        return None
    return day if _FIRST_YEAR <= year <= _LAST_YEAR and (named or len(part["m"]) <= 2) else None


def _clock(text: str) -> dt.timedelta | None:
    hours, minutes, seconds = (*map(float, re.findall(r"[\d.]+", text.replace(",", "."))), 0.0, 0.0, 0.0)[:3]
    if text[-2:].upper() in ("AM", "PM"):
        hours = hours % 12 + 12 * (text[-2:].upper() == "PM")
    valid = hours < 24 and minutes < 60 and seconds < 61
    return dt.timedelta(hours=hours, minutes=minutes, seconds=seconds) if valid else None


def _offset(zone: str) -> dt.timedelta | None:
    """None for a name such as EST, whose bars keep the time on the clock."""
    if found := re.search(r"([+-])([01]\d):?([0-5]\d)?", zone):
        return int(f"{found[1]}1") * dt.timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return dt.timedelta(0) if zone.upper() in ("Z", "UTC", "GMT") else None
