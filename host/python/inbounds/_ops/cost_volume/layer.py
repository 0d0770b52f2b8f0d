"""The parameters of a correlation layer."""

import numpy as np

from inbounds._arguments import Pair, pair_of
from inbounds._declaration import Parameters

LIMIT = 1 << 14
#: The pairs in the `geometry` of PyTorch's ops, in order.
GEOMETRY = ("window", "first_displacement", "step", "kernel_size", "stride", "padding", "dilation")


def layer_of(
    window: Pair,
    first_displacement: Pair | None = None,
    step: Pair = 1,
    kernel_size: Pair = 1,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    scale: object = 1.0,
    is_flownet: bool = False,
) -> Parameters:
    """With `is_flownet`, the volume has one axis for all the displacements, and holds means."""
    window, steps = pair_of("window", window, 1, LIMIT), pair_of("step", step, -LIMIT, LIMIT)
    if 0 in steps:
        raise ValueError(f"`step` is {step!r}, but must not be zero")
    if first_displacement is None:
        first = -steps[0] * ((window[0] - 1) // 2), -steps[1] * ((window[1] - 1) // 2)
        if abs(first[0]) > LIMIT or abs(first[1]) > LIMIT:
            raise ValueError(
                f"a `window` of {window} at a `step` of {steps} reaches past {LIMIT} pixels"
            )
    else:
        first = pair_of("first_displacement", first_displacement, -LIMIT, LIMIT)
    if not isinstance(scale, (float, int, np.floating, np.integer)):
        raise TypeError(f"`scale` is a {type(scale).__name__}, but must be a plain number")
    return {
        "window": window,
        "first_displacement": first,
        "step": steps,
        "kernel_size": pair_of("kernel_size", kernel_size, 1, LIMIT),
        "stride": pair_of("stride", stride, 1, LIMIT),
        "padding": pair_of("padding", padding, -LIMIT, LIMIT),
        "dilation": pair_of("dilation", dilation, 1, LIMIT),
        "scale": float(scale),
        "is_flownet": is_flownet,
    }


def pack(layer: Parameters) -> Parameters:
    return {**layer, "geometry": [value for name in GEOMETRY for value in layer[name]]}


def unpack(arguments: Parameters) -> Parameters:
    layer = dict(arguments)
    values = layer.pop("geometry")
    if len(values) != 2 * len(GEOMETRY):
        raise ValueError(f"`geometry` has {len(values)} values, but must have {2 * len(GEOMETRY)}")
    return layer | {name: (values[2 * i], values[2 * i + 1]) for i, name in enumerate(GEOMETRY)}
