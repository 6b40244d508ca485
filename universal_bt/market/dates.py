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
_IN_DIGITS = re.compile(r"([0-9]{1,4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,4})")
_PLAIN_NUMBER = re.compile(r"[-+]?\d*[.,]?\d*")
_NUMERIC = r"^-?\d+(\.\d+)?$"
_EXCEL_DAYS = (10_000, 80_000)
_FIRST_DAY, _LAST_DAY = np.datetime64("1678-01-01"), np.datetime64("2261-12-31")
_NO_DAY = int(np.datetime64("NaT", "D").astype(np.int64))
_EPOCH = dt.date(1970, 1, 1).toordinal()
_NEXT_YEAR = dt.date.today().year + 1


def looks_like_date(text: str) -> bool:
    """Whether some reading makes this a date. A plain number does not count."""
    if len(text) > 60 or _PLAIN_NUMBER.fullmatch(text):
        return False
    words = _words(re.split(r"[T\s,_]+\d{1,2}:\d\d", text)[0])
    return _day(words, "dmy") != _NO_DAY or _day(words, "mdy") != _NO_DAY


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
    days[(days < _FIRST_DAY) | (days > _LAST_DAY)] = np.datetime64("NaT")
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
        return pc.cast(pa.array([text or None for text in texts], pa.string()), pa.date32()).to_numpy(False)
    spelt = [_words(text) for text in texts]
    by_day, by_month = _reading(spelt, "dmy"), _reading(spelt, "mdy")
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
    if len(known) < 2 or _day(_words(known[0]), "ymd") == _NO_DAY:
        return
    steps = np.diff(_reading([_words(text) for text in known], "ymd"))
    if np.isnat(steps).any() or len(set(np.sign(steps.astype(int)))) > 1:
        return
    if 10 * np.median(np.abs(steps.astype(int))) < np.median(np.abs(np.diff(days[~np.isnat(days)]).astype(int))):
        raise DataError(
            f"The date {known[0]!r} is ambiguous: its year may come first. Write years with four digits, or, if the "
            "year is last, give dayfirst=True or False (--day-first or --month-first)."
        )


def _words(text: str) -> list[str]:
    """A date's two or three parts. Empty for anything else."""
    if digits := _IN_DIGITS.fullmatch(text):
        return list(digits.groups())
    plain = _NOISE.sub(" ", text.lower())
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d\d?)([a-z]{3})(\d{2,4})", plain):
        return list(filter(None, compact.groups()))
    if len(plain) > 40 or not _SHAPE.fullmatch(plain):
        return []
    words = re.findall(r"[^\W_]+", plain)
    is_number = len(words) == 2 and "".join(words).isdecimal() and not re.fullmatch(r"\d+[-/]\d+", plain.strip())
    return [] if is_number else words


def _day(words: Sequence[str], order: str) -> int:
    """Days since 1970, or `_NO_DAY`. `order` settles only what the spelling leaves open. A month is its first day."""
    if not words:
        return _NO_DAY
    year_first = len(words[0]) == 4 and words[0].isdecimal()
    if len(words) == 2:
        (year, month), day = words if year_first else words[::-1], "1"
    elif year_first or order == "ymd":
        year, month, day = words
    elif words[0] in _MONTHS or (order == "mdy" and words[1] not in _MONTHS):
        month, day, year = words
    else:
        day, month, year = words
    named = month in _MONTHS
    if len(day) > 2 or (len(month) > 2 and not named) or len(year) not in ((2, 4) if named or len(words) > 2 else (4,)):
        return _NO_DAY
    try:
        full_year = int(year)
        if len(year) == 2:
            full_year += 2000 if 2000 + full_year <= _NEXT_YEAR else 1900
        return dt.date(full_year, _MONTHS.get(month) or int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return _NO_DAY


def _reading(spelt: Sequence[Sequence[str]], order: str) -> Any:
    return np.array([_day(words, order) for words in spelt], dtype=np.int64).view("M8[D]")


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
