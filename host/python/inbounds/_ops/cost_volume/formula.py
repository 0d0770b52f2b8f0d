"""The layer in PyTorch's own operations, for ONNX."""

from itertools import product

import torch
from torch import Tensor

from inbounds._declaration import Arrays, Parameters


def taken(image: Tensor, axis: int, positions: Tensor) -> tuple[Tensor, Tensor]:
    """The pixels at `positions`, and which of those exist."""
    is_inside = (positions >= 0) & (positions < image.shape[axis])
    return image.index_select(axis, (positions * is_inside).flatten()), is_inside


def volume(arrays: Arrays, layer: Parameters) -> Tensor:
    """One row of the window at a time, which bounds both the graph and its memory."""
    a, b = arrays

    def pixels(axis: int, tap: int) -> Tensor:
        padding, dilation, stride = (layer[n][axis] for n in ("padding", "dilation", "stride"))
        room = a.shape[2 + axis] + 2 * padding - dilation * (layer["kernel_size"][axis] - 1)
        outputs = torch.arange((room + stride - 1) // stride, device=a.device)
        positions: Tensor = outputs * stride + (tap * dilation - padding)
        return positions

    (rows, columns), (down, across) = layer["window"], layer["step"]
    top, left = layer["first_displacement"]
    shifts = (torch.arange(columns, device=a.device) * across + left).unsqueeze(1)
    terms = []
    for j, i in product(*map(range, layer["kernel_size"])):
        y, x = pixels(0, j), pixels(1, i)
        own, has_y = taken(a, 2, y)
        own, has_x = taken(own, 3, x)
        shifted, has_column = taken(b, 3, x + shifts)
        lines = []
        for u in range(rows):
            partners, has_row = taken(shifted, 2, y + (top + u * down))
            partners = partners.reshape(*own.shape[:3], columns, own.shape[3])
            exists = (has_y & has_row).reshape(-1, 1, 1) & has_x & has_column
            lines.append((own.unsqueeze(3) * partners).sum(1).masked_fill(~exists, 0))
        terms.append(torch.stack(lines, 1))
    sums: Tensor = sum(terms[1:], terms[0]).transpose(2, 3) * layer["scale"]
    if layer["is_flownet"]:
        sums = sums.flatten(1, 2) / (a.new_ones(a.shape[1]).sum().clamp(min=1) * len(terms))
    return sums
