import pytest

from borutalite._data.partitioned import scan
from borutalite._data.sources import streams


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    """Lower the size thresholds, so that a table of a few thousand rows is partitioned."""
    for name in ("_HEAD_BUDGET", "_STRIDED_BUDGET", "_LOCAL_BUDGET"):
        monkeypatch.setattr(scan, name, scan._SampleBudget(n_cells=0, max_rows=1024))
    monkeypatch.setattr(streams, "_PARTITION_CELLS", 2**14)
