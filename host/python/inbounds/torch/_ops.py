"""`torch.ops.inbounds`. The gradients of each op are again among them, so any order works."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from inbounds import _operations
from inbounds._kinds import Kind
from inbounds._kinds.tensors import TENSORS
from inbounds._layer import Geometry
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
    (x, h), (mode, is_convolution), (samples, taps) = ctx.saved_tensors, ctx.parameters, ctx.lengths
    of_x = None if h is None else signal_gradient(upstream, h, samples, mode, is_convolution)
    of_h = None if x is None else lag_products(x, upstream, taps, mode)
    return of_x, of_h.flip(0) if of_h is not None and is_convolution else of_h, None, None


def lag_products_backward(ctx: Any, of_lags: Tensor) -> Gradients:
    (x, upstream), (_, mode), (samples, _) = ctx.saved_tensors, ctx.parameters, ctx.lengths
    of_x = None if upstream is None else signal_gradient(upstream, of_lags, samples, mode, False)
    return of_x, None if x is None else filter(x, of_lags, mode, False), None, None


def scaled(scale: float, is_mean: bool, image: Tensor) -> float:
    """The mean over channels is taken here, so that a compiled graph does not fix their number."""
    channels = image.shape[1] if is_mean and image.ndim == 4 else 1
    return scale / channels if isinstance(channels, int) and channels > 1 else scale


def cost_volume_shortcut(
    a: Tensor, b: Tensor, geometry: Geometry, scale: float, is_mean: bool
) -> Any:
    return TENSORS.shortcut.cost_volume(a, b, geometry, scaled(scale, is_mean, a))


def cost_volume_forward(
    kind: Kind, a: Tensor, b: Tensor, geometry: Geometry, scale: float, is_mean: bool
) -> Any:
    return _operations.cost_volume(kind, a, b, geometry, scaled(scale, is_mean, a))


def cost_volume_backward(ctx: Any, upstream: Tensor) -> Gradients:
    a, b = ctx.saved_tensors
    of_a = None if b is None else cost_volume_gradient(upstream, b, *ctx.parameters, False)
    of_b = None if a is None else cost_volume_gradient(upstream, a, *ctx.parameters, True)
    return of_a, of_b, None, None, None


def gradient_forward(
    kind: Kind,
    upstream: Tensor,
    partner: Tensor,
    geometry: Geometry,
    scale: float,
    is_mean: bool,
    is_of_b: bool,
) -> Any:
    scale = scaled(scale, is_mean, partner)
    return _operations.cost_volume_gradient(kind, upstream, partner, geometry, scale, is_of_b)


def gradient_backward(ctx: Any, of_gradient: Tensor) -> Gradients:
    (upstream, partner), (*layer, is_of_b) = ctx.saved_tensors, ctx.parameters
    of_upstream = of_partner = None
    if partner is not None:
        images = (partner, of_gradient) if is_of_b else (of_gradient, partner)
        of_upstream = cost_volume(*images, *layer)
    if upstream is not None:
        of_partner = cost_volume_gradient(upstream, of_gradient, *layer, not is_of_b)
    return of_upstream, of_partner, None, None, None, None


def mark_constant(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.mark_non_differentiable(output)


LAYER = "int[] geometry, float scale, bool is_mean"

filter = bilinear(
    "filter(Tensor x, Tensor h, str mode, bool is_convolution)",
    _operations.filter,
    filter_backward,
    TENSORS.shortcut.filter,
)
lag_products = bilinear(
    "lag_products(Tensor x, Tensor upstream, SymInt taps, str mode)",
    _operations.lag_products,
    lag_products_backward,
)
cost_volume = bilinear(
    f"cost_volume(Tensor a, Tensor b, {LAYER})",
    cost_volume_forward,
    cost_volume_backward,
    cost_volume_shortcut,
)
cost_volume_gradient = bilinear(
    f"cost_volume_gradient(Tensor upstream, Tensor partner, {LAYER}, bool is_of_b)",
    gradient_forward,
    gradient_backward,
)
depth_mask = define(
    "depth_mask(Tensor depth)", _operations.depth_mask, lambda ctx, upstream: (None,), mark_constant
)
