"""Times inputs that are easily slow: `python corners.py [--cpu] [PART OF A NAME ...]`.

Each stands beside a yardstick: the same call on ordinary input, a copy, or with `--cpu` the library
that it replaces, on one thread. The clock is that of `images.py`.
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import plain_loop
import scipy.ndimage
import scipy.signal
import torch
from images import median_us, use_one_thread
from rendering import replayed

import inbounds
import inbounds.ndimage
import inbounds.signal

Run = Callable[[], object]
#: A name, the call, the yardstick's name, and its call.
Row = tuple[str, Run, str, Run]


def copy_of(x: torch.Tensor) -> tuple[str, Run]:
    return "a copy", partial(torch.empty_like(x).copy_, x)


def with_gradients(function: Callable[..., Any], *inputs: torch.Tensor) -> Run:
    leaves = [each.detach().requires_grad_() for each in inputs]
    upstream = torch.randn_like(function(*inputs))
    return lambda: torch.autograd.grad(function(*leaves), leaves, upstream)


def without_handover(step: Run) -> object:
    """PyTorch otherwise hands each backward pass to another thread."""
    with torch.autograd.set_multithreading_enabled(False):
        return step()


def causal(x: torch.Tensor, h: torch.Tensor) -> Any:
    return inbounds.convolve(x, h, lags=range(x.shape[-1]))


def holes(randn: Callable[..., torch.Tensor]) -> Iterator[Row]:
    for log_samples, log_taps in ((17, 13), (20, 16)):
        x, noise = randn(1 << log_samples), randn(1 << log_taps)
        for fill, share in ((-math.inf, 0.01), (math.nan, 0.0001), (9.97e36, 0.1)):
            holed = x.masked_fill(torch.rand_like(x) < share, fill)
            for label, h in (("positive", noise.abs()), ("mixed", noise)):
                run = partial(inbounds.convolve, h=h / h.abs().sum(), mode="same")
                name = f"2^{log_samples} with 2^{log_taps} {label} taps, {share:.2%} are {fill}"
                yield name, partial(run, holed), "clean", partial(run, x)
    a, upstream = randn(8, 32, 80, 112), randn(8, 9, 9, 80, 112)
    run = partial(inbounds.cost_volume_backward, a, a, window=9)
    yield "a gradient of NaNs", partial(run, upstream * math.nan), "clean", partial(run, upstream)


def layouts(randn: Callable[..., torch.Tensor]) -> Iterator[Row]:
    run = partial(inbounds.convolve1d, weights=randn(3))
    for length in (3, 8):
        own = partial(run, randn((3 << 22) // length, length))
        yield f"rows of {length}", partial(own, axis=1), "the other axis", partial(own, axis=0)
    x = randn((16,) * 6)
    turned = x.permute(*reversed(range(6)))
    for axis in (0, 2, 5):
        own = partial(run, axis=axis)
        yield f"Fortran order, axis {axis}", partial(own, turned), "C order", partial(own, x)


def on_gpu(randn: Callable[..., torch.Tensor]) -> Iterator[Row]:
    for dtype in (torch.float32, torch.bfloat16):
        x, h = randn(8, 2048, 4096).to(dtype), randn(2048, 4).to(dtype)
        yield f"causal, {dtype}", partial(causal, x, h), *copy_of(x)
        step = with_gradients(causal, x, h)
        yield f"causal with gradients, {dtype}", step, *copy_of(x)
        alone = partial(without_handover, step)
        yield f"causal with gradients, {dtype}, on one thread", alone, *copy_of(x)
        yield f"causal with gradients, {dtype}, from a graph", replayed(step), *copy_of(x)
    same, x = partial(inbounds.convolve, mode="same"), randn((1 << 26) + 2)[1:]
    for dtype in (torch.float16, torch.bfloat16):
        half = randn(len(x) + 1).to(dtype)[1:]
        for taps in (1, 3, 9, 33):
            yield f"{dtype}, {taps} taps", partial(same, half, half[:taps]), *copy_of(half.clone())
        for taps in (513, 4097, 65537):
            ours, single = (partial(same, own, own[:taps]) for own in (half, x))
            yield f"{dtype}, {taps} taps", ours, "float32", single
    x = randn(1 << 18, 64)
    for taps in (513, 2049, 16385, 65537):
        yield f"64 channels, {taps} taps", partial(same, x, randn(taps), axis=0), *copy_of(x)


def on_cpu(randn: Callable[..., torch.Tensor]) -> Iterator[Row]:
    def beside(name: str, ours: Any, theirs: Any, *arrays: Any, **options: Any) -> Row:
        run = partial(ours, *arrays, **options, device="cpu")
        return name, run, theirs.__module__.split("._")[0], partial(theirs, *arrays, **options)

    for shape, axis, taps, dtype in [
        ((10**6, 3), 1, 3, "float32"),
        ((10**6, 3), 0, 3, "float32"),
        ((500, 500, 8), 2, 5, "float32"),
        ((20000, 5, 3), 1, 5, "float64"),
        *(
            ((1024, 1024), axis, 17, own)
            for own in ("float32", "uint8", "int16")
            for axis in (0, 1)
        ),
        ((1024, 1024), 1, 3, "int16"),
        ((10**6, 3), 1, 3, "uint8"),
        ((100, 100), 1, 5, "float32"),
    ]:
        x = (100 * randn(shape).abs().clamp(max=2)).numpy().astype(dtype)
        name = f"convolve1d, {shape} {dtype} along {axis}, {taps} taps"
        pair = inbounds.convolve1d, scipy.ndimage.convolve1d
        yield beside(name, *pair, x, np.hanning(taps + 2)[1:-1] * 2 / (taps + 1), axis)
    for dtype in ("float32", "uint8"):
        x = (100 * randn(1024, 1024).abs().clamp(max=2)).numpy().astype(dtype)
        name = f"uniform_filter, {x.shape} {dtype}, size 101"
        yield beside(name, inbounds.ndimage.uniform_filter, scipy.ndimage.uniform_filter, x, 101)
    for shape, dtype in [
        ((1, 1024, 1024), "float32"),
        ((30000, 4, 4), "float32"),
        ((128, 512, 16), "float64"),
    ]:
        name = f"ndimage.convolve, {shape} {dtype}, 3 x 3"
        x, h = (randn(own).numpy().astype(dtype) for own in (shape, (1, 3, 3)))
        yield beside(name, inbounds.ndimage.convolve, scipy.ndimage.convolve, x, h)
    x, h = ((9 * randn(side, side)).int().numpy() for side in (512, 3))
    name = f"convolve2d, {x.shape} int32, 3 x 3"
    yield beside(name, inbounds.signal.convolve2d, scipy.signal.convolve2d, x, h)
    for shape, up, down, taps in (
        ((10**6,), 1, 2, 5),
        ((10**6,), 1, 100, 10),
        ((5000, 32), 3, 2, 21),
    ):
        name = f"upfirdn, {shape} by {up}/{down}, {taps} taps"
        h, x = randn(taps).numpy(), randn(shape).numpy()
        yield beside(name, inbounds.signal.upfirdn, scipy.signal.upfirdn, h, x, up, down)
    short = (14, 1), (14, 3), (14, 9), (20, 1), (20, 3), (20, 33)
    for samples, taps in (*short, (20, 1025), (20, 1 << 16), (20, 1 << 20)):
        peer = np.convolve if taps < 100 else scipy.signal.oaconvolve
        for dtype in ("float32", "float64"):
            x, h = (randn(length).numpy().astype(dtype) for length in (1 << samples, taps))
            yield beside(
                f"convolve, 2^{samples} {dtype}, {taps} taps", inbounds.convolve, peer, x, h
            )

    def grouped(x: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
        return torch.conv1d(x, h[:, None], padding=3, groups=len(h))[..., : x.shape[-1]]

    inputs = randn(4, 256, 1024), randn(256, 4)
    ours, theirs = (with_gradients(function, *inputs) for function in (causal, grouped))
    yield "causal with gradients", ours, "torch", theirs

    # A grid of 99,904 triangles over the whole image.
    rows, columns = np.mgrid[0:2160:224j, 0:3840:225j].reshape(2, -1)
    first = np.arange(len(rows)).reshape(224, 225)[:-1, :-1].reshape(-1, 1)
    mesh = (
        np.stack([columns, rows, rows], 1),
        np.concatenate([first + [0, 1, 225], first + [1, 226, 225]]),
    )
    draw = partial(inbounds.rasterize, *mesh, (2160, 3840), barycentrics=True, device="cpu")
    loop = partial(plain_loop.draw, *mesh, (2160, 3840))
    yield "rasterize with barycentrics, 10^5 triangles at 4K", draw, "a plain C loop", loop


def main(is_on_cpu: bool, parts: list[str]) -> None:
    device, wait = ("cpu", lambda: None) if is_on_cpu else ("cuda", torch.cuda.synchronize)
    print("one CPU thread" if is_on_cpu else torch.cuda.get_device_name())
    use_one_thread()
    if not is_on_cpu:
        # The default stream cannot be captured.
        torch.cuda.set_stream(torch.cuda.Stream())
    print("| workload | us | yardstick | its us | ratio |")
    for rows in (holes, layouts, on_cpu if is_on_cpu else on_gpu):
        for name, run, yardstick, its_run in rows(partial(torch.randn, device=device)):
            if not parts or any(part in name for part in parts):
                us, its = median_us(run, wait), median_us(its_run, wait)
                print(
                    f"| {name} | {us:,.0f} | {yardstick} | {its:,.0f} | {us / its:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main("--cpu" in sys.argv, [part for part in sys.argv[1:] if part != "--cpu"])
