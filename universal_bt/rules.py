"""When an account trades: the schedule, the no-trade band, the delay, and how long a silent asset is held."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from .arrays import Ints, Stamps
from .errors import ParameterError, require_choice, require_number

SCHEDULES = ("bar", "daily", "weekly", "monthly", "quarterly", "yearly")
MAX_GAP = 20

_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}
_DAYS_FROM_MONDAY_TO_EPOCH = 3
_MOST_BARS = 10**9


@dataclass(frozen=True)
class Rules:
    """The trading rules that both engines apply to a policy's targets.

    Parameters
    ----------
    rebalance
        One of `SCHEDULES`, or a number of bars. The account trades on the first bar of each period.
    band
        Skip a scheduled trade unless some asset's weight, or that of cash, is off target by more than this.
    delay
        Bars between a decision and its fill.
    max_gap
        A holding is sold at its last price on the bar that makes this many in a row without a price.
    """

    rebalance: str | int = "bar"
    band: float = 0.0
    delay: int = 0
    max_gap: int = MAX_GAP

    def __post_init__(self) -> None:
        if isinstance(self.rebalance, str):
            require_choice("rebalance schedule", self.rebalance, SCHEDULES)
        else:
            require_number("rebalance (a schedule, or bars)", self.rebalance, at_least=1, below=_MOST_BARS, whole=True)
        require_number("band", self.band, at_least=0, below=1)
        require_number("delay", self.delay, at_least=0, below=_MOST_BARS, whole=True)
        require_number("max_gap", self.max_gap, at_least=1, below=_MOST_BARS, whole=True)

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From keyword arguments, with a suggestion for one that is misspelt."""
        for name in arguments:
            require_choice("argument", name, [field.name for field in fields(cls)])
        return cls(**arguments)

    def periods(self, stamps: Stamps, first_row: int = 0) -> Ints:
        """A number for each bar that changes when a new trading period begins."""
        dated = stamps.dtype.kind == "M"
        rows = np.arange(first_row, first_row + len(stamps), dtype=np.int64)
        if not isinstance(self.rebalance, str):
            return rows // self.rebalance
        if self.rebalance == "bar" or (self.rebalance == "daily" and not dated):
            return rows
        if not dated:
            raise ParameterError(
                f"A {self.rebalance} schedule needs dates; these bars have none. Give a number of bars."
            )
        if self.rebalance in _MONTHS:
            return stamps.astype("datetime64[M]").astype(np.int64) // _MONTHS[self.rebalance]
        days = stamps.astype("datetime64[D]").astype(np.int64)
        return days if self.rebalance == "daily" else (days + _DAYS_FROM_MONDAY_TO_EPOCH) // 7

    def __str__(self) -> str:
        words = {"bar": "every bar", 1: "every bar"}.get(self.rebalance, self.rebalance)
        parts = [words if isinstance(words, str) else f"every {words} bars"]
        if self.band:
            parts.append(f"band {self.band:g}")
        if self.delay:
            parts.append(f"filled {self.delay} bar{'s' if self.delay > 1 else ''} late")
        return ", ".join(parts)
