"""The clock for `max_time`. It is paused during compilation, so that a cold compilation cache
gives the same selection as a warm one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import getpid
from socket import gethostname
from time import monotonic
from typing import Any, NamedTuple

# The total duration of completed pauses, and the start of the current one. One tuple, so that
# another thread never reads half of an update.
_pauses: tuple[float, float | None] = (0.0, None)
_remote_delays: list[float] = []  # the seconds spent waiting for worker processes to compile


class Timed(NamedTuple):
    """The result of a job, and how long its process compiled meanwhile."""

    result: Any
    process_id: tuple[str, int]
    compilation_seconds: float


def get_time() -> float:
    """Return monotonic seconds, less those that this process or its workers spent compiling."""
    return monotonic() - _get_paused_seconds() - sum(_remote_delays)


@contextmanager
def pause_clock() -> Iterator[None]:
    """Stop the clock for the whole process. Pauses must not overlap."""
    global _pauses
    _pauses = _get_paused_seconds(), monotonic()
    try:
        yield
    finally:
        _pauses = _get_paused_seconds(), None


def call_timed(function: Callable[..., Any], *args: Any) -> Timed:
    """Call `function` on a worker, which may be another process."""
    paused_before = _get_paused_seconds()
    result = function(*args)
    return Timed(result, _get_process_id(), _get_paused_seconds() - paused_before)


def unwrap_timed(jobs: Sequence[Timed]) -> list[Any]:
    """Return the results of concurrent jobs, and take their longest compilation off the clock."""
    process_id = _get_process_id()
    delays = (job.compilation_seconds for job in jobs if job.process_id != process_id)
    if delay := max(delays, default=0):
        _remote_delays.append(delay)
    return [job.result for job in jobs]


def _get_paused_seconds() -> float:
    total, start = _pauses
    return total if start is None else total + monotonic() - start


def _get_process_id() -> tuple[str, int]:
    return gethostname(), getpid()
