"""What a column's name says that it holds, whatever the vendor, the language, the case and the punctuation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

PRICE_ROLES = ("adjusted", "close", "last")
"""The roles that can be the price, best first."""
BAR_ROLES = (*PRICE_ROLES, "open", "high", "low", "volume")
_FIELD_ROLES = (*BAR_ROLES, "return", "other")

_NAMES = {
    "adjusted": "adjclose adjustedclose closeadj closeadjusted adjusted adj adjclosing adjustedclosing adjlast",
    "close": """close closing closelast schluss schlusskurs zamkniecie cloture fermeture cierre chiusura fechamento
        slot slotkoers stangning slutkurs kapanis закрытие 收盘 收盘价 收盤價 終値 종가""",
    "last": """price prices marketprice prc px last lasttrade ltp settle settlement nav value kurs letzter zuletzt
        dernier cours ultimo precio prezzo preco koers ostatnio цена simdi kurswert unitprice shareprice navpershare
        netassetvalue""",
    "open": """open opening erster eroffnung eroffnungskurs otwarcie ouverture ouv apertura abertura acilis открытие
        开盘 开盘价 始値 시가""",
    "high": """high hoch hochst tageshoch najwyzszy haut plushaut maximo maxima massimo yüksek максимум
        最高 最高价 高値 고가""",
    "low": "low tief tiefst tagestief najnizszy bas plusbas minimo minima düşük минимум 最低 最低价 安値 저가",
    "volume": "volume vol volumen wolumen volumi totalvolume sharestraded объем 成交量 出来高 거래량",
    "date": """date dates datetime timestamp tradedate tradingdate tradingday pricedate asofdate observationdate
        datadate dtyyyymmdd datum data fecha tarih dato дата 日期 日付 날짜""",
    "time": "time opentime windowstart unix unixtime epoch period zeit uhrzeit czas heure hora время 时间",
    "calendar": "year month day quarter week weekday dayofweek",
    "counter": "unnamed index idx id row bar no nr",
    "ticker": "ticker tickers symbol tic tscode ric wkn wertpapier тикер 代码 股票代码",
    "name": "name asset stock security instrument code company fund isin permno secid",
    "return": "ret return returns dailyreturn weeklyreturn monthlyreturn rendite rendement",
    "other": """dividend dividends dividendamount stocksplits splitcoefficient capitalgains change changepercent bid ask
        turnover openint openinterest marketcap vwap exdividends sharesoutstanding unitsoutstanding""",
}
_INITIALS = {"t": "time", "o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}
_WORD = re.compile(r"[^\W_]+")
_ADJUSTED_WORDS = r"\b(adj|ajus|aggiust|bereinig|ber\b|aangepast|justera|скорр)\w*|[调調]整[後后]?|[前后]?复权|수정"
_NEGATED = re.compile(r"\b(un|no[nt]?|nicht|niet|sin|nao)\b|[不未]")
_FILLER = {"price", "px", "usd", "eur", "gbp", "inr", "utc"}
_LONGEST_NAME = 80


def _unaccented(text: str) -> str:
    letters = "".join(sign for sign in unicodedata.normalize("NFKD", text) if not unicodedata.combining(sign))
    return letters.upper().casefold()  # By way of capitals, Turkish's dotless i becomes i.


_ADJUSTED = re.compile(unicodedata.normalize("NFKD", _ADJUSTED_WORDS))
_ROLES = {name: role for role, names in _NAMES.items() for name in _unaccented(names).split()}


@lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    """The role of a column such as `Adj Close`, `<CLOSE>`, `4. close` or `Close Price (USD)`."""
    plain = re.sub(r"^\d\w?\. |(?<=unnamed):.*", "", _unaccented(name[:_LONGEST_NAME]))
    bare = _ADJUSTED.sub(" ", plain)
    if bare != plain and _role(bare) in PRICE_ROLES and not _NEGATED.search(plain):
        return "adjusted"
    return _role(plain)


def _role(plain: str) -> str | None:
    words = _WORD.findall(plain)
    spellings = words, [word for word in words if word not in _FILLER], _WORD.findall(re.split(r"[(\[]", plain)[0])
    keys = ["".join(spelling) for spelling in spellings]
    return next((_ROLES[key] for key in (*keys, keys[0].removesuffix("price")) if key in _ROLES), None)


def spelt_out(names: Sequence[str]) -> list[str]:
    """The names with o, h, l, c and their like in full, where they come together. Apart, each is a ticker."""
    if len(names) > 10 or not set("ohlc") <= {name.lower() for name in names}:
        return list(names)
    return [_INITIALS.get(name.lower(), name) for name in names]


def is_adjusted_price(name: str) -> bool:
    """For a name beside a close that has no role of its own, such as `Split Adjusted Close` or `AdjCl`."""
    return re.search(r"(?<!un)adj", name.lower()) is not None and re.search("cl|pr|last|nav", name.lower()) is not None


def is_one_assets(names: Sequence[str]) -> bool:
    """Whether these columns of numbers are fields of one asset, and not an asset each."""
    roles = [role_of(name) for name in names]
    prices = [role for role in roles if role in PRICE_ROLES]
    certain = [role_of(name) for name in field_names(names)]
    return bool(prices) and (
        len(names) == 1
        or bool({"close", "adjusted"} & set(certain))
        or (bool(certain) and (None not in roles or not set(certain) <= {"last"}))
        or ({"high", "low"} <= set(roles) and roles.count(None) < len(roles) / 2)
    )


def field_names(names: Sequence[str]) -> list[str]:
    """Those that name a field such as the volume, and cannot be an asset."""
    return [name for name in names if role_of(name) in _FIELD_ROLES and not could_be_ticker(name)]


def split_names(names: Sequence[str]) -> list[tuple[str, str] | None] | None:
    """(asset, field) for names such as `AAPL.Close` or `Volume_MSFT`, if the table is named that way."""
    pairs = [_split(name) for name in names]
    found = [pair for pair in pairs if pair]
    priced = {asset for asset, field in found if role_of(field) in PRICE_ROLES}
    plain_prices = [name for name, pair in zip(names, pairs, strict=True) if not pair and role_of(name) in PRICE_ROLES]
    if not priced or plain_prices:
        return None
    if len(priced) == 1 and any(role_of(name) in PRICE_ROLES for name in names):  # `Close (GBX)` names a unit.
        return None
    fields_each = Counter(asset for asset, _ in found)
    return pairs if len(found) == len(names) or max(fields_each.values()) > 1 else None


def _split(name: str) -> tuple[str, str] | None:
    text = re.sub(r"[()\[\]',]+", " ", name[:_LONGEST_NAME]).strip()
    if role_of(text) and "(" not in name:
        return None
    cuts = [(text[: gap.start()], text[gap.end() :]) for gap in re.finditer(r"[\s_.:|-]+", text)]
    for asset, field in [*cuts, *((right, left) for left, right in reversed(cuts))]:
        if asset and role_of(field) in _FIELD_ROLES:
            return asset, field
    return None


def could_be_ticker(name: str) -> bool:
    """LOW, OPEN, NAV and DATA are tickers too, and Value is a style, so such a word proves nothing by itself."""
    return (name.isascii() and name.isupper() and len(name) <= 4 and name != "DATE") or name.lower() == "value"
