"""The constant rebalanced portfolio (CRP): the same weights on every bar. Kalai's thesis, 2.1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Floats, Stamps, frozen
from ..costs import Costs
from ..errors import ParameterError, require_choice
from .protocol import TOLERANCE, Learner, Policy, equal_weights


@dataclass(frozen=True, eq=False)
class ConstantRebalanced(Policy):
    """Rebalance to fixed weights.

    Parameters
    ----------
    weights
        One per asset, in the market's order, or a mapping from names. What they leave of 1 is cash. Equal by default.
    """

    weights: Any = None
    assets: tuple[str, ...] | None = field(default=None, repr=False, kw_only=True)
    """The names that `weights` were given under, if any."""

    key = "crp"
    selective = True

    def __post_init__(self) -> None:
        given = self.weights
        if given is None:
            return
        if isinstance(given, Mapping) or (hasattr(given, "items") and all(isinstance(k, str) for k in given.index)):
            named = dict(given.items())
            object.__setattr__(self, "assets", tuple(map(str, named)))
            given = list(named.values())
        try:
            weights = np.array(given, dtype=np.float64, ndmin=1)
        except (TypeError, ValueError) as error:
            raise ParameterError(f"weights must be numbers, one per asset; got {given!r}.") from error
        if not (weights.ndim == 1 and weights.size and weights.min() >= 0 and weights.sum() <= 1 + TOLERANCE):
            raise ParameterError(f"weights must be non-negative, with a sum of at most 1; got {weights}.")
        object.__setattr__(self, "weights", frozen(weights))

    def start(self, n_assets: int, costs: Costs) -> Learner:
        if self.weights is None:
            return _Constant(equal_weights(n_assets))
        if self.assets is not None:
            return _Constant(np.zeros(n_assets), dict(zip(self.assets, self.weights, strict=True)))
        if len(self.weights) != n_assets:
            raise ParameterError(f"{len(self.weights)} weights were given for {n_assets} assets.")
        return _Constant(self.weights.copy())

    @property
    def label(self) -> str:
        if self.weights is None:
            return "Equal weights"
        shares = "/".join(f"{100 * weight:.3g}" for weight in self.weights)
        return f"CRP {shares}" if len(self.weights) <= 4 else "CRP"

    def _identity(self) -> tuple[object, ...]:
        return type(self), self.assets, None if self.weights is None else tuple(self.weights)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstantRebalanced) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())


class _Constant(Learner):
    def __init__(self, weights: Floats, by_name: Mapping[str, float] | None = None) -> None:
        super().__init__(weights)
        self._unplaced = by_name

    def announce(self, assets: Sequence[str], stamps: Stamps) -> None:
        if self._unplaced is not None:
            for name in self._unplaced:
                require_choice("asset", name, assets)
            self.weights = np.array([self._unplaced.get(name, 0.0) for name in assets])
            self._unplaced = None

    def learn(self, relatives: Floats, targets: Floats) -> None:
        if self._unplaced is not None:
            raise ParameterError("Weights by name need the assets' names: call learner.announce first.")
        targets[:] = self.weights
