"""Validated, read-only prices."""

from .market import CASH, Market, require_market

__all__ = ["CASH", "Market", "require_market"]
