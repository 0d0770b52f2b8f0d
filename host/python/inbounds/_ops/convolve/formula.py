"""The filter in PyTorch's own operations, for ONNX."""

import torch
from torch import Tensor

from inbounds._declaration import Arrays, Parameters


def window_of(own: Parameters, samples: int, taps: int) -> tuple[int, int]:
    """The first sample that the first output reads, and the outputs. The lengths may be traced."""
    if "first" in own:
        return own["first"] - (taps - 1 if own["is_convolution"] else 0), own["count"]
    if own["mode"] == "valid":
        excess = abs(samples - taps)
        return (samples - taps - excess) // 2, excess + 1
    return (-(taps // 2), samples) if own["mode"] == "same" else (1 - taps, samples + taps - 1)


def filtered(arrays: Arrays, own: Parameters) -> Tensor:
    if arrays[0].is_complex():
        raise TypeError("ONNX has no complex arithmetic: filter the real and imaginary parts apart")
    rank = max(array.ndim for array in arrays)
    axis = own["axis"] % rank - rank
    x, h = (
        array if array.ndim == 1 else array.movedim(array.ndim + axis, array.ndim - 1)
        for array in arrays
    )
    samples, taps = x.shape[-1], h.shape[-1]
    (start, count), h = window_of(own, samples, taps), h.flip(-1) if own["is_convolution"] else h
    positions = torch.arange(count + taps - 1, device=x.device) + start
    is_inside = (positions >= 0) & (positions < samples)
    x = x.index_select(x.ndim - 1, positions * is_inside).masked_fill(~is_inside, 0)
    if h.ndim == 1 and x.dtype in (torch.float16, torch.float32):
        rows = torch.conv1d(x.reshape(-1, 1, x.shape[-1]), h.reshape(1, 1, -1))
        sums = rows.reshape(*x.shape[:-1], count)
    else:
        # ONNX's own convolution needs a fixed number of filters, and few runtimes have it in other types.
        places = torch.arange(count, device=x.device).unsqueeze(1) + torch.arange(
            taps, device=x.device
        )
        sums = (x[..., places] * h.unsqueeze(-2)).sum(-1).to(x.dtype)
    return sums.movedim(rank - 1, rank + axis)
