"""Suppress an estimator's warnings, which would repeat every round, and limit its threads.

Warning filters and BLAS thread limits are global to the process, and fits may overlap in any order.
So they are reference counted: the first fit to enter sets them, and the last to exit restores them.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from ..._threads import SharedContext

_thread_state = threading.local()


def _is_thread_muted() -> bool:
    return getattr(_thread_state, "is_muted", False)


class _MutedThreadMeta(type):
    """A metaclass whose classes match every warning category in a muted thread."""

    def __subclasscheck__(cls, category: type) -> bool:
        return _is_thread_muted()


class _EstimatorWarning(Warning, metaclass=_MutedThreadMeta):
    """A filter on this category applies only to the threads that are fitting an estimator."""


@cache
def _get_thread_controller(user_api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=user_api)


# Held for a whole fit, because libraries also swap the filters and restore them in any order.
preserve_warning_filters = SharedContext(warnings.catch_warnings)
# BLAS threads busy-wait after each small product, and would occupy the cores that rounds need.
single_blas_thread = SharedContext(lambda: _get_thread_controller("blas").limit(limits=1))


@contextmanager
def isolate_estimator(single_threaded: bool) -> Iterator[None]:
    """Suppress this thread's warnings, and optionally limit BLAS and OpenMP to one thread."""
    with preserve_warning_filters, ExitStack() as stack:
        if single_threaded:
            stack.enter_context(single_blas_thread)
            # The OpenMP limit is thread-local, so it needs no reference count.
            stack.enter_context(_get_thread_controller("openmp").limit(limits=1))
        warnings.simplefilter("ignore", _EstimatorWarning)
        stack.callback(setattr, _thread_state, "is_muted", _is_thread_muted())
        _thread_state.is_muted = True
        yield
