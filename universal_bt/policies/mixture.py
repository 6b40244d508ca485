"""Policies as experts, each a stock that is bought and held. Kalai's thesis, 2.3 and 2.4."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Floats, Stamps
from ..compiled import vector_kernel
from ..costs import Costs
from ..errors import ParameterError
from ..gaps import Statuses
from .closes import ClosesLearner
from .experts.naming import by_expert, distinct
from .paper_account import PaperAccount
from .protocol import Learner, Policy, PolicyLike, announce, label_of, require_policy, reveal


@dataclass(frozen=True)
class Mixture(Policy):
    """Average the targets of several policies, weighted by each one's wealth net of commission.

    Traded on every bar, it ends with at least the mean of their wealths, and so with 1/k of the best of k.

    Parameters
    ----------
    policies
        The experts: a list of policies, or a mapping from names to them.
    """

    policies: Any
    names: tuple[str, ...] | None = field(default=None, repr=False, kw_only=True)
    """The names that `policies` were given under, if any."""

    title = "Mixture"

    def __post_init__(self) -> None:
        given = self.policies
        if isinstance(given, Mapping):
            object.__setattr__(self, "names", tuple(map(str, given)))
            given = given.values()
        policies = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else ()
        if not policies:
            raise ParameterError(f"Mixture takes a list of one policy or more; got {self.policies!r}.")
        for policy in policies:
            require_policy(policy)
        if self.names is not None and len(self.names) != len(policies):
            object.__setattr__(self, "names", None)
        object.__setattr__(self, "policies", policies)

    def start(self, n_assets: int, costs: Costs) -> Learner:
        return _MixtureLearner(self.policies, self.names or list(map(label_of, self.policies)), n_assets, costs)

    @property
    def label(self) -> str:
        return f"{self.title} of {len(self.policies)}"

    @property
    def hindsight(self) -> bool:  # type: ignore[override]
        return any(getattr(policy, "hindsight", False) for policy in self.policies)

    @property
    def passive(self) -> bool:  # type: ignore[override]
        return all(getattr(policy, "passive", False) for policy in self.policies)

    @property
    def selective(self) -> bool:  # type: ignore[override]
        return all(getattr(policy, "selective", False) for policy in self.policies)


class _MixtureLearner(ClosesLearner):
    def __init__(self, policies: Sequence[PolicyLike], names: Sequence[str], n_assets: int, costs: Costs) -> None:
        super().__init__(n_assets)
        self._experts = [(policy, policy.start(n_assets, costs), PaperAccount(n_assets, costs)) for policy in policies]
        self._names = distinct(names)
        self._shares: list[Floats] = []

    def announce(self, assets: Sequence[str], stamps: Stamps) -> None:
        super().announce(assets, stamps)
        for _, learner, _ in self._experts:
            announce(learner, assets, stamps)

    def reveal(self, relatives: Floats, status: Statuses) -> None:
        for _, learner, _ in self._experts:
            reveal(learner, relatives, status)

    def decide(self, relatives: Floats, stamps: Stamps) -> Floats:
        every_bar = np.ones(len(relatives), dtype=np.bool_)
        total, largest = np.zeros(relatives.shape), np.full(len(relatives), -np.inf)
        log_wealths = np.empty((len(relatives), len(self._experts)))
        for column, (policy, learner, account) in enumerate(self._experts):
            targets, log_wealth = account.follow(relatives, self.consult(policy, learner, relatives), every_bar)
            _add(targets, log_wealth, total, largest)
            log_wealths[:, column] = log_wealth
        requests = [getattr(learner, "requested", None) for _, learner, _ in self._experts]
        if all(each is not None for each in requests):
            self.requested = np.logical_or.reduce(np.array(requests))
        wealths = np.exp(log_wealths - largest[:, None])
        pooled = wealths.sum(axis=1, keepdims=True)
        self._shares.append(wealths / pooled)
        total /= pooled
        return total

    def diagnostics(self) -> dict[str, Any]:
        return {"expert_weights": by_expert(self._shares, self._names)}


@vector_kernel
def _add(targets: Floats, log_wealth: Floats, total: Floats, largest: Floats) -> None:
    """Add one expert's money in each asset to `total`, which is in units of the `largest` wealth added so far."""
    for t in range(len(total)):
        unit = max(largest[t], log_wealth[t])
        rescale, wealth = np.exp(largest[t] - unit), np.exp(log_wealth[t] - unit)
        largest[t] = unit
        for i in range(total.shape[1]):
            total[t, i] = total[t, i] * rescale + wealth * targets[t, i]
