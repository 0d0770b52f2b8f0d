"""The peers of the lookups, and their coordinates."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.nn import functional

from inbounds.torch import CorrBlock

CHANNELS, LEVELS, RADIUS = 256, 4, 4


def coordinates(batch: int, height: int, width: int, is_rough: bool = False) -> Tensor:
    """Each pixel's place plus a 4 x 6 field of noise that is enlarged, and its own noise if rough."""
    grid = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"))
    field = 4 * torch.randn(batch, 2, 4, 6)
    smooth = grid + functional.interpolate(field, (height, width), mode="bilinear")
    return (smooth + 8 * is_rough * torch.randn_like(smooth)).cuda()


def lookup_peers(
    shape: list[int], dtype: torch.dtype, is_rough: bool
) -> dict[str, Callable[[], object]]:
    torch.manual_seed(0)
    batch, height, width = shape
    a, b = torch.randn(2, batch, CHANNELS, height, width, dtype=dtype, device="cuda")
    blocks = {"inbounds": CorrBlock(a, b)}
    if find_spec("localcorr") and dtype == torch.float32:
        import localcorr

        blocks["localcorr"] = localcorr.get_localcorr_block(a, b)
    coords = coordinates(batch, height, width, is_rough)
    return {name: partial(block, coords) for name, block in blocks.items()}


class AllPairs:
    """The usual way in PyTorch: store every dot product, pool them, and call `grid_sample`."""

    def __init__(self, a: Tensor, b: Tensor, is_rows: bool = False) -> None:
        pairs = torch.einsum("ncyx,ncyv->nyxv" if is_rows else "ncyx,ncuv->nyxuv", a, b)
        self.levels = [
            pairs.reshape(-1, 1, 1 if is_rows else b.shape[2], b.shape[3]) / CHANNELS**0.5
        ]
        for _ in range(1, LEVELS):
            self.levels.append(functional.avg_pool2d(self.levels[-1], (1 if is_rows else 2, 2)))
        steps = torch.arange(-RADIUS, RADIUS + 1.0, device=a.device)
        self.offsets = torch.stack(
            torch.meshgrid(steps, steps[RADIUS : RADIUS + 1] if is_rows else steps, indexing="ij"),
            2,
        )
        self.axes = a.new_tensor([1, not is_rows])
        self.sizes = [a.new_tensor([level.shape[3], level.shape[2]]) for level in self.levels]

    def __call__(self, coords: Tensor) -> Tensor:
        batch, _, height, width = coords.shape
        centres, samples = coords.permute(0, 2, 3, 1).reshape(-1, 1, 1, 2) * self.axes, []
        for index, (level, size) in enumerate(zip(self.levels, self.sizes, strict=True)):
            grid = (2 * (centres / 2**index + self.offsets) + 1) / size - 1
            sampled = functional.grid_sample(level, grid, align_corners=False)
            samples.append(sampled.view(batch, height, width, -1))
        return torch.cat(samples, 3).permute(0, 3, 1, 2).contiguous()
