"""The one way that kernels are compiled: on first use, cached on disk, and without the GIL."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])
_REORDERED = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: _Function) -> _Function:
    """Compile a function with exact floating-point semantics."""
    return _compile(function, fastmath=False)


def vector_kernel(function: _Function) -> _Function:
    """Compile a function whose sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.

    A loop that sums must not also write to an array. The compiler would pick between a vector and a scalar version by
    where the arrays lie in memory, and the last bits would then differ from run to run.
    """
    return _compile(function, fastmath=_REORDERED)


def step_kernel(function: _Function) -> _Function:
    """A `vector_kernel` that other kernels call on every bar. It cannot allocate or return an array.

    It counts no references to its arguments, which on a few assets takes longer than the arithmetic.
    """
    return _compile(function, fastmath=_REORDERED, _nrt=False)


class _OptionalCache(FunctionCache):
    """A full disk costs the next run its head start, and does not stop this one. It replaces `enable_caching`."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except OSError:
            # The index is saved first, and would point at an older version's code.
            with contextlib.suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]


def _compile(function: _Function, **options: Any) -> _Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process instead.
        dispatcher._cache = _OptionalCache(function)  # type: ignore[no-untyped-call]
    return cast(_Function, dispatcher)
