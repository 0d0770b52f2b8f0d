"""Small networks around each drop-in, with their formulas and their inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import formulas
import torch
from torch import Tensor, nn

from inbounds.torch import (
    CorrBlock,
    CorrBlock1D,
    GeoEncodingVolume,
    TorchvisionCorrBlock,
    build_gwc_volume,
)


class Raft(nn.Module):
    def forward(self, a: Tensor, b: Tensor, coords: Tensor):
        block = CorrBlock(a, b, num_levels=2, radius=1)
        return block(coords) + block(coords + 1.25)


class Torchvision(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = TorchvisionCorrBlock(num_levels=2, radius=1)

    def forward(self, a: Tensor, b: Tensor, coords: Tensor):
        self.block.build_pyramid(a, b)
        return self.block.index_pyramid(centroids_coords=coords) + self.block.index_pyramid(
            coords + 1.25
        )


class Stereo(nn.Module):
    def forward(self, a: Tensor, b: Tensor, coords: Tensor):
        return CorrBlock1D(a, b, num_levels=2, radius=2)(coords)


class Igev(nn.Module):
    def forward(self, a: Tensor, b: Tensor, coords: Tensor):
        block = GeoEncodingVolume(a, b, torch.stack([a, b], 1), radius=1)
        return block(coords[:, :1], coords[:, 1:].permute(0, 2, 3, 1))


class GroupWise(nn.Module):
    def forward(self, a, b, coords):
        return build_gwc_volume(a, b, 5, 2) + coords[:, :, None]


def raft(a, b, coords):
    return sum(formulas.pyramid_lookup(a, b, each, 2, 1) for each in (coords, coords + 1.25))


def igev(a, b, coords):
    geometry = formulas.volume_lookup(torch.stack([a, b], 1), coords, 2, 1).chunk(2, 1)
    rows = (
        formulas.row_lookup(a, b, coords[:, 1:] - coords[:, :1], 2, 1) * a.shape[1] ** 0.5
    ).chunk(2, 1)
    return torch.cat([geometry[0], rows[0], geometry[1], rows[1]], 1)


def group_wise(a, b, coords):
    shifted = torch.stack([nn.functional.pad(b, (d, 0))[..., : b.shape[3]] for d in range(5)], 2)
    return (a[:, :, None] * shifted).unflatten(1, (2, -1)).mean(2) + coords[:, :, None]


@dataclass
class Case:
    network: type
    formula: Callable


CASES = {
    "raft": Case(Raft, raft),
    "torchvision": Case(Torchvision, raft),
    "stereo": Case(Stereo, lambda *given: formulas.row_lookup(*given, 2, 2)),
    "igev": Case(Igev, igev),
    "group-wise": Case(GroupWise, group_wise),
}


def inputs(randn, batch=2, height=5, width=9):
    """Rows of more than 12 pixels are too long to be stored."""
    a, b, coords = (randn((batch, channels, height, width)) for channels in (6, 6, 2))
    return a, b, 3 + 2 * coords
