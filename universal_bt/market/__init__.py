"""Validated, read-only prices."""

from .findings import Finding
from .market import CASH, Market, require_market

__all__ = ["CASH", "Finding", "Market", "require_market"]
