"""Times a differentiable rendering step on a GPU: `benchmark --list | python rendering.py`.

The vertices are homogeneous, and the views share three colours for each. Every step is replayed from a
CUDA graph. `--kernels` adds the time of each kernel.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peers import typical_us
from rasterizers import placed
from torch import Tensor

import inbounds
from inbounds.torch import barycentrics, interpolate, with_edge_gradients

WORKLOADS = ("koala, 64 x 224", "koala, 1 x 2048", "spot, 16 x 1024", "two triangles, 1 x 4096")


def replayed(run: Callable[[], object]) -> Callable[[], None]:
    graph: Any = torch.cuda.CUDAGraph()
    run()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        run()
    return partial(graph.replay)


def print_kernels(run: Callable[[], object]) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run()
        torch.cuda.synchronize()
    events = [each for each in profile.events() or () if each.device_type.name == "CUDA"]
    print("; ".join(f"{each.name[:22]} {each.device_time:.0f}" for each in events))


def time_scene(job: dict[str, Any], launch_us: float, bytes_per_us: float) -> list[str]:
    side, points = job["side"], job["mesh"]["points"]
    plain = placed(points, job["views"], side, job["fill"])
    w = 2 + plain[..., 2:] / side
    vertices = torch.cat([plain * w, w], 2).requires_grad_()
    triangles = torch.tensor(job["mesh"]["triangles"], dtype=torch.int32, device="cuda")
    colours = torch.rand(len(points), 3, device="cuda", requires_grad=True)
    upstream = torch.randn(job["views"], side, side, 3, device="cuda")

    def draw(vertices: Tensor) -> Any:
        return inbounds.rasterize(vertices, triangles, side, validate=False).triangle

    def step(has_edges: bool) -> object:
        shown = draw(vertices)
        weights, _ = barycentrics(vertices, triangles, shown, validate=False)
        image = interpolate(colours, triangles, shown, weights, validate=False)
        if has_edges:
            image = with_edge_gradients(image, vertices, triangles, shown, validate=False)
        return torch.autograd.grad(image, (vertices, colours), upstream)

    def with_floor(function: Callable[..., Any], *given: Tensor) -> str:
        run = partial(function, *given, validate=False)
        arrays = [*given, *(results if isinstance(results := run(), tuple) else [results])]
        floor = launch_us + sum(each.nbytes for each in arrays) / bytes_per_us
        us = typical_us(replayed(run))
        return f"{us:,.1f} ({us / floor:.2f})"

    times = [typical_us(replayed(partial(draw, each))) for each in (plain, vertices)]
    cells = [f"{times[0]:,.1f}", f"{times[1]:,.1f} ({times[1] / times[0]:.2f})"]
    with torch.no_grad():
        mesh = triangles, draw(vertices)
        cells.append(with_floor(barycentrics, vertices, *mesh))
        cells.append(with_floor(interpolate, colours, *mesh, barycentrics(vertices, *mesh)[0]))
    for has_edges, is_deterministic in [(False, False), (True, False), (True, True)]:
        torch.use_deterministic_algorithms(is_deterministic)
        cells.append(f"{typical_us(replayed(partial(step, has_edges))):,.0f}")
        if has_edges and not is_deterministic and "--kernels" in sys.argv:
            print_kernels(partial(step, has_edges))
    torch.use_deterministic_algorithms(False)
    return cells


def main() -> None:
    torch.cuda.set_stream(torch.cuda.Stream())
    large, small = (torch.empty(2, count, device="cuda") for count in (1 << 26, 1))
    copy_us = typical_us(partial(large[0].copy_, large[1]))
    launch_us = typical_us(replayed(small.zero_))
    print(f"{torch.cuda.get_device_name()}: a copy {copy_us:.1f} us, a launch {launch_us:.1f} us")
    print(
        "| workload | rasterize | homogeneous (x) | barycentrics (x floor) | interpolate (x floor) "
        "| whole step | with edges | deterministic |"
    )
    for job in json.load(sys.stdin):
        if job["name"].endswith(WORKLOADS) and "small" not in job["name"]:
            cells = time_scene(job, launch_us, large.nbytes / copy_us)
            print(f"| {' | '.join([job['name'], *cells])} |", flush=True)


if __name__ == "__main__":
    main()
