"""From each extension's arguments to a layer's parameters. An error names the extension's argument.

Pickled layers name these functions, so they stay here.
"""

from inbounds._arguments import Pair, integer_of, pair_of, renamed
from inbounds._declaration import Parameters
from inbounds._ops.cost_volume.layer import LIMIT, layer_of


def flownet(
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    corr_multiply: int,
) -> Parameters:
    if integer_of("kernel_size", kernel_size, 1, LIMIT) % 2 == 0:
        raise ValueError(f"`kernel_size` is {kernel_size}, but must be odd")
    if corr_multiply != 1:
        raise ValueError(f"`corr_multiply` is {corr_multiply}, but only 1 is defined")
    reach, step = (
        integer_of("max_displacement", max_displacement, 0, LIMIT),
        integer_of("stride2", stride2, 1, LIMIT),
    )
    stride, padding = (
        integer_of("stride1", stride1, 1, LIMIT),
        integer_of("pad_size", pad_size, 0, LIMIT) - reach,
    )
    if reach // step >= LIMIT // 2:
        raise ValueError(
            f"`max_displacement` is {reach}, but must be under {LIMIT // 2} steps of `stride2`"
        )
    return layer_of(2 * (reach // step) + 1, None, step, kernel_size, stride, padding, 1, 1.0, True)


def sampler(
    kernel_size: Pair,
    patch_size: Pair,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    dilation_patch: Pair,
) -> Parameters:
    pair_of("dilation_patch", dilation_patch, 1, LIMIT)
    try:
        return layer_of(patch_size, None, dilation_patch, kernel_size, stride, padding, dilation)
    except (TypeError, ValueError) as error:
        raise renamed(error, window="patch_size", step="dilation_patch") from None


def mmcv(
    kernel_size: Pair,
    max_displacement: int,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    dilation_patch: Pair,
) -> Parameters:
    reach = integer_of("max_displacement", max_displacement, 0, LIMIT // 2 - 1)
    if reach * max(pair_of("dilation_patch", dilation_patch, 1, LIMIT)) > LIMIT:
        raise ValueError(f"`max_displacement` times `dilation_patch` reaches past {LIMIT} pixels")
    return sampler(kernel_size, 2 * reach + 1, stride, padding, dilation, dilation_patch)
