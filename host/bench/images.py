"""Times `inbounds.signal` and `inbounds.ndimage`: `python images.py [--cpu] [PART OF A NAME ...]`.

On a GPU it compares them with a copy, the floor and CuPy. The clock is the host's, over calls that
follow each other, so Python's part counts. With `--cpu` it compares one thread with SciPy.
"""

import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.ndimage
import scipy.signal
import torch

import inbounds

MODES = ("reflect", "constant", "nearest", "mirror", "wrap")
OURS = {"signal": inbounds.signal, "ndimage": inbounds.ndimage}


@dataclass
class Workload:
    name: str
    #: Its module and its name. A peer is timed with each, and we with the first.
    functions: list[str]
    #: An array is given as its shape.
    arguments: list[Any]
    options: dict[str, Any]
    dtype: torch.dtype = torch.float32
    #: The multiply-adds for each sample that count towards the floor.
    products: int = 0
    has_peer: bool = True


def workloads(side: int, samples: int, edge: int) -> Iterator[Workload]:
    image = (side, side)
    shapes = {
        "odd": (side - 1, side + 1),
        "3 channels": (side // 2, side // 2 + 1, 3),
        **{f"batch of {n} x {n}": (side * side // (n * n), n, n) for n in (28, 64, 100)},
    }

    def with_shapes(name: str, function: str, argument: Any, **more: Any) -> Iterator[Workload]:
        yield Workload(name, [function], [image, argument], {}, **more)
        for label, shape in shapes.items():
            axes = {"axes": (1, 2) if "batch" in label else (0, 1)}
            yield Workload(
                f"{name}, {label}", [function], [shape, argument], axes, has_peer=False, **more
            )

    for n in (3, 5, 7, 9, 11, 15):
        yield from with_shapes(f"{n} x {n}", "ndimage.convolve", (n, n), products=n * n)
        for mode in MODES[1:] if n <= 5 else ():
            options = {"mode": mode, "cval": 0.5}
            yield Workload(f"{n} x {n}, {mode}", ["ndimage.convolve"], [image, (n, n)], options)
    for dtype in (torch.uint8, torch.float64):
        yield Workload(f"5 x 5, {dtype}", ["ndimage.convolve"], [image, (5, 5)], {}, dtype)
    for n in (31, 63):
        functions = [f"signal.{name}" for name in ("convolve", "fftconvolve", "oaconvolve")]
        yield Workload(f"{n} x {n}", functions, [image, (n, n)], {"mode": "same"})
    yield from with_shapes("Gaussian 2", "ndimage.gaussian_filter", 2)
    yield Workload("Gaussian 2, volume", ["ndimage.gaussian_filter"], [(edge,) * 3, 2], {})
    for dtype in (torch.float32, torch.uint8):
        yield Workload(f"Gaussian 8, {dtype}", ["ndimage.gaussian_filter"], [image, 8], {}, dtype)
    for up, down, taps in ((1, 8, 129), (160, 147, 3201), (2, 1, 41), (1, 2, 41), (1, 100, 2001)):
        name = f"up {up}, down {down}, {taps} taps"
        yield Workload(name, ["signal.upfirdn"], [(taps,), (samples,), up, down], {})
    for length in (32, 512):
        arguments = [(21,), (samples // length, length), 3, 2]
        yield Workload(f"up 3, down 2, rows of {length}", ["signal.upfirdn"], arguments, {})


def median_us(run: Callable[[], object], wait: Callable[[], object]) -> float:
    def seconds(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            run()
        wait()
        return (time.perf_counter() - start) / calls

    seconds(1)
    calls = min(max(int(0.01 / seconds(1)), 1), 50)
    return 1e6 * statistics.median(seconds(calls) for _ in range(5))


def inputs_of(job: Workload, device: str) -> list[Any]:
    def make(shape: tuple[int, ...], is_signal: bool) -> torch.Tensor:
        values = torch.rand(shape, device=device)
        if job.dtype.is_floating_point:
            return values.to(job.dtype)
        return (255 * values).to(job.dtype) if is_signal else (values / values.sum()).double()

    return [
        make(own, i == 0) if isinstance(own, tuple) else own for i, own in enumerate(job.arguments)
    ]


def use_one_thread() -> None:
    """Before the first call. Tensors follow PyTorch's setting, and NumPy's arrays the variable."""
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def main(is_on_cpu: bool, parts: list[str]) -> None:
    device, wait = ("cpu", lambda: None) if is_on_cpu else ("cuda", torch.cuda.synchronize)
    if is_on_cpu:
        use_one_thread()
        peers, convert, products_per_us = scipy, torch.Tensor.numpy, math.inf
    else:
        import cupy
        import cupyx.scipy.ndimage
        import cupyx.scipy.signal

        peers, convert = cupyx.scipy, cupy.from_dlpack
        square = torch.rand(8192, 8192, device=device)
        products_per_us = 8192**3 / median_us(lambda: square @ square, wait)
        print(f"{torch.cuda.get_device_name()}, {2 * products_per_us / 1e6:.1f} TFLOP/s")
    print("| workload | us | ps a sample | x copy | x floor | fastest peer, us | speed-up |")
    for job in workloads(*((1024, 10**6, 100) if is_on_cpu else (8192, 1 << 26, 512))):
        if parts and not any(part in job.name + ";" for part in parts):
            continue
        given = inputs_of(job, device)
        signal = max((own for own in given if torch.is_tensor(own)), key=torch.numel)
        paths = [function.split(".") for function in job.functions]
        us = median_us(
            partial(getattr(OURS[paths[0][0]], paths[0][1]), *given, **job.options), wait
        )
        copy = median_us(partial(torch.empty_like(signal).copy_, signal), wait)
        floor = max(copy, signal.numel() * job.products / products_per_us)
        row = f"| {job.name} | {us:,.0f} | {1e6 * us / signal.numel():,.2f} | {us / copy:.2f} | {us / floor:.2f} |"
        if job.has_peer or is_on_cpu:
            theirs = [convert(own) if torch.is_tensor(own) else own for own in given]
            functions = [getattr(getattr(peers, module), name) for module, name in paths]
            # CuPy's `signal.convolve` cannot choose a method for an image.
            functions = functions if is_on_cpu else functions[-2:]
            peer = min(median_us(partial(each, *theirs, **job.options), wait) for each in functions)
            row += f" {peer:,.0f} | {peer / us:.2f} |"
        print(row, flush=True)
    if is_on_cpu:
        streaming, chunk = (
            inbounds.StreamingFilter(np.ones(96_000, "f"), device="cpu"),
            np.ones(512, "f"),
        )
        pushes = [once_us(partial(streaming.push, chunk)) for _ in range(600)][200:]
        print(
            f"A push of 512 samples through 96,000 taps: mean {np.mean(pushes):.0f} us, "
            f"99th percentile {np.percentile(pushes, 99):.0f} us"
        )


def once_us(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return 1e6 * (time.perf_counter() - start)


if __name__ == "__main__":
    main("--cpu" in sys.argv, [part for part in sys.argv[1:] if part != "--cpu"])
