"""The parameters of a correlation layer."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from inbounds import _native

#: One value for both axes, or one for rows and one for columns.
Pair = int | Sequence[int]
#: Rows and columns of the window, first displacement, step, kernel size, stride, padding, dilation.
Geometry = Sequence[int]

LIMIT = 1 << 14


def pair_of(name: str, value: Any, least: int, most: int = LIMIT) -> tuple[int, int]:
    if type(value) is int and least <= value <= most:
        return value, value
    try:
        is_single = isinstance(value, int) or getattr(value, "ndim", 1) == 0
        is_single = is_single or not hasattr(value, "__len__")
        rows, columns = (value, value) if is_single else value
        rows, columns = operator.index(rows), operator.index(columns)
    except (TypeError, ValueError):
        raise TypeError(f"`{name}` is {value!r}, but must be one integer or two") from None
    if not (least <= rows <= most and least <= columns <= most):
        raise ValueError(f"`{name}` is {value!r}, but must lie between {least} and {most}")
    return rows, columns


def checked_scale(scale: object) -> float:
    if not isinstance(scale, (int, float, np.floating, np.integer)):
        raise TypeError(f"`scale` is a {type(scale).__name__}, but must be a plain number")
    return float(scale)


def geometry_of(
    window: Pair,
    first_displacement: Pair | None = None,
    step: Pair = 1,
    kernel_size: Pair = 1,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
) -> list[int]:
    window, steps = pair_of("window", window, 1), pair_of("step", step, -LIMIT)
    if 0 in steps:
        raise ValueError(f"`step` is {step!r}, but must not be zero")
    if first_displacement is None:
        first_displacement = -steps[0] * ((window[0] - 1) // 2), -steps[1] * ((window[1] - 1) // 2)
        if max(map(abs, first_displacement)) > LIMIT:
            raise ValueError(f"a window of {window} at step {steps} reaches past {LIMIT} pixels")
    return [
        *window,
        *pair_of("first_displacement", first_displacement, -LIMIT),
        *steps,
        *pair_of("kernel_size", kernel_size, 1),
        *pair_of("stride", stride, 1),
        *pair_of("padding", padding, -LIMIT),
        *pair_of("dilation", dilation, 1),
    ]


def volume_shape(
    shape: Sequence[int], geometry: Geometry, scale: float, is_flat: bool
) -> tuple[int, ...]:
    if all(isinstance(length, int) for length in shape):
        return _native.cost_volume_shape(shape, geometry, scale, is_flat)

    # The compiler's symbolic lengths. They are checked when the real call is made.
    def side(axis: int) -> int:
        kernel_size, stride, padding, dilation = geometry[6 + axis :: 2]
        return (shape[2 + axis] + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    window = [geometry[0] * geometry[1]] if is_flat else geometry[:2]
    return shape[0], *window, side(0), side(1)
