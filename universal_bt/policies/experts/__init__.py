"""The forecasters that `ExpertAdvice` pools."""

from .forecaster import Closes, Forecaster, FunctionForecaster
from .panel import BaseRate, Momentum, MovingAverage, Reversal, default_panel
from .table import TableForecaster

__all__ = [
    "BaseRate",
    "Closes",
    "Forecaster",
    "FunctionForecaster",
    "Momentum",
    "MovingAverage",
    "Reversal",
    "TableForecaster",
    "default_panel",
]
