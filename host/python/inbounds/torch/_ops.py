"""The filter, the mask and the z-buffer as ops. Any gradient is again among them, so any order works."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from inbounds import _filtering, _operations, _rasterizing
from inbounds._kinds import Kind
from inbounds._kinds.tensors import DTYPE_NAMES, FLOAT32, TENSORS
from inbounds.torch._registry import Gradients, bilinear, define


def filter_lags(
    kind: Kind,
    x: Tensor,
    h: Tensor,
    first: int,
    count: int,
    axis: int,
    is_convolution: bool,
    method: str,
) -> Any:
    return _filtering.run(kind, x, h, _filtering.Task(first, count, axis, is_convolution, method))


def filter_shortcut(
    x: Tensor, h: Tensor, first: int, count: int, axis: int, is_convolution: bool, method: str
) -> Any:
    if axis == -1:
        return TENSORS.shortcut.filter(x, h, (first, count), is_convolution, method)
    return None


def summed_to(shape: Sequence[int], gradient: Tensor, axis: int) -> Tensor:
    """Undoes a broadcast."""
    return (gradient.movedim(axis, -1) if len(shape) == 1 else gradient).sum_to_size(shape)


def filter_backward(ctx: Any, upstream: Tensor) -> Gradients:
    (x, h), (first, _, axis, is_convolution, method) = ctx.saved_tensors, ctx.parameters
    samples, taps = (_filtering.length(shape, axis) for shape in ctx.traits)
    of_x = of_h = None
    if h is not None:
        of_x = filter(upstream, h, -first, samples, axis, not is_convolution, method)
        of_x = summed_to(ctx.traits[0], of_x, axis)
    if x is not None:
        operands = (upstream, x, -first) if is_convolution else (x, upstream, first)
        of_h = summed_to(ctx.traits[1], filter(*operands, taps, axis, False, method), axis)
    return of_x, of_h, None, None, None, None, None


def mark_constant(ctx: Any, inputs: Sequence[Any], output: Tensor | Sequence[Tensor]) -> None:
    ctx.mark_non_differentiable(*([output] if isinstance(output, Tensor) else output))


def no_gradients(ctx: Any, *upstream: Tensor) -> Gradients:
    return (None,) * len(ctx.needs_input_grad)


filter = bilinear(
    "filter(Tensor x, Tensor h, SymInt first, SymInt count, int axis, bool is_convolution, "
    "str method)",
    filter_lags,
    filter_backward,
    lambda x, h: (x.shape, h.shape),
    DTYPE_NAMES,
    filter_shortcut,
)
depth_mask = define(
    "depth_mask(Tensor depth) -> Tensor",
    _operations.depth_mask,
    no_gradients,
    mark_constant,
    FLOAT32,
)
rasterize = define(
    "rasterize(Tensor vertices, Tensor triangles, Tensor? visible, SymInt height, SymInt width, "
    "bool is_flat, bool is_larger_nearer, bool barycentrics, bool validate) "
    "-> (Tensor, Tensor, Tensor, Tensor)",
    _rasterizing.rasterize,
    no_gradients,
    mark_constant,
    DTYPE_NAMES,
)
zbuffertri = define(
    "zbuffertri(Tensor s2d, Tensor tri, Tensor visible, SymInt img_size, bool validate) "
    "-> (Tensor, Tensor)",
    _rasterizing.zbuffertri,
    no_gradients,
    mark_constant,
    DTYPE_NAMES,
)
