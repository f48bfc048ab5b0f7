"""Compilation and its cache never change a result, and do not count towards `max_time`."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import fit
from joblib import Parallel, delayed
from sklearn.datasets import load_breast_cancer

import borutalite
from borutalite import _clock

HELPER = "from ._jit import helper\n@helper\ndef get_factor():\n    return {}\n"
KERNELS = """
from ._jit import kernel
from .inner import get_factor
@kernel
def scale(x):
    return x * get_factor()
@kernel
def add_pair(values):
    return float(values[0] + values[1])
"""


@pytest.fixture
def package(tmp_path):
    """A small package with a copy of the compilation modules."""
    (tmp_path / "toy").mkdir()
    for name in ("_jit.py", "_clock.py", "_threads.py"):
        shutil.copy(Path(borutalite.__file__).with_name(name), tmp_path / "toy")
    (tmp_path / "toy/inner.py").write_text(HELPER.format(2))
    (tmp_path / "toy/outer.py").write_text(KERNELS)
    return tmp_path


def run_python(code, directory, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache"), **variables}
    return subprocess.check_output([sys.executable, "-Bc", code], cwd=directory, env=environment)


def run_kernel(package, setup=""):
    """Return the kernel's result, and whether it came from the cache."""
    code = f"{setup}\nfrom toy.outer import scale; print(scale(5), len(scale.stats.cache_hits))"
    return tuple(map(int, run_python(code, package).split()))


def test_change_to_a_helper_in_another_file_invalidates_the_cache(package):
    assert [run_kernel(package), run_kernel(package)] == [(10, 0), (10, 1)]
    (package / "toy/inner.py").write_text(HELPER.format(3))
    assert run_kernel(package) == (15, 0)


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: data[:30]),
        ("nbc", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: data[:500] + bytes(500) + data[1000:]),
    ],
)
def test_damaged_file_is_recompiled_and_replaced(package, suffix, damage):
    run_kernel(package)
    (path,) = package.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [run_kernel(package), run_kernel(package)] == [(10, 0), (10, 1)]


def test_concurrent_writers_do_not_swap_signatures(package):
    """Both writers see an empty index and choose data file 1. The index of one and the data of
    the other are written last."""
    race = """
import functools, numpy as np
from toy._jit import kernel
from toy.outer import add_pair
writes = {}
for dtype in ("f8", "i8"):
    dispatcher = kernel(add_pair.py_func)
    files = dispatcher._cache._cache_file
    for name in ("_save_index", "_save_data"):
        def defer_write(*args, key=(dtype, name), write=getattr(files, name)):
            writes[key] = functools.partial(write, *args)
        setattr(files, name, defer_write)
    dispatcher(np.ones(2, dtype))
writes["f8", "_save_index"]()
writes["i8", "_save_data"]()
print(add_pair(np.array([1.0, 2.0])))
"""
    assert float(run_python(race, package)) == 3


@pytest.mark.parametrize("private_name", ["_cache_file", "_impl", "_dump"])
def test_renamed_private_attribute_only_disables_the_cache(package, private_name):
    setup = f"""
from numba.core import caching, dispatcher
exec(open(caching.__file__).read().replace({private_name!r}, "_renamed"), vars(caching))
dispatcher.FunctionCache = caching.FunctionCache
"""
    assert [run_kernel(package, setup), run_kernel(package, setup)] == [(10, 0), (10, 0)]


def test_cold_cache_with_jit_disabled_and_max_time_gives_the_warm_result(tmp_path):
    """`max_time` is shorter than the compilation, and many times longer than the fit."""
    code = """
import numba
from sklearn.datasets import load_breast_cancer
from borutalite import BorutaLite
selector = BorutaLite(max_time=3, random_state=0).fit(*load_breast_cancer(return_X_y=True))
assert numba.config.DISABLE_JIT
print(selector.pvalues_.tolist())
"""
    pvalues = json.loads(run_python(code, tmp_path, NUMBA_DISABLE_JIT="1"))
    assert pvalues == fit(*load_breast_cancer(return_X_y=True)).pvalues_.tolist()


def simulate_compilation(seconds):
    with _clock.pause_clock():
        time.sleep(seconds)


@pytest.mark.parametrize("backend", ["sequential", "loky"])
def test_compilation_on_any_worker_is_taken_off_the_clock_once(backend):
    offset_before = time.monotonic() - _clock.get_time()
    (timed,) = Parallel(2, backend=backend)([delayed(_clock.call_timed)(simulate_compilation, 0.5)])
    assert _clock.unwrap_timed([timed]) == [None]
    excluded_seconds = time.monotonic() - _clock.get_time() - offset_before
    assert timed.compilation_seconds >= 0.5
    assert round(excluded_seconds / timed.compilation_seconds) == 1
