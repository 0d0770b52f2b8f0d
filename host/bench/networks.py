"""Times the lookups as a network calls them, with the host's part, and their peak memory.

It needs PyTorch and torchvision. RAFT has random weights.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from lookup_peers import CHANNELS, AllPairs, coordinates
from torch import Tensor
from torchvision.models.optical_flow import raft

from inbounds.torch import CorrBlock, CorrBlock1D, TorchvisionCorrBlock

FLOWS = {"train": (6, 46, 62), "Sintel": (1, 55, 128), "1080p": (1, 135, 240), "4K": (1, 270, 480)}
STEREO = {"rows, train": (4, 80, 180), "rows, 1080p": (1, 270, 480)}
FRAMES = {"Sintel": (440, 1024), "1080p": (1080, 1920), "4K": (2160, 3840)}
#: All pairs of more pixels take over 40 GB, so the peers are left out there.
MOST_PAIRED_PIXELS = 100_000


def measured(run: Callable[[], object]) -> tuple[float, float]:
    """The milliseconds, and the most megabytes beyond those held before."""
    times, held = [], torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    for _ in range(10):
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:]), (torch.cuda.max_memory_allocated() - held) / 1e6


def report(name: str, ours: Callable[[], object], **peers: Callable[[], object]) -> float:
    """Returns our megabytes."""
    ms, megabytes = measured(ours)
    others = ((peer, *measured(run)) for peer, run in peers.items())
    cells = (f"; {peer} {own:.1f} ms, {peak:.0f} MB: {own / ms:.2f}x" for peer, own, peak in others)
    print(f"{name}: {ms:.2f} ms, {megabytes:.0f} MB{''.join(cells)}")
    return megabytes


def torchvisions_block(a: Tensor, b: Tensor) -> Any:
    block = raft.CorrBlock()
    block.build_pyramid(a, b)
    return block.index_pyramid


def iterate(block: Any, maps: Sequence[Tensor], steps: Sequence[Tensor], upstream: Tensor) -> None:
    look_up = block(*maps)
    if maps[0].requires_grad:
        torch.autograd.grad([look_up(each) for each in steps], maps, [upstream] * len(steps))
    else:
        for each in steps:
            look_up(each)


def time_block(name: str, shape: tuple[int, int, int], is_rows: bool, dtype: torch.dtype) -> None:
    batch, height, width = shape
    maps = [torch.randn(batch, CHANNELS, height, width, dtype=dtype, device="cuda") for _ in "ab"]
    steps = [coordinates(*shape) for _ in range(22 if is_rows else 12)]
    ours: Any = CorrBlock1D if is_rows else CorrBlock
    peers: dict[str, Any] = {}
    if dtype == torch.float32 and (is_rows or height * width <= MOST_PAIRED_PIXELS):
        peers["PyTorch"] = partial(AllPairs, is_rows=is_rows)
        peers |= {} if is_rows else {"torchvision": torchvisions_block}
    upstream = ours(*maps)(steps[0])
    for peer in peers.values():
        torch.testing.assert_close(upstream, peer(*maps)(steps[0]), rtol=0, atol=1e-3)
    for is_training in (False, True):
        run = partial(iterate, ours, maps, steps, upstream)
        others = {key: partial(iterate, peer, maps, steps, upstream) for key, peer in peers.items()}
        features = sum(each.requires_grad_(is_training).nbytes for each in maps)
        title = f"{name}, {dtype}{', with backward' if is_training else ''}"
        peak = 1e6 * report(title, run, **others)
        results = len(steps) * upstream.nbytes + features if is_training else upstream.nbytes
        print(
            f"  beside the results and the gradients: {(peak - results) / features:.2f}x the features"
        )
    if name == "train" and dtype == torch.float32:
        torch.use_deterministic_algorithms(True)
        report(f"{title}, deterministic", run)
        torch.use_deterministic_algorithms(False)


@torch.no_grad()
def time_raft() -> None:
    model = raft.raft_large().cuda().eval()

    def infer(block: Any, frames: Tensor) -> None:
        model.corr_block = block()
        model(*frames)
        model.corr_block = None

    for name, (height, width) in FRAMES.items():
        frames = torch.rand(2, 1, 3, height, width, device="cuda")
        fits = height * width // 64 <= MOST_PAIRED_PIXELS
        peers = {"torchvision": partial(infer, raft.CorrBlock, frames)} if fits else {}
        report(f"raft_large, {name}", partial(infer, TorchvisionCorrBlock, frames), **peers)


def main() -> None:
    torch.manual_seed(0)
    for name, shape in (FLOWS | STEREO).items():
        time_block(name, shape, name in STEREO, torch.float32)
    time_block("train", FLOWS["train"], False, torch.bfloat16)
    time_raft()


if __name__ == "__main__":
    main()
