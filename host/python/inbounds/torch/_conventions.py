"""From each extension's arguments to a geometry. An error names the extension's argument."""

import operator

from inbounds._layer import Geometry, Pair, geometry_of, pair_of


def single(name: str, value: int, least: int) -> int:
    try:
        return pair_of(name, value if type(value) is int else operator.index(value), least)[0]
    except TypeError:
        raise TypeError(f"`{name}` is {value!r}, but must be one integer") from None


def flownet(
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    corr_multiply: int,
) -> Geometry:
    if single("kernel_size", kernel_size, 1) % 2 == 0:
        raise ValueError(f"`kernel_size` is {kernel_size}, but must be odd")
    if corr_multiply != 1:
        raise ValueError(f"`corr_multiply` is {corr_multiply}, but only 1 is defined")
    reach, step = single("max_displacement", max_displacement, 0), single("stride2", stride2, 1)
    stride, padding = single("stride1", stride1, 1), single("pad_size", pad_size, 0) - reach
    return geometry_of(2 * (reach // step) + 1, None, step, kernel_size, stride, padding)


def sampler(
    kernel_size: Pair,
    patch_size: Pair,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    dilation_patch: Pair,
) -> Geometry:
    pair_of("patch_size", patch_size, 1)
    pair_of("dilation_patch", dilation_patch, 1)
    return geometry_of(patch_size, None, dilation_patch, kernel_size, stride, padding, dilation)


def mmcv(
    kernel_size: Pair,
    max_displacement: int,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    dilation_patch: Pair,
) -> Geometry:
    patch_size = 2 * single("max_displacement", max_displacement, 0) + 1
    return sampler(kernel_size, patch_size, stride, padding, dilation, dilation_patch)
