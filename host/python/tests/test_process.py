"""Import, exit and fork, each in a new interpreter."""

import ctypes
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import inbounds

ORDERS = ["import inbounds, torch", "import torch, inbounds"]


def test_importing_loads_no_framework_and_no_driver(python):
    script = """
        import sys, inbounds
        inbounds.convolve([1, 2], [3])
        libraries = open("/proc/self/maps").read()
        print("torch" in sys.modules, "cupy" in sys.modules, "libcuda" in libraries)
    """
    assert python(script) == "False False False\n"


def test_the_module_does_not_capture_driver_calls():
    library = ctypes.CDLL(inbounds._native.__file__)
    assert hasattr(library, "PyInit__native") and not hasattr(library, "cuLaunchKernel")


def test_the_self_check(python):
    report = python("import runpy; runpy.run_module('inbounds', run_name='__main__')")
    passed = [line.split()[0] for line in report.splitlines() if line.endswith("self-check passed")]
    assert passed == inbounds.devices()
    assert "driver: CUDA" in report or "cannot be used: " in report


def test_a_large_first_call(python, device):
    script = f"""
        import inbounds, numpy
        x = numpy.ones(1 << 24, numpy.float32)
        y = inbounds.convolve(x, x[:100], "valid", "direct", device="{device}")
        print(len(y), y.min(), y.max())
    """
    assert python(script) == "16777117 100.0 100.0\n"


@pytest.mark.parametrize("imports", ORDERS)
def test_exit_with_live_results_and_work_in_flight(python, imports, device):
    script = f"""
        {imports}
        x = torch.ones(1 << 20, device="{device}")
        kept = [inbounds.convolve(x.cpu().numpy(), [1], device="{device}")]
        kept.append(kept)
        for _ in range(200 if x.is_cuda else 1):
            kept.append(inbounds.convolve(x, x[:8000 if x.is_cuda else 8]))
    """
    assert python(script) == ""


def in_daemon_threads(call, arrays, calls):
    """The end of a script: a thread for each `x` of `arrays` repeats `call`, and exit comes after `calls`."""
    return f"""
        import threading

        def work(x):
            while True:
                {call}
                called.release()

        called = threading.Semaphore(0)
        for array in {arrays}:
            threading.Thread(target=work, args=(array,), daemon=True).start()
        for _ in range({calls}):
            called.acquire()
    """


@pytest.mark.parametrize("imports", [*ORDERS, "import inbounds"])
def test_exit_with_daemon_threads(python, imports, device):
    script = f"""
        {imports}
        import numpy
        signals = [numpy.ones(samples, numpy.float32) for samples in (50, 50, 1 << 12, 1 << 20)]
    """
    script += in_daemon_threads(f"inbounds.convolve(x, x[:50], device='{device}')", "signals", 100)
    for _ in range(1 if "torch" in imports else 5):
        assert python(script) == ""


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_exit_with_daemon_threads_and_a_slow_exit_handler(python, library):
    script = f"""
        import atexit, time
        atexit.register(time.sleep, 2.5)
        import inbounds, {library}
        x = {library}.ones(50)
    """
    assert python(script + in_daemon_threads("inbounds.convolve(x, x)", "[x] * 4", 100)) == ""


def test_exit_that_outlasts_the_hold_on_daemon_threads(python):
    """Python then unwinds the threads through the module, which must use the system's unwinder."""
    script = """
        import inbounds, numpy, sys, time

        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(2.5)

        sys.modules["dropped_late"] = Slow()
        x = numpy.ones(50)
    """
    assert python(script + in_daemon_threads("inbounds.convolve(x, x)", "[x] * 4", 100)) == ""


@pytest.mark.parametrize("imports", ORDERS)
def test_exit_with_layers_in_daemon_threads_and_exit_handlers(python, imports, device):
    script = f"""
        import atexit
        atexit.register(lambda: print(torch.ops.inbounds.filter(x[0, 0, 0], x[0, 0, 0], 0, 1, -1, False, "auto").item()))
        {imports}
        x = torch.ones(1, 2, 8, 8, device="{device}")
        layer = inbounds.torch.Correlation(1, 1, 1, 1, 1)
    """
    script += in_daemon_threads("layer(x, x), inbounds.convolve(x, x[0, 0, 0])", "[x] * 3", 300)
    assert python(script) == "8.0\n"


@pytest.mark.parametrize("imports", ORDERS)
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers(python, imports, start, device):
    script = f"""
        {imports}
        import numpy, warnings

        class Filtered(torch.utils.data.Dataset):
            def __len__(self):
                return 100

            def __getitem__(self, i):
                # Enough work for the GPU to be chosen, where it can be used.
                x = numpy.full(20_000, i, numpy.float32)
                return inbounds.convolve(x, numpy.ones(4000, numpy.float32), "valid", "direct")

        if __name__ == "__main__":
            warnings.filterwarnings("ignore", "This process .* is multi-threaded")
            inbounds.convolve(torch.ones(9000, device="{device}"), [1])
            batches = iter(torch.utils.data.DataLoader(
                Filtered(), 2, num_workers=2, persistent_workers=True,
                multiprocessing_context="{start}",
            ))
            for batch, want in zip(batches, [4000, 12000, 20000]):
                assert (inbounds.correlate(batch.to("{device}"), [1])[1] == want).all()
    """
    assert python(script) == ""


def test_a_forked_child_that_asks_for_the_gpu_is_told_why(python, gpu):
    script = """
        import inbounds, os, warnings
        warnings.simplefilter("ignore")
        inbounds.convolve([1], [1], device="cuda")
        if os.fork():
            raise SystemExit(os.wait()[1] != 0)
        try:
            inbounds.convolve([1], [1], device="cuda")
        except inbounds.DeviceError as error:
            print(error)
    """
    assert python(script).startswith("the GPU cannot be used after fork")


def test_two_processes_train_as_one_does(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    example = Path(__file__).parent.parent / "examples/train_flow.py"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    for processes, steps in [(1, 1), (2, 40)]:
        arguments = [f"--steps={steps}", f"--save-gradients={tmp_path}/{processes}.pt"]
        command = [*torchrun, f"--nproc-per-node={processes}", example, *arguments]
        log = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    alone, together = (torch.load(tmp_path / f"{processes}.pt") for processes in (1, 2))
    assert all(gradient.abs().max() > 1e-4 for gradient in alone)
    assert_close(together, alone, rtol=1e-4, atol=1e-6)
    errors = [float(line.split()[-2]) for line in log.splitlines() if line.startswith("step")]
    assert errors[-1] < errors[0] / 2
