"""The lookups in PyTorch's own operations, for ONNX and `torch.func`. They store all pairs."""

import torch
from torch import Tensor
from torch.nn import functional

from inbounds._declaration import Arrays, Parameters

#: Outside every map.
FAR = 2.0**29


def window(coords: Tensor, level: int, radius: int, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along the last axis, the cells that the samples blend and which exist. Then the fraction."""
    position = (coords / 2**level).clamp(-FAR, FAR)
    offsets = torch.arange(-radius, radius + 2, device=coords.device).to(coords.dtype)
    cells = position.floor() + offsets
    is_inside = (cells >= 0) & (cells < length)
    return cells.masked_fill(~is_inside, 0).long(), is_inside, position - position.floor()


def blended(values: Tensor, fraction: Tensor) -> Tensor:
    return values[..., :-1] * (1 - fraction) + values[..., 1:] * fraction


def sampled(lines: Tensor, coords: Tensor, level: int, radius: int) -> Tensor:
    cells, is_inside, fraction = window(coords, level, radius, lines.shape[-1])
    values = lines.gather(-1, cells.expand(*lines.shape[:-1], 2 * radius + 2))
    return blended(values.masked_fill(~is_inside, 0), fraction)


def product(a: Tensor, b: Tensor) -> Tensor:
    if not torch.is_autocast_enabled(a.device.type):
        return a @ b
    with torch.autocast(a.device.type, enabled=False):
        return a @ b


def pyramid(arrays: Arrays, own: Parameters) -> Tensor:
    levels = list(arrays)
    for _ in range(1, own["levels"]):
        levels.append(functional.avg_pool2d(levels[-1], (1 if own["is_rows"] else 2, 2)))
    cells = torch.cat([level.flatten(2) for level in levels], 2).transpose(1, 2)
    return functional.pad(cells, (0, (cells.shape[2] + 7) // 8 * 8 - cells.shape[2]))


def lookup(arrays: Arrays, own: Parameters) -> Tensor:
    a, cells, _, outline, coords = arrays
    a, cells, (_, _, channels, all_rows, all_columns) = (
        a.to(coords.dtype),
        cells.to(coords.dtype),
        outline.shape,
    )
    batch, _, height, width = coords.shape
    coords, radius, samples, start = coords.permute(0, 2, 3, 1), own["radius"], [], 0
    if own["is_scaled"]:
        a = a / a.new_ones(channels).sum().clamp(min=1).sqrt()
    for level in range(own["levels"]):
        rows = all_rows if own["is_rows"] else all_rows // 2**level
        columns = all_columns // 2**level
        b, start = cells[:, start : start + rows * columns], start + rows * columns
        if own["is_rows"]:
            b = b.reshape(batch, rows, columns, -1).transpose(2, 3)
            samples.append(
                sampled(product(a.reshape(batch, height, width, -1), b), coords, level, radius)
            )
            continue
        dots = product(a, b.transpose(1, 2)).reshape(batch, height, width, -1)
        x, has_x, across = window(coords[..., :1], level, radius, columns)
        y, has_y, down = window(coords[..., 1:], level, radius, rows)
        places = y.unsqueeze(4) * columns + x.unsqueeze(3)
        values = dots.gather(3, places.flatten(3)).reshape(places.shape)
        values = values.masked_fill(~(has_y.unsqueeze(4) & has_x.unsqueeze(3)), 0)
        values = blended(values, across.unsqueeze(4)).transpose(3, 4)
        samples.append(blended(values, down.unsqueeze(4)).flatten(3))
    return torch.cat(samples, 3).permute(0, 3, 1, 2).contiguous()


def volume_lookup(arrays: Arrays, own: Parameters) -> Tensor:
    volume, disp = arrays
    lines, samples = volume.to(disp.dtype).permute(0, 1, 3, 4, 2), []
    for level in range(own["levels"]):
        if level > 0:
            lines = (lines[..., :-1:2] + lines[..., 1::2]) / 2
        samples.append(sampled(lines, disp.unsqueeze(4), level, own["radius"]))
    return torch.cat(samples, 1).permute(0, 1, 4, 2, 3).flatten(1, 2)
