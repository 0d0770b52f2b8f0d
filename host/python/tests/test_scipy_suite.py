import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from inbounds import ndimage, signal

MODULES = [
    "scipy.signal.tests.test_signaltools",
    "scipy.signal.tests.test_upfirdn",
    "scipy.ndimage.tests.test_filters",
]


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_scipys_own_tests_pass_on_our_functions(request, tmp_path, place):
    if place == "cuda":
        request.getfixturevalue("gpu")
    counts = tmp_path / "counts.json"
    path = [str(Path(__file__).parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    variables = {
        "INBOUNDS_CALL_COUNTS": str(counts),
        "INBOUNDS_DEVICE": place,
        "PYTEST_ADDOPTS": "",
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
    }
    options = ["-q", "-rs", "-p", "scipy_plugin", "-p", "no:cacheprovider", "--pyargs"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *MODULES],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    calls = json.loads(counts.read_text())
    print(done.stdout.splitlines()[-1], calls)
    for module in (signal, ndimage):
        for name in module.__all__:
            assert calls.get(f"{module.__name__}.{name}", 0) >= 10, (name, calls)
