"""Side information: a separate learner for each value of a signal. Cover and Ordentlich (1996); Kalai's thesis, 2.6."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Stamps, frozen
from ..costs import Costs
from ..errors import LimitError, ParameterError
from ..market.validation import clean_index
from .constant import ConstantRebalanced
from .protocol import Learner, LearnerLike, Policy, PolicyLike, announce, equal_weights, label_of, require_policy

MOST_STATES = 256


@dataclass(frozen=True, eq=False)
class SideInformation(Policy):
    """Run a policy separately for each value of a discrete signal.

    The signal's value at a close picks the learner that sets that close's target, and that alone learns the next bar.

    Parameters
    ----------
    policy
        Any policy, or a mapping from the signal's values to policies (equal weights for a value that it lacks).
    signal
        A Series by date, of which each close reads the last value dated at or before it; a sequence with a value for
        each close from the first; or a function of the bar's relatives that has just closed. The value is None
        wherever there is none yet.
    """

    policy: PolicyLike | Mapping[Hashable, PolicyLike]
    signal: Any

    def __post_init__(self) -> None:
        for policy in self.policy.values() if isinstance(self.policy, Mapping) else [self.policy]:
            require_policy(policy)
        Signal(self.signal)

    def start(self, n_assets: int, costs: Costs) -> Learner:
        return _LearnerPerState(self, n_assets, costs)

    @property
    def label(self) -> str:
        return f"{'A policy' if isinstance(self.policy, Mapping) else label_of(self.policy)} per state"


class Signal:
    """Reads a signal's value at each close, in order."""

    def __init__(self, source: Any) -> None:
        self._function = source if callable(source) else None
        self._dates: Stamps | None = None
        self._values: list[Hashable] = []
        self._closes = 0
        if self._function:
            return
        if np.ndim(source) != 1:
            raise ParameterError("signal must be a Series by date, a sequence of values or a function of relatives.")
        series = pd.Series(source)
        if isinstance(index := clean_index(series.index), pd.DatetimeIndex):
            series = series.set_axis(index.tz_localize(None)).sort_index(kind="stable")
            self._dates = np.asarray(series.index, dtype="datetime64[us]")
        self._values = [None if pd.isna(value) else value for value in series.tolist()]
        _require_few(len(set(self._values)))

    def read(self, relatives: Floats | None, stamps: Stamps | None) -> list[Hashable]:
        """The values at the closes that end these bars; with no bars, at the first close."""
        count = 1 if relatives is None else len(relatives)
        rows, self._closes = np.arange(self._closes, self._closes + count), self._closes + count
        if self._function:
            return [None] if relatives is None else [self._function(bar) for bar in relatives]
        if self._dates is not None:
            if stamps is None or stamps.dtype.kind != "M":
                raise ParameterError("The signal has dates and the market has none. Give a value for each close.")
            rows = np.searchsorted(self._dates, stamps, side="right") - 1
        elif rows[-1] > len(self._values):  # The last close starts no bar, so it may go without.
            raise ParameterError(f"The signal has {len(self._values):,} values, and the market has more bars.")
        return [self._values[row] if 0 <= row < len(self._values) else None for row in rows]


def _require_few(n_states: int) -> None:
    if n_states > MOST_STATES:
        raise LimitError(
            f"The signal takes more than {MOST_STATES} values. Put them in a few bins, as pandas.cut does."
        )


class _LearnerPerState(Learner):
    def __init__(self, policy: SideInformation, n_assets: int, costs: Costs) -> None:
        super().__init__(equal_weights(n_assets))
        self._policies, self._costs, self._signal = policy.policy, costs, Signal(policy.signal)
        self._learners: dict[Hashable, LearnerLike] = {}
        self._assets: Sequence[str] = ()
        self._stamps: Stamps | None = None
        self._state: list[Hashable] = []  # The value at the last close, once the first has been read.

    def announce(self, assets: Sequence[str], stamps: Stamps) -> None:
        self._assets, self._stamps = assets, stamps
        self._begin()

    def learn(self, relatives: Floats, targets: Floats) -> None:
        self._begin()
        states = self._state + self._signal.read(relatives, self._stamps)
        closes_by_state: dict[Hashable, list[int]] = {}
        for close, state in enumerate(states):
            closes_by_state.setdefault(state, []).append(close)
        for state, listed in closes_by_state.items():
            closes = np.array(listed)
            learner, bars = self._learner(state, max(listed[0] - 1, 0)), closes[closes < len(relatives)]
            rows = np.array(learner.weights, ndmin=2)
            if len(bars):
                if self._stamps is not None:
                    announce(learner, self._assets, self._stamps[bars])
                rows = np.vstack([rows, learner.advance(frozen(relatives[bars]))])
            targets[closes[closes > 0] - 1] = rows[: len(closes)][closes > 0]
        self._state = states[-1:]

    def _begin(self) -> None:
        if not self._state:
            self._state = self._signal.read(None, self._stamps)
            self.weights = np.array(self._learner(self._state[0], 0).weights)

    def _learner(self, state: Hashable, row: int) -> LearnerLike:
        if state not in self._learners:
            _require_few(len(self._learners) + 1)
            policies = self._policies
            policy = policies.get(state, ConstantRebalanced()) if isinstance(policies, Mapping) else policies
            self._learners[state] = policy.start(len(self.weights), self._costs)
            if self._stamps is not None:
                announce(self._learners[state], self._assets, self._stamps[row : row + 1])
        return self._learners[state]
