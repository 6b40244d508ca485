"""What a policy and its learner are.

A policy is a frozen dataclass of parameters. `policy.start(n_assets, costs)` gives a learner, which owns the state.
The engines need nothing more than `PolicyLike` and `LearnerLike`; the base classes add names, checks and defaults.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from ..arrays import Floats, Stamps, frozen
from ..costs import Costs
from ..errors import DataError, ParameterError
from ..gaps import Statuses

TOLERANCE = 1e-9
"""How far rounding may take weights below 0, their sum above 1, or one split into blocks from another."""


class LearnerLike(Protocol):
    @property
    def weights(self) -> Floats: ...

    def advance(self, relatives: Floats) -> Floats: ...


class PolicyLike(Protocol):
    def start(self, n_assets: int, costs: Costs) -> LearnerLike: ...


class Learner(ABC):
    """The running state of a policy. Subclasses write `learn`."""

    def __init__(self, weights: Floats) -> None:
        self.weights = weights
        """The current target."""

    def advance(self, relatives: Floats) -> Floats:
        """Learn a block of relatives (bars x assets), and return the target after each bar."""
        block = frozen(np.atleast_2d(np.asarray(relatives, dtype=np.float64)))
        if block.shape[1:] != self.weights.shape:
            raise DataError(f"Expected relatives of shape (bars, {len(self.weights)}); got {block.shape}.")
        targets = np.empty(block.shape)
        if len(block):
            self.learn(block, targets)
            self.weights = targets[-1].copy()
        return targets

    @abstractmethod
    def learn(self, relatives: Floats, targets: Floats) -> None:
        """Fill row t of `targets` from the state and the rows of `relatives` up to t, and keep the new state."""

    def announce(self, assets: Sequence[str], stamps: Stamps) -> None:  # noqa: B027
        """Hear which assets and bars come next, for a learner that looks something up by name or date.

        An engine calls this with the first bar before it reads `weights`, then with each block's bars before `advance`.
        """

    def diagnostics(self) -> dict[str, Any]:
        """Figures for `Result.diagnostics`. An array or table with a row for each close so far gains the dates."""
        return {}


class Policy(ABC):
    """Base of frozen dataclasses that hold an algorithm's parameters."""

    key: ClassVar[str] = ""
    """The name on the command line. A policy without one is not listed."""
    title: ClassVar[str] = ""
    """The name in tables and charts."""
    hindsight: ClassVar[bool] = False
    """Whether it was chosen with knowledge of the whole market."""
    passive: ClassVar[bool] = False
    """Whether its targets only follow the drift of shares that it holds."""
    selective: ClassVar[bool] = False
    """Whether it waits in cash when all that it wants is absent. Other policies then share the rest equally."""

    @abstractmethod
    def start(self, n_assets: int, costs: Costs) -> LearnerLike:
        """A new learner that has seen nothing."""

    @property
    def label(self) -> str:
        """The title, with the plain parameters that differ from their defaults."""
        fields: Sequence[dataclasses.Field[Any]] = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        changed = [
            f"{field.name}={value:g}" if isinstance(value, float) else f"{field.name}={value}"
            for field in fields
            if field.repr and isinstance(value := getattr(self, field.name), int | float | str)
            if value != field.default
        ]
        return (self.title or type(self).__name__) + (f" ({', '.join(changed)})" if changed else "")


def equal_weights(n_assets: int) -> Floats:
    return np.full(n_assets, 1.0 / n_assets)


def require_policy(policy: object) -> None:
    """Raise a ParameterError unless this can be run."""
    if isinstance(policy, type):
        raise ParameterError(f"Pass a policy, such as {policy.__name__}(), and not its class.")
    if not callable(getattr(policy, "start", None)):
        raise ParameterError(f"Expected a policy, such as Universal(); got {policy!r}.")


def label_of(policy: PolicyLike) -> str:
    return str(getattr(policy, "label", type(policy).__name__))


def announce(learner: LearnerLike, assets: Sequence[str], stamps: Stamps) -> None:
    """`Learner.announce`, for any learner that has it."""
    if hasattr(learner, "announce"):
        learner.announce(assets, stamps)


def reveal(learner: LearnerLike, relatives: Floats, status: Statuses) -> None:
    """Give a learner that follows a real account the announced bars with no stand-in for missing prices."""
    if hasattr(learner, "reveal"):
        learner.reveal(relatives, status)


def diagnostics_of(learner: LearnerLike) -> dict[str, Any]:
    """`Learner.diagnostics`, for any learner that has it."""
    return dict(learner.diagnostics()) if hasattr(learner, "diagnostics") else {}
