"""Threads for jobs that last a millisecond, and process-wide state that threads share."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any

_WAKE_SECONDS = 0.2  # the longest delay of Ctrl-C


class SharedContext(ContextDecorator):
    """A reference-counted context: the first thread to enter opens it, and the last closes it."""

    def __init__(self, make_context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make_context, self._lock = make_context, threading.Lock()
        self._stack, self._entry_count = ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._entry_count:
                self._stack.enter_context(self._make_context())
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._stack.close()


@contextmanager
def open_thread_pool(n_threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a `map` on that many threads.

    joblib polls for results every 10 ms, which is a whole small fit. `concurrent.futures` waits for
    its threads at exit, so that Ctrl-C could not end a slow estimator.
    """
    if n_threads < 2:
        yield map
        return
    with ThreadPool(n_threads) as pool:
        yield lambda function, items: map(
            _await_result, [pool.apply_async(function, (item,)) for item in items]
        )


def _await_result(result: AsyncResult[Any]) -> Any:
    """Wake now and then, since a signal that arrives on another thread interrupts no wait."""
    while not result.ready():
        result.wait(_WAKE_SECONDS)
    return result.get()


def map_in_threads(
    function: Callable[[Any], Any], items: Sequence[Any], n_threads: int
) -> list[Any]:
    with open_thread_pool(min(n_threads, len(items))) as map_items:
        return list(map_items(function, items))
