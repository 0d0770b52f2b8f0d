"""The correlation layer as ops. The gradients of each are again among them, so any order works.

With `is_flownet`, the volume has one axis for all the displacements, and holds means, not sums.
Both are done within the op: a compiled graph then does not fix the number of channels, and the
result is not a view, whose gradient autograd would copy after an activation in place.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from inbounds import _operations
from inbounds._kinds import Kind
from inbounds._kinds.base import mismatch
from inbounds._kinds.tensors import FLOATS, TENSORS, is_observed, is_transformed
from inbounds._layer import Geometry
from inbounds.torch._registry import Gradients, bilinear, define


def scaled(image: Tensor, geometry: Geometry, scale: float, is_flownet: bool) -> float:
    if not is_flownet or image.ndim != 4:
        return scale
    terms = image.shape[1] * geometry[6] * geometry[7]
    return scale / terms if isinstance(terms, int) and terms > 1 else scale


def volume_shortcut(
    a: Tensor, b: Tensor, geometry: Geometry, scale: float, is_flownet: bool
) -> Any:
    scale = scaled(a, geometry, scale, is_flownet)
    return TENSORS.shortcut.cost_volume(a, b, geometry, scale, is_flownet)


def volume_forward(
    kind: Kind, a: Tensor, b: Tensor, geometry: Geometry, scale: float, is_flownet: bool
) -> Any:
    scale = scaled(a, geometry, scale, is_flownet)
    return _operations.cost_volume(kind, a, b, geometry, scale, is_flownet)


def volume_backward(ctx: Any, upstream: Tensor) -> Gradients:
    (a, b), layer = ctx.saved_tensors, ctx.parameters
    of_a = of_b = None
    if a is None:
        of_a = cost_volume_gradient(upstream, b, *layer, False, ctx.traits[0])
    elif b is None:
        of_b = cost_volume_gradient(upstream, a, *layer, True, ctx.traits[1])
    else:
        of_a, of_b = cost_volume_gradients(upstream, a, b, *layer)
    return of_a, of_b, None, None, None


def gradient_forward(
    kind: Kind,
    upstream: Tensor,
    partner: Tensor,
    geometry: Geometry,
    scale: float,
    is_flownet: bool,
    is_of_b: bool,
    is_channels_last: bool,
) -> Any:
    scale = scaled(partner, geometry, scale, is_flownet)
    return _operations.cost_volume_gradient(
        kind, upstream, partner, geometry, scale, is_flownet, is_of_b, is_channels_last
    )


def gradient_backward(ctx: Any, of_gradient: Tensor) -> Gradients:
    (upstream, partner), (*layer, is_of_b, _) = ctx.saved_tensors, ctx.parameters
    of_upstream = of_partner = None
    if partner is not None:
        images = (partner, of_gradient) if is_of_b else (of_gradient, partner)
        of_upstream = cost_volume(*images, *layer)
    if upstream is not None:
        of_partner = cost_volume_gradient(upstream, of_gradient, *layer, not is_of_b, ctx.traits[1])
    return of_upstream, of_partner, None, None, None, None, None


def gradients_forward(
    kind: Kind,
    upstream: Tensor,
    a: Tensor,
    b: Tensor,
    geometry: Geometry,
    scale: float,
    is_flownet: bool,
) -> tuple[Tensor, Tensor]:
    for name, tensor in (("b", b), ("upstream", upstream)):
        if tensor.device != a.device:
            raise mismatch(name, tensor, "a", a)
    scale = scaled(a, geometry, scale, is_flownet)
    return _operations.cost_volume_gradients(kind, upstream, a, b, geometry, scale, is_flownet)


def save_all(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    upstream, a, b, *ctx.parameters = inputs
    ctx.save_for_backward(upstream, a, b)


def gradients_backward(ctx: Any, like_a: Tensor, like_b: Tensor) -> Gradients:
    (upstream, a, b), layer = ctx.saved_tensors, ctx.parameters
    needs_upstream, needs_a, needs_b = ctx.needs_input_grad[:3]
    of_upstream = of_a = of_b = None
    if needs_upstream:
        of_upstream = cost_volume(like_a, b, *layer) + cost_volume(a, like_b, *layer)
    if needs_a and needs_b:
        of_a, of_b = cost_volume_gradients(upstream, like_a, like_b, *layer)
    elif needs_a:
        of_a = cost_volume_gradient(upstream, like_b, *layer, False, TENSORS.is_channels_last(a))
    elif needs_b:
        of_b = cost_volume_gradient(upstream, like_a, *layer, True, TENSORS.is_channels_last(b))
    return of_upstream, of_a, of_b, None, None, None


def layouts(first: Tensor, second: Tensor) -> tuple[bool, bool]:
    return TENSORS.is_channels_last(first), TENSORS.is_channels_last(second)


LAYER = "int[] geometry, float scale, bool is_flownet"

cost_volume = bilinear(
    f"cost_volume(Tensor a, Tensor b, {LAYER})",
    volume_forward,
    volume_backward,
    layouts,
    FLOATS,
    volume_shortcut,
)
cost_volume_gradient = bilinear(
    f"cost_volume_gradient(Tensor upstream, Tensor partner, {LAYER}, bool is_of_b, "
    "bool is_channels_last)",
    gradient_forward,
    gradient_backward,
    layouts,
    FLOATS,
)
gradients_op = define(
    f"cost_volume_gradients(Tensor upstream, Tensor a, Tensor b, {LAYER}) -> (Tensor, Tensor)",
    gradients_forward,
    gradients_backward,
    save_all,
    FLOATS,
)


def cost_volume_gradients(upstream: Tensor, a: Tensor, b: Tensor, *layer: Any) -> Any:
    """The gradients of both inputs, in one launch."""
    if is_transformed():
        # The rules for forward mode and `torch.func` are those of ops with two tensors.
        is_a_last, is_b_last = layouts(a, b)
        of_a = cost_volume_gradient(upstream, b, *layer, False, is_a_last)
        return of_a, cost_volume_gradient(upstream, a, *layer, True, is_b_last)
    if (
        torch.compiler.is_compiling()
        or is_observed(upstream, a, FLOATS)
        or is_observed(upstream, b, FLOATS)
        or (torch.is_grad_enabled() and any(each.requires_grad for each in (upstream, a, b)))
    ):
        return gradients_op(upstream, a, b, *layer)
    return gradients_forward(TENSORS, upstream, a, b, *layer)
