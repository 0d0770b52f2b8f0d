"""Times kernels from `inbounds.load` beside the same ones in Triton: `python loaded.py KERNELS`.

KERNELS is the crate `docs/examples`, or a file that was built from it.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial

import torch
import triton
import triton.language as tl
import triton.testing
from example_peers import smooth_flow
from overhead import seconds

import inbounds

Run = Callable[..., object]
#: Triton gets the fastest of these.
WARPS = (2, 4, 8, 16)


@triton.jit
def softplus(x: tl.tensor, y: tl.tensor, length: int, SPAN: tl.constexpr) -> None:
    places = tl.program_id(0) * SPAN + tl.arange(0, SPAN)
    values = tl.load(x + places, places < length)
    tail = tl.extra.cuda.libdevice.log1p(tl.exp(-tl.abs(values)))
    tl.store(y + places, tl.maximum(values, 0.0) + tail, places < length)


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, width: int, SPAN: tl.constexpr) -> None:
    columns, start = tl.arange(0, SPAN), tl.program_id(0) * width
    row = tl.load(x + start + columns, columns < width, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + start + columns, powers / tl.sum(powers), columns < width)


@triton.jit
def layer_norm(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    eps: float,
    y: tl.tensor,
    width: int,
    SPAN: tl.constexpr,
) -> None:
    columns, start = tl.arange(0, SPAN), tl.program_id(0) * width
    inside = columns < width
    row = tl.load(x + start + columns, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / width + eps)
    result = scaled * tl.load(weight + columns, inside) + tl.load(bias + columns, inside)
    tl.store(y + start + columns, result, inside)


@triton.jit
def splat(
    image: tl.tensor, flow: tl.tensor, to: tl.tensor, channels: int, height: int, width: int
) -> None:
    pixel, pixels = tl.program_id(0) * 256 + tl.arange(0, 256), height * width
    exists = pixel < pixels
    x = pixel % width + tl.load(flow + pixel, exists)
    y = pixel // width + tl.load(flow + pixels + pixel, exists)
    for channel in range(channels):
        value = tl.load(image + channel * pixels + pixel, exists)
        for corner in tl.static_range(4):
            v, u = tl.floor(y) + corner // 2, tl.floor(x) + corner % 2
            weight = (1 - tl.abs(y - v)) * (1 - tl.abs(x - u))
            inside = exists & (v >= 0) & (v < height) & (u >= 0) & (u < width)
            place = channel * pixels + v.to(tl.int32) * width + u.to(tl.int32)
            tl.atomic_add(to + place, weight * value, inside, sem="relaxed")


def compare(name: str, result: torch.Tensor, ours: Run, theirs: Run) -> None:
    results = []
    for run in (ours, theirs):
        result.zero_()
        run()
        results.append(result.clone())
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)
    runs = [ours, *(partial(theirs, num_warps=warps) for warps in WARPS)]
    own, *others = (1e3 * triton.testing.do_bench(run, return_mode="median") for run in runs)
    print(f"{name}: {own:.1f} us, Triton {min(others):.1f} us, ratio {own / min(others):.2f}")


def host_times(runs: dict[str, Run]) -> None:
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(101):
        for name, run in runs.items():
            torch.cuda.synchronize()
            times[name].append(seconds(run, 200))
    for name, each in times.items():
        print(f"host time of {name}: {1e6 * statistics.median(each):.1f} us")


def main() -> None:
    kernels, (height, width) = inbounds.load(sys.argv[1]), (8192, 4096)
    x, y = 2 * torch.rand(2, height, width, device="cuda") - 1
    flat, norm = (x.view(-1), y.view(-1)), (x, x[0], x[1], 1e-5, y)
    for name in ("softplus", "fast_softplus"):
        ours = partial(getattr(kernels, name)[x.numel() // 1024], *flat)
        compare(name, y, ours, partial(softplus[x.numel() // 1024,], *flat, x.numel(), 1024))
    for name in ("softmax", "fast_softmax"):
        ours = partial(getattr(kernels, name)[height], x, y)
        compare(name, y, ours, partial(softmax[height,], x, y, width, width))
    ours = partial(kernels.layer_norm[height], *norm)
    compare("layer norm", y, ours, partial(layer_norm[height,], *norm, width, width))

    image, sums = 2 * torch.rand(2, 16, 1080, 1920, device="cuda") - 1
    arrays, blocks = (image, smooth_flow(1080, 1920), sums), 1080 * 1920 // 256
    ours = partial(kernels.splat[blocks], *arrays)
    compare("splat", sums, ours, partial(splat[blocks,], *arrays, *image.shape))

    rows = x[0], y[0]
    host_times(
        {
            "softplus": lambda: kernels.softplus[1](*rows),
            "softplus in Triton": lambda: softplus[1,](*rows, width, 1024),
            "layer norm": lambda: kernels.layer_norm[1](*norm),
            "layer norm in Triton": lambda: layer_norm[1,](*norm, width, width),
        }
    )


if __name__ == "__main__":
    main()
