"""`cost_volume` and its gradients."""

from typing import TypeVar, cast

from inbounds._arguments import Pair
from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._ops.cost_volume.declarations import GRADIENTS, VOLUME
from inbounds._ops.cost_volume.layer import layer_of

#: A NumPy array, a CuPy array or a PyTorch tensor.
Array = TypeVar("Array")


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
    layer = layer_of(
        window, first_displacement, step, kernel_size, stride, padding, dilation, scale
    )
    is_ready = device is None and kind.are_alike(a, b)
    images = (a, b) if is_ready else tuple(kind.adopt(("a", "b"), (a, b), device))
    return cast(Array, call(VOLUME, kind, images, layer, device))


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
    layer = layer_of(
        window, first_displacement, step, kernel_size, stride, padding, dilation, scale
    )
    return cast(tuple[Array, Array], call(GRADIENTS, kind, (weights, first, second), layer, device))
