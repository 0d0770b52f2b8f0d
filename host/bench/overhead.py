"""Times what the Python package costs on the host: `python overhead.py`. It needs a GPU and CuPy."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import inbounds

Run = Callable[[], object]


def seconds(run: Run, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def small_calls() -> None:
    import cupy
    import torch

    x, h = torch.ones(1024, device="cuda"), torch.ones(16, device="cuda")
    image = torch.ones(1, 4, 8, 32, device="cuda")
    learnt_h, learnt_image = h.clone().requires_grad_(), image.clone().requires_grad_()
    learnt_half = image.half().requires_grad_()
    flownet = inbounds.torch.Correlation(4, 1, 4, 1, 1)
    sampler = inbounds.torch.SpatialCorrelationSampler(patch_size=9)
    mesh = torch.eye(3, device="cuda") * 32, torch.arange(3, device="cuda")[None]
    runs: dict[str, Run] = {
        "inbounds.convolve, tensors": partial(inbounds.convolve, x, h),
        "inbounds.convolve, CuPy": partial(inbounds.convolve, cupy.asarray(x), cupy.asarray(h)),
        "inbounds.torch.convolve, with gradient": partial(inbounds.torch.convolve, x, learnt_h),
        "Correlation": partial(flownet, image, image),
        "Correlation, with gradient": partial(flownet, learnt_image, learnt_image),
        "Correlation, float16, with gradient": partial(flownet, learnt_half, learnt_half),
        "CorrelationFunction.apply, with gradient": partial(
            inbounds.torch.CorrelationFunction.apply, learnt_image, learnt_image, 4, 1, 4, 1, 1
        ),
        "SpatialCorrelationSampler, with gradient": partial(sampler, learnt_image, learnt_image),
        "rasterize, not validated": partial(inbounds.rasterize, *mesh, 32, validate=False),
        "for scale: torch.add": partial(torch.add, x, x),
    }
    for name, run in runs.items():
        times = []
        # Batches are short enough that the launch queue never fills.
        for _ in range(41):
            torch.cuda.synchronize()
            times.append(seconds(run, 200))
        print(f"host time of {name}: {1e6 * statistics.median(times):.1f} us")


def numpy_on_each_device() -> None:
    for log_samples, taps in [(12, 100), (18, 100), (18, 4000), (24, 16), (24, 100), (24, 1000)]:
        x, h = np.ones(1 << log_samples, np.float32), np.ones(taps, np.float32)
        times = []
        for device in ("cpu", "cuda", None):
            run = partial(inbounds.convolve, x, h, "same", device=device)
            times.append(f"{device or 'chosen'} {1e3 * min(seconds(run) for _ in range(5)):.2f}")
        print(f"NumPy, 2^{log_samples} samples, {taps} taps, ms:", ", ".join(times))


def numpy_beside_peers() -> None:
    import cupy

    x, h = np.ones(1 << 26, np.float32), np.ones(100, np.float32)
    short = x[: 1 << 22]
    runs: dict[str, Run] = {
        "2^26 samples, 100 taps, on the GPU": partial(
            inbounds.convolve, x, h, "same", device="cuda"
        ),
        "2^26 samples, CuPy's upload and download": lambda: cupy.asarray(x).get(),
        "2^22 samples, 100 taps, on the CPU": partial(
            inbounds.convolve, short, h, "same", device="cpu"
        ),
        "2^22 samples, 100 taps, numpy.convolve": partial(np.convolve, short, h, "same"),
    }
    for name, run in runs.items():
        print(f"NumPy, {name}: {1e3 * statistics.median(seconds(run) for _ in range(7)):.1f} ms")


def first_numpy_call() -> None:
    run = partial(
        inbounds.convolve, *(np.ones(n, np.float32) for n in (1 << 24, 100)), device="cuda"
    )
    print(f"first call on 2^24 samples in NumPy, which also starts CUDA: {seconds(run):.2f} s")


def first_tensor_calls() -> None:
    import torch

    ones = partial(torch.ones, device="cuda")
    runs: dict[str, Run] = {}
    for samples, taps in [(1 << 24, 100), (1 << 24, 3), (100, 3), (100, 1000), (1 << 24, 10**6)]:
        runs[f"convolve {samples} x {taps}"] = partial(inbounds.convolve, ones(samples), ones(taps))
    runs["depth_mask"] = partial(inbounds.depth_mask, ones(100))
    for name, width, stride in [("aligned", 32, 1), ("odd", 33, 1), ("strided", 32, 2)]:
        image = ones(1, 4, 8, width)
        upstream = ones(1, 9, 9, 8 // stride, width // stride)
        forward, backward = inbounds.cost_volume, inbounds.cost_volume_backward
        runs[f"forward {name}"] = partial(forward, image, image, 9, stride=stride)
        runs[f"backward {name}"] = partial(backward, image, image, upstream, 9, stride=stride)
    for name, run in runs.items():
        print(f"first call of {name}: {seconds(run) + seconds(torch.cuda.synchronize):.2f} s")


def main() -> None:
    first_calls = {step.__name__: step for step in (first_numpy_call, first_tensor_calls)}
    if len(sys.argv) > 1:
        return first_calls[sys.argv[1]]()
    for name in first_calls:
        without_cache = os.environ | {"CUDA_CACHE_DISABLE": "1"}
        subprocess.run([sys.executable, __file__, name], env=without_cache, check=True)
    small_calls()
    numpy_on_each_device()
    numpy_beside_peers()


if __name__ == "__main__":
    main()
