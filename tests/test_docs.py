"""Every code example in the manual runs without an error or a deprecation warning."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PATHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*.py"))]
WARNING_FILTERS = "error::DeprecationWarning,error::FutureWarning"


def extract_code(path):
    """Return a script's source, or the concatenated Python blocks of a Markdown page."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        return text
    return "\n".join(re.findall("```python\n(.*?)```", text, re.S))


@pytest.mark.parametrize("path", list(filter(extract_code, PATHS)), ids=lambda path: path.name)
def test_example_code_runs(path, tmp_path):
    environment = os.environ | {"MPLBACKEND": "Agg", "PYTHONWARNINGS": WARNING_FILTERS}
    # Not as a file, which each spawned worker process would run again.
    command = [sys.executable, "-c", extract_code(path)]
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
