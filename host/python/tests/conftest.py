"""Runs each test on every kind of array and device. A GPU test that cannot run says why."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import inbounds


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("INBOUNDS_REQUIRE_GPU") == "1":
        report.outcome, report.longrepr = "failed", f"may not be skipped: {report.longrepr[-1]}"
    return report


def require(is_there, what):
    if not is_there:
        pytest.skip(f"needs {what}")


@pytest.fixture
def gpu():
    require("cuda:0" in inbounds.devices(), "a GPU")


@pytest.fixture
def cuda(gpu):
    require(torch.cuda.is_available(), "PyTorch with CUDA")
    return "cuda"


@pytest.fixture
def cupy(gpu):
    try:
        import cupy
    except ImportError:
        require(False, "CuPy")
    return cupy


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """A device for tensors."""
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture
def randn(device):
    """Makes seeded tensors on `device`."""
    generator = torch.Generator().manual_seed(0)

    def make(shape, dtype=torch.float32):
        return torch.randn(shape, generator=generator, dtype=torch.float64).to(device, dtype)

    return make


@dataclass
class Backend:
    make: object
    to_numpy: object
    options: dict

    def __call__(self, values):
        return self.make(np.array(values, np.float32))

    def read(self, result, like):
        """The result's values, after checking that it is the same kind of array as `like`."""
        assert type(result) is type(like) and result.dtype == like.dtype
        assert getattr(result, "device", None) == getattr(like, "device", None)
        return self.to_numpy(result)


@pytest.fixture(params=["numpy", "numpy-gpu", "torch", "torch-gpu", "cupy"])
def backend(request):
    if request.param == "cupy":
        cupy = request.getfixturevalue("cupy")
        return Backend(cupy.asarray, cupy.asnumpy, {})
    if request.param.startswith("torch"):
        place = request.getfixturevalue("cuda") if request.param == "torch-gpu" else "cpu"
        return Backend(lambda a: torch.from_numpy(a).to(place), lambda t: t.cpu().numpy(), {})
    if request.param == "numpy-gpu":
        request.getfixturevalue("gpu")
    return Backend(np.asarray, np.asarray, {"device": "cuda" if "gpu" in request.param else "cpu"})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new interpreter, which must exit with 0 and nothing on standard error."""

    def run(script, **variables):
        path = tmp_path / "script.py"
        path.write_text(textwrap.dedent(script))
        done = subprocess.run(
            [sys.executable, path],
            env=os.environ | {"INBOUNDS_DEVICE": ""} | variables,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture(scope="session")
def fake_driver(tmp_path_factory):
    """The variables that put `tests/fake-cuda` in place of the driver, given its settings."""
    library = os.environ.get("INBOUNDS_FAKE_DRIVER")
    require(library, "the fake driver, whose path `cargo xtask test` puts in INBOUNDS_FAKE_DRIVER")
    folder = tmp_path_factory.mktemp("driver")
    (folder / "libcuda.so.1").symlink_to(os.path.abspath(library))
    return lambda settings: {"LD_LIBRARY_PATH": str(folder), "FAKE_CUDA": settings}


@pytest.fixture(scope="session")
def kernels():
    """Those in `kernels/samples.rs`. A bundle has them built, as its machine has no Rust."""
    source = Path(__file__).parent / "kernels/samples.rs"
    built = source.with_suffix(".kernels")
    return inbounds.load(built if built.exists() else source)
