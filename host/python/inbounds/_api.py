"""The public functions for masks, the correlation layer and devices."""

import atexit
from collections.abc import Sequence
from typing import Any, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from inbounds import _native, _operations
from inbounds._kinds import kind_of
from inbounds._layer import Pair, checked_scale, geometry_of

#: A NumPy array, a CuPy array or a PyTorch tensor.
Array = TypeVar("Array")
Values = Sequence[Any]
Floats = NDArray[np.float32]

atexit.register(_native.begin_exit)


@overload
def depth_mask(depth: Values, *, out: None = ..., device: object = ...) -> Floats: ...
@overload
def depth_mask(depth: Array, *, out: Array | None = ..., device: object = ...) -> Array: ...
def depth_mask(depth: object, *, out: Any = None, device: object = None) -> Any:
    """0 where `depth` is minus infinity, and 1 everywhere else, NaN included.

    `out` receives the result, and is returned. It may be `depth` itself, but must not otherwise
    overlap it. `device` is as for `convolve`.
    """
    kind = kind_of(depth, out)
    (values,) = kind.adopt(("depth",), (depth,), device)
    if out is not None:
        kind.check_out("out", out, "depth", values)
        kind.check_float32("out", out)
        kind.check_is_apart_or_same(out, values)
        _operations.check_shape("out", out.shape, "`depth`", values.shape)
    values = kind.constant(values)
    if kind.needs_dispatcher(values, values if out is None else out):
        from inbounds.torch import _ops

        mask = _ops.depth_mask(values)
        return mask if out is None else out.copy_(mask)
    return _operations.depth_mask(kind, values, out, device)


def cost_volume(
    a: Array,
    b: Array,
    window: Pair,
    *,
    first_displacement: Pair | None = None,
    step: Pair = 1,
    kernel_size: Pair = 1,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    scale: float = 1.0,
    device: object = None,
) -> Array:
    """Compares each pixel of `a` with a window of pixels of `b`. Both have shape (N, C, H, W).

    The result has shape (N, window rows, window columns, height, width)::

        volume[n,u,v,y,x] = scale * sum over c, j, i of
            a[n,c,Y,X] * b[n,c, Y + first + u*step, X + first + v*step]
        Y = y*stride - padding + j*dilation, for j < kernel_size, and likewise X

    Terms outside the image are left out. Each parameter is one integer, or a pair for rows and
    columns. By default the window is centred. A negative `step` runs it backwards.

    `a`, `b` and the result share a dtype: float16, bfloat16, float32 or float64. The half types are
    summed in float32. For tensors it is differentiable in `a` and `b`. `device` is as for `convolve`.
    """
    kind = kind_of(a, b)
    geometry = geometry_of(window, first_displacement, step, kernel_size, stride, padding, dilation)
    scale = checked_scale(scale)
    volume: Array
    if device is None and kind.is_direct(a, b):
        volume = kind.shortcut.cost_volume(a, b, geometry, scale, False)
        if volume is not None:
            return volume
    inputs = kind.adopt(("a", "b"), (a, b), device)
    if kind.needs_dispatcher(*inputs):
        from inbounds.torch._correlation import cost_volume as dispatched

        return cast(Array, dispatched(*inputs, geometry, scale, False))
    volume = _operations.cost_volume(kind, inputs[0], inputs[1], geometry, scale, False, device)
    return volume


def cost_volume_backward(
    a: Array,
    b: Array,
    upstream: Array,
    window: Pair,
    *,
    first_displacement: Pair | None = None,
    step: Pair = 1,
    kernel_size: Pair = 1,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    scale: float = 1.0,
    device: object = None,
) -> tuple[Array, Array]:
    """The gradients of `a` and `b`, given `upstream`, the gradient of their `cost_volume`."""
    kind = kind_of(a, b, upstream)
    first, second, weights = kind.adopt(("a", "b", "upstream"), (a, b, upstream), device)
    _operations.check_images(first, second)
    geometry = geometry_of(window, first_displacement, step, kernel_size, stride, padding, dilation)
    scale = checked_scale(scale)
    arguments = (weights, first, second, geometry, scale, False)
    if kind.needs_dispatcher(weights, first) or kind.needs_dispatcher(weights, second):
        from inbounds.torch._correlation import cost_volume_gradients

        return cast(tuple[Array, Array], cost_volume_gradients(*arguments))
    return _operations.cost_volume_gradients(kind, *arguments, device)


def devices() -> list[str]:
    """The devices that can be used, GPUs first, such as `["cuda:0", "cpu"]`."""
    return [device for device, _ in _native.survey()[1]] + ["cpu"]


def synchronize() -> None:
    """Waits for every GPU that inbounds has used, and raises the fault of a kernel that failed.

    A call on GPU arrays returns before its kernel runs, and their framework downloads them without
    asking us. So a fault is raised here, or by the next inbounds call on that device.
    """
    _native.synchronize()
