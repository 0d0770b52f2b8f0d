"""The operations in plain, differentiable PyTorch."""

import torch
from torch.nn.functional import conv1d, pad


def correlate(x, h, mode):
    samples, taps = x.shape[-1], len(h)
    length, before = {
        "full": (samples + taps - 1, taps - 1),
        "same": (samples, taps // 2),
        "valid": (abs(samples - taps) + 1, max(taps - samples, 0)),
    }[mode]
    rows = pad(x.reshape(-1, 1, samples), (before, taps))
    return conv1d(rows, h[None, None])[..., :length].reshape(*x.shape[:-1], length)


def convolve(x, h, mode):
    return correlate(x, h.flip(0), mode)


def cost_volume(
    a,
    b,
    window,
    first_displacement=None,
    step=(1, 1),
    kernel_size=(1, 1),
    stride=(1, 1),
    padding=(0, 0),
    dilation=(1, 1),
    scale=1.0,
):
    first = first_displacement or [-e * ((p - 1) // 2) for p, e in zip(window, step, strict=True)]
    ones = a.new_ones(1, 1, *kernel_size)
    maps = []
    for u in range(window[0]):
        for v in range(window[1]):
            down, across = first[0] + u * step[0], first[1] + v * step[1]
            margin = max(abs(down), abs(across))
            shifted = pad(b, (margin,) * 4)[..., margin + down :, margin + across :]
            products = (a * shifted[..., : a.shape[2], : a.shape[3]]).sum(1, keepdim=True)
            padded = pad(products, (padding[1], padding[1], padding[0], padding[0]))
            maps.append(torch.conv2d(padded, ones, stride=stride, dilation=dilation))
    return scale * torch.cat(maps, 1).unflatten(1, window)
