"""The filter and the mask as ops. The gradients of each are again among them, so any order works."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from inbounds import _operations
from inbounds._kinds.tensors import FLOAT32, TENSORS
from inbounds.torch._registry import Gradients, bilinear, define


def signal_gradient(
    upstream: Tensor, h: Tensor, samples: int, mode: str, is_convolution: bool
) -> Tensor:
    taps = h.shape[0]
    if mode == "same":
        return filter(upstream, h, "full", not is_convolution)[..., taps // 2 : taps // 2 + samples]
    opposite = "valid" if mode == "full" or taps > samples else "full"
    return filter(upstream, h, opposite, not is_convolution)


def filter_backward(ctx: Any, upstream: Tensor) -> Gradients:
    (x, h), (mode, is_convolution), (samples, taps) = ctx.saved_tensors, ctx.parameters, ctx.traits
    of_x = None if h is None else signal_gradient(upstream, h, samples, mode, is_convolution)
    of_h = None if x is None else lag_products(x, upstream, taps, mode)
    return of_x, of_h.flip(0) if of_h is not None and is_convolution else of_h, None, None


def lag_products_backward(ctx: Any, of_lags: Tensor) -> Gradients:
    (x, upstream), (_, mode), (samples, _) = ctx.saved_tensors, ctx.parameters, ctx.traits
    of_x = None if upstream is None else signal_gradient(upstream, of_lags, samples, mode, False)
    return of_x, None if x is None else filter(x, of_lags, mode, False), None, None


def lengths(first: Tensor, second: Tensor) -> tuple[int, int]:
    return first.shape[-1], second.shape[-1]


def mark_constant(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.mark_non_differentiable(output)


filter = bilinear(
    "filter(Tensor x, Tensor h, str mode, bool is_convolution)",
    _operations.filter,
    filter_backward,
    lengths,
    FLOAT32,
    TENSORS.shortcut.filter,
)
lag_products = bilinear(
    "lag_products(Tensor x, Tensor upstream, SymInt taps, str mode)",
    _operations.lag_products,
    lag_products_backward,
    lengths,
    FLOAT32,
)
depth_mask = define(
    "depth_mask(Tensor depth) -> Tensor",
    _operations.depth_mask,
    lambda ctx, upstream: (None,),
    mark_constant,
    FLOAT32,
)
