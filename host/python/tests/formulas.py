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


def tents(coordinate, level, radius, length):
    """The weight of each cell of a level in each sample, on two new axes."""
    steps = torch.arange(-radius, radius + 1, device=coordinate.device)[:, None]
    cells = torch.arange(length, device=coordinate.device)
    return (1 - (coordinate[..., None, None] / 2**level + steps - cells).abs()).relu()


def means(values, axis, level):
    whole = values.narrow(axis, 0, values.shape[axis] >> level << level)
    return whole.unflatten(axis, (-1, 2**level)).mean(axis + 1)


def pyramid_lookup(a, b, coords, levels, radius):
    samples = []
    for level in range(levels):
        pooled = means(means(b, 2, level), 3, level)
        across, down = (tents(coords[:, k], level, radius, pooled.shape[3 - k]) for k in (0, 1))
        pairs = torch.einsum("ncyx,ncuv->nyxuv", a, pooled) / a.shape[1] ** 0.5
        samples.append((across @ (down @ pairs).mT).flatten(3).movedim(3, 1))
    return torch.cat(samples, 1)


def volume_lookup(volume, disp, levels, radius):
    samples = []
    for level in range(levels):
        pooled = means(volume, 2, level)
        weights = tents(disp[:, 0], level, radius, pooled.shape[2])
        samples.append(torch.einsum("ngdyx,nyxkd->ngkyx", pooled, weights).flatten(1, 2))
    return torch.cat(samples, 1)


def row_lookup(a, b, coords, levels, radius):
    pairs = torch.einsum("ncyx,ncyv->nvyx", a, b) / a.shape[1] ** 0.5
    return volume_lookup(pairs[:, None], coords, levels, radius)
