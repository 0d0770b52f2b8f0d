"""Times the Python package and its peers with one timer: `benchmark --list | python peers.py`.

It needs PyTorch and CuPy, and adds localcorr and spatial-correlation-sampler where they are
installed. It times as the benchmark does, and prints the JSON that `benchmark --peers` reads.

`python peers.py --cpu` times one correlation workload on the CPU, and needs no GPU or CuPy.
"""

import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
import torch._functorch.config
from example_peers import example_peers
from lookup_peers import lookup_peers
from rasterizers import rasterize_peers

import inbounds

Run = Callable[[], object]
Layer = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

FLUSH_BYTES = 256 << 20
MAX_RUNS = 32
# A run's time depends on the number of earlier launches modulo this, so each remainder gets its turn.
LAUNCH_CYCLE = 4
BUDGET_SECONDS = 0.2
# A run this long varies little, so that a few are enough.
SLOW_SECONDS = 0.005
# Past this, a peer's direct convolution is slower than its FFT.
MAX_DIRECT_TAPS = 257
DTYPES = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
DTYPES |= {"c64": torch.cfloat, "c128": torch.cdouble}

PLAIN_CUDA = """
#include <cupy/complex.cuh>
extern "C" __global__ void filter(
    const TYPE* signal, const TYPE* taps, TYPE* output, long long samples, int count
) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    const long long size = samples * CHANNELS, row = blockIdx.y * size;
    if (at >= size) return;
    TYPE total = 0;
    for (int tap = 0; tap < count; ++tap) {
        const long long source = at + (tap - count / 2) * CHANNELS;
        if (0 <= source && source < size) total += taps[tap] * signal[row + source];
    }
    output[row + at] = total;
}
"""
CUDA_TYPES = {"f32": "float", "f64": "double", "c64": "complex<float>", "c128": "complex<double>"}


def seconds(*steps: Run) -> float:
    start = time.perf_counter()
    for step in steps:
        step()
    return time.perf_counter() - start


def typical_us(run: Run) -> float:
    flush = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    # The first run compiles and tunes.
    seconds(run, torch.cuda.synchronize)
    is_slow = seconds(run, torch.cuda.synchronize) > SLOW_SECONDS
    batch, runs = (3, 3) if is_slow else (8, MAX_RUNS)
    deadline = time.monotonic() + BUDGET_SECONDS
    events: list[tuple[Any, Any]] = []
    # Nothing waits within a batch, so the GPU stays behind and Python's time is not counted.
    while len(events) < runs and time.monotonic() < deadline:
        for _ in range(batch):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            for _ in range(8 + (len(events) % LAUNCH_CYCLE == 0)):
                flush.zero_()
            start.record()
            run()
            end.record()
            events.append((start, end))
        torch.cuda.synchronize()
    times, outer = sorted(start.elapsed_time(end) for start, end in events), (len(events) + 1) // 4
    return 1e3 * statistics.fmean(times[outer : len(times) - outer])


def convolve_peers(
    shape: list[int], taps: int, dtype: str, offset: int, **_: object
) -> dict[str, Run]:
    import cupy
    import cupyx.scipy.ndimage
    import cupyx.scipy.signal

    rows, samples, channels = shape
    random = partial(torch.randn, dtype=DTYPES[dtype], device="cuda")
    signal, weights = random(offset + math.prod(shape))[offset:].view(shape), random(taps)
    x, h = cupy.from_dlpack(signal).squeeze(), cupy.from_dlpack(weights)
    axis, broadcast = int(rows > 1), h[None] if rows > 1 else h[:, None] if channels > 1 else h
    peers: dict[str, Run] = {
        f"CuPy {name}": partial(getattr(cupyx.scipy.signal, name), x, broadcast, "same", axes=axis)
        for name in ("oaconvolve", "fftconvolve")
    }
    peers["inbounds"] = partial(inbounds.convolve, signal.squeeze(), weights, "same", axis=axis)
    if x.ndim == 1:
        peers["CuPy convolve"] = partial(cupy.convolve, x, h, "same")
    if taps <= MAX_DIRECT_TAPS:
        source = PLAIN_CUDA.replace("TYPE", CUDA_TYPES[dtype]).replace("CHANNELS", str(channels))
        arguments = (x, h, cupy.empty_like(x), cupy.int64(samples), cupy.int32(taps))
        grid = (-(-samples * channels // 256), rows)
        peers["plain CUDA"] = partial(cupy.RawKernel(source, "filter"), grid, (256,), arguments)
        peers["CuPy convolve1d"] = partial(
            cupyx.scipy.ndimage.convolve1d, x, h, axis, mode="constant"
        )
        image, kernel = signal[:, None], weights[None, None, :, None]
        peers["torch conv"] = partial(torch.conv2d, image, kernel, padding=(taps // 2, 0))
    return peers


def depth_mask_peers(side: int) -> dict[str, Run]:
    depth = torch.randn(side, side, device="cuda")
    depth.masked_fill_(depth < 0, -torch.inf)
    mask = torch.empty_like(depth)
    return {
        "inbounds": partial(inbounds.depth_mask, depth, out=mask),
        "torch.ne": partial(torch.ne, depth, -torch.inf, out=mask),
    }


def windowed_products(a: torch.Tensor, b: torch.Tensor, window: int, step: int) -> torch.Tensor:
    reach = step * (window // 2)
    padded = torch.nn.functional.pad(b, (reach,) * 4)
    around = padded.unfold(2, 2 * reach + 1, 1).unfold(3, 2 * reach + 1, 1)[..., ::step, ::step]
    return (around.permute(0, 1, 4, 5, 2, 3) * a[:, :, None, None]).sum(dim=1)


def window_peers(window: int, step: int) -> dict[str, Layer]:
    """Those that take only a square, centred window."""
    torch.compiler.reset()
    compiled = torch.compile(windowed_products, dynamic=False)
    found: dict[str, Layer] = {"torch.compile": partial(compiled, window=window, step=step)}
    if find_spec("localcorr"):
        import localcorr

        found["localcorr"] = localcorr.get_localcorr_sampler(window, step)
    return found


def sampler_peer(window: list[int], step: list[int], **layer: int) -> dict[str, Layer]:
    if not find_spec("spatial_correlation_sampler"):
        return {}
    from spatial_correlation_sampler import SpatialCorrelationSampler

    sampler = SpatialCorrelationSampler(patch_size=window, dilation_patch=step, **layer)
    # It refuses other layouts, so its users pay for these copies.
    return {"spatial-correlation-sampler": lambda a, b: sampler(a.contiguous(), b.contiguous())}


def cost_volume_peers(
    shape: list[int],
    window: list[int],
    first: list[int],
    step: list[int],
    dtype: str,
    is_channels_last: bool,
    is_backward: bool,
    peers: str,
    device: str = "cuda",
    **layer: Any,
) -> dict[str, Run]:
    def random(shape: Sequence[int]) -> torch.Tensor:
        values = torch.randn(shape, dtype=DTYPES[dtype], device=device)
        if is_channels_last:
            return values.movedim((-2, -1), (1, 2)).contiguous().movedim((1, 2), (-2, -1))
        return values

    ours = partial(
        inbounds.cost_volume, window=window, first_displacement=first, step=step, **layer
    )
    layers: dict[str, Layer] = {"inbounds": ours, **sampler_peer(window, step, **layer)}
    if peers == "all":
        layers |= window_peers(window[0], step[0])
    inputs = [random(shape).requires_grad_(is_backward) for _ in range(2)]
    runs: dict[str, Run] = {}
    for name, function in layers.items():
        if is_backward:
            volume = function(*inputs)
            upstream = random(volume.shape)
            runs[name] = partial(torch.autograd.grad, volume, inputs, upstream, retain_graph=True)
        else:
            runs[name] = partial(function, *inputs)
    return runs


PEERS: dict[str, Callable[..., dict[str, Run]]] = {
    "convolve": convolve_peers,
    "depth_mask": depth_mask_peers,
    "cost_volume": cost_volume_peers,
    "lookup": lambda shape, dtype, is_rough: lookup_peers(shape, DTYPES[dtype], is_rough),
    "rasterize": rasterize_peers,
    "example": lambda formula, shape, dtype: example_peers(formula, shape, DTYPES[dtype]),
}


def time_workload(name: str, operation: str, **sizes: object) -> dict[str, float]:
    times = {}
    for peer, run in PEERS[operation](**sizes).items():
        try:
            times[peer] = typical_us(run)
        except (RuntimeError, MemoryError) as error:
            print(f"{name}: {peer} failed: {error}")
    print(f"{name}:", ", ".join(f"{peer} {us:.1f}" for peer, us in times.items()))
    return times


def matmul_flops_per_us(side: int = 8192) -> float:
    matrix = torch.randn(side, side, device="cuda")
    return 2 * side**3 / typical_us(partial(torch.mm, matrix, matrix))


def time_on_cpu() -> None:
    """pwc-train. Each library gets every core that the process may use."""
    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(cores)
    workload = partial(cost_volume_peers, [8, 32, 80, 112], [9, 9], [-4, -4], [1, 1], "f32", False)
    for name, is_backward in [("forward", False), ("backward", True)]:
        times = [
            f"{peer} {1e3 * statistics.median(seconds(run) for _ in range(5)):.1f}"
            for peer, run in workload(is_backward, "sampler", "cpu").items()
        ]
        print(f"{name} pwc-train on {cores} cores, ms:", ", ".join(times))


def main() -> None:
    if sys.argv[1:] == ["--cpu"]:
        return time_on_cpu()
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    # A compiled backward pass would otherwise give away its inputs, and run only once.
    torch._functorch.config.donated_buffer = False
    jobs = [job for job in json.load(sys.stdin) if job.get("peers") != "none"]
    with redirect_stdout(sys.stderr):
        times = {job["name"]: time_workload(**job) for job in jobs}
    device, rate = torch.cuda.get_device_name(), matmul_flops_per_us()
    json.dump({"device": device, "matmul_flops_per_us": rate, "times_us": times}, sys.stdout)


if __name__ == "__main__":
    main()
