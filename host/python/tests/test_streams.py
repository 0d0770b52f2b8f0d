"""GPU arrays are used on their framework's current stream, with no copy and no wait."""

import threading
import time

import numpy as np
import pytest
import torch
from test_torch import Network, outputs_and_gradients
from torch.testing import assert_close

import inbounds

# About a quarter of a second, in clock cycles.
DELAY = 500_000_000


def test_a_side_stream(cuda):
    x, h = torch.zeros(1 << 20, device=cuda), torch.ones(3, device=cuda)
    inbounds.convolve(x.fill_(0), h, "valid")
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        y = inbounds.convolve(x.fill_(2), h, "valid")
        assert not side.query(), "the call waited"
        assert (y == 6).all()


def test_a_cupy_stream(cupy):
    spin = 'extern "C" __global__ void spin(long n) { for (n += clock64(); clock64() < n;); }'
    x, h = cupy.zeros(1 << 20, cupy.float32), cupy.ones(3, cupy.float32)
    x.fill(1)
    inbounds.convolve(x, h, "valid")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        cupy.RawKernel(spin, "spin")((1,), (1,), (np.int64(DELAY),))
        x.fill(2)
        y = inbounds.convolve(x, h, "valid")
        assert not side.done, "the call waited"
        assert (y == 6).all()


def test_only_the_result_is_allocated_and_by_the_framework(cuda):
    x, h = torch.ones(1024, 1024, device=cuda).T, torch.ones(3, device=cuda)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    y = inbounds.convolve(x, h, "same")
    assert torch.cuda.max_memory_allocated() - before == y.nbytes


@pytest.mark.parametrize("taps", [500, 9000])
def test_the_fft_is_captured_with_its_temporary_arrays(cuda, taps):
    x, h = torch.zeros(100_000, device=cuda), torch.randn(taps, device=cuda)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = inbounds.convolve(x, h, "same", "fft")
    for middle in (torch.nan, 1):
        x.normal_()[50_000] = middle
        graph.replay()
        want = inbounds.convolve(x, h, "same", "direct")
        assert_close(captured, want, rtol=0, atol=2e-3, equal_nan=True)


def test_graph_capture(cuda):
    shapes = [(2, 3, 8, 12), (2, 3, 8, 12), (3,)]
    inputs = [torch.zeros(shape, device=cuda, requires_grad=True) for shape in shapes]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = outputs_and_gradients(Network(), inputs)
    for _ in range(2):
        fresh = [torch.randn(shape, device=cuda, requires_grad=True) for shape in shapes]
        for tensor, values in zip(inputs, fresh, strict=True):
            tensor.data.copy_(values)
        graph.replay()
        assert_close(captured, outputs_and_gradients(Network(), fresh), rtol=0, atol=0)


def test_the_very_first_call_can_be_captured(cuda, python):
    script = """
        import inbounds, torch
        x = torch.ones(2, device="cuda")
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = inbounds.convolve(x, x)
        x += 1
        graph.replay()
        print(y.tolist())
    """
    assert python(script) == "[4.0, 8.0, 4.0]\n"


def test_other_threads_run_during_a_call():
    x = np.ones(1 << 21, np.float32)
    arguments = (x, x[:8000], "full", "direct")
    worker = threading.Thread(target=inbounds.convolve, args=arguments, kwargs={"device": "cpu"})
    worker.start()
    turns = 0
    while worker.is_alive():
        turns += 1
        time.sleep(1e-4)
    # A call that held the GIL would leave this thread a turn or two before and after it.
    assert turns > 10
