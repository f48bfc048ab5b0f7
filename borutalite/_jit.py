"""Compile functions with Numba, and cache them on disk.

Numba's cache notices a change only to a kernel's own file, raises if one of its files is damaged,
and can pair one signature with the code of another if two processes write at once. It has no public
hook for any of these, so this module uses private names. If one of those moves, kernels are
compiled in every process instead of being cached.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba

from ._clock import pause_clock
from ._threads import SharedContext


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, release the GIL in it and cache it on disk."""
    # Numba raises RuntimeError if no cache directory is writable.
    with suppress(RuntimeError, ImportError, AttributeError, TypeError):
        dispatcher = _compile(function, cache=True)
        _install_verified_cache(dispatcher._cache)
        return dispatcher
    return _compile(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is cached as part of them."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # No fast-math: with it, fresh and cached code round differently, so a seed gives two results.
    with _compiling:
        return numba.njit(function, nogil=True, error_model="numpy", **options)


@contextmanager
def _prepare_compilation() -> Iterator[None]:
    """Pause the clock, and suspend NUMBA_DISABLE_JIT: the kernels contain LLVM intrinsics, which
    the interpreter cannot run."""
    config: Any = numba.config
    was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    try:
        with pause_clock():
            yield
    finally:
        config.DISABLE_JIT = was_disabled


_compiling = SharedContext(_prepare_compilation)

with suppress(ImportError):
    from numba.core import event

    class _CompilerLockListener(event.Listener):
        """Numba holds this lock while it compiles a function or loads one from the cache."""

        def on_start(self, _: Any) -> None:
            _compiling.__enter__()

        def on_end(self, _: Any) -> None:
            _compiling.__exit__()

    event.register("numba:compiler_lock", _CompilerLockListener())


def _install_verified_cache(function_cache: Any) -> None:
    class VerifiedCacheFile(_VerifiedEntries, type(function_cache._cache_file)):  # type: ignore[misc]
        pass

    function_cache._cache_file = VerifiedCacheFile(
        function_cache.cache_path, function_cache._impl.filename_base, _hash_kernel_sources()
    )


@cache
def _hash_kernel_sources() -> bytes:
    """Hash every file that compiles something. Kernels take constants only from those."""
    texts = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    sources = [text for text in texts if b"_jit import" in text or b"from numba" in text]
    return sha256(b"".join([numba.__version__.encode(), *sources])).digest()


class _VerifiedEntries:
    """A mixin for Numba's cache files. Each entry carries its key and a checksum, and one that
    does not match is a cache miss."""

    def save(self, key: Any, data: Any) -> None:
        files: Any = super()
        with suppress(OSError, AttributeError):  # a failed write costs only the next start
            payload = files._dump((key, data))
            files.save(key, (_hash_payload(payload), payload))

    def load(self, key: Any) -> Any:
        files: Any = super()
        with suppress(Exception):  # damaged pickles raise almost anything
            checksum, payload = files.load(key)
            if checksum == _hash_payload(payload):
                stored_key, data = pickle.loads(payload)
                return data if stored_key == key else None
        return None

    def _load_index(self) -> dict[Any, str]:
        files: Any = super()
        with suppress(Exception):
            return dict(files._load_index())
        return {}


def _hash_payload(payload: bytes) -> bytes:
    return sha256(_hash_kernel_sources() + payload).digest()
