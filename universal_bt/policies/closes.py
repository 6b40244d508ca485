"""The base of learners that treat the first close as they treat any other."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats, Stamps, frozen
from ..errors import PolicyError
from .protocol import TOLERANCE, Learner, LearnerLike, PolicyLike, label_of


class ClosesLearner(Learner):
    """Hands `decide` every close with its stamp. The first comes alone, with relatives of 1.

    That waits until `weights` is first read, since the target may depend on the names and date that are announced.
    """

    def __init__(self, n_assets: int) -> None:
        self.assets: Sequence[str] = [str(column) for column in range(n_assets)]
        self.n_closes = 0
        """How many closes have been decided."""
        self.requested: Bools | None = None
        """For a learner with a schedule of its own: on which of the closes last decided it asks to trade."""
        self._announced: Stamps | None = None
        self._weights: Floats | None = None

    @property
    def weights(self) -> Floats:
        if self._weights is None:
            self._weights = self._next(frozen(np.ones((1, len(self.assets)))))[0]
        return self._weights

    @weights.setter
    def weights(self, weights: Floats) -> None:
        self._weights = weights

    def announce(self, assets: Sequence[str], stamps: Stamps) -> None:
        if self._announced is not None and not self.n_closes:
            self.weights = self.weights  # Decide the first close while its stamp is still known.
        self.assets, self._announced = assets, stamps

    def learn(self, relatives: Floats, targets: Floats) -> None:
        targets[:] = self._next(relatives)

    @abstractmethod
    def decide(self, relatives: Floats, stamps: Stamps) -> Floats:
        """The target at each of these closes. Stamps that were not announced are row numbers."""

    def consult(self, policy: PolicyLike, learner: LearnerLike, relatives: Floats) -> Floats:
        """An inner learner's targets at the closes being decided."""
        targets = np.asarray(learner.advance(relatives) if self.n_closes else [learner.weights], dtype=np.float64)
        if not (
            targets.shape == relatives.shape and targets.min() >= -TOLERANCE and targets.sum(1).max() <= 1 + TOLERANCE
        ):
            raise PolicyError(f"{label_of(policy)} must give each asset a weight, none negative, with a sum up to 1.")
        return targets

    def _next(self, relatives: Floats) -> Floats:
        stamps, self._announced = self._announced, None
        targets = self.decide(relatives, self.n_closes + np.arange(len(relatives)) if stamps is None else stamps)
        self.n_closes += len(relatives)
        return targets
