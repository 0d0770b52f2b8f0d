"""`torch.ops.inbounds`: each operation with its fake, autograd and autocast rules.

Every operation is bilinear, and its gradients are again among these, so any order of derivative works.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from inbounds import _operations
from inbounds._kinds import Kind
from inbounds._kinds.base import mismatch
from inbounds._kinds.tensors import TENSORS, Tensors

Gradients = tuple[Tensor | None, ...]

# `custom_op` would add several microseconds to every call.
LIBRARY = torch.library.Library("inbounds", "DEF")


class FakeTensors(Tensors):
    """Makes the same checks, and a result with no values."""

    def run(
        self, kernel: object, inputs: Sequence[Any], shape: Sequence[int], *_: Any, **__: Any
    ) -> Any:
        return inputs[0].new_empty(shape)


def save_inputs(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    # The gradient of each input needs only the other.
    first, second, *ctx.parameters = inputs
    needs_first, needs_second = ctx.needs_input_grad[:2]
    ctx.save_for_backward(first if needs_second else None, second if needs_first else None)
    ctx.lengths = first.shape[-1], second.shape[-1]


def define(
    schema: str,
    backward: Callable[..., Gradients],
    setup_context: Callable[..., None] = save_inputs,
) -> Callable[..., Tensor]:
    name = schema.partition("(")[0]
    LIBRARY.define(f"{schema} -> Tensor", tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(torch.ops.inbounds, name).default
    operation = getattr(_operations, name)
    names = [argument.name for argument in op._schema.arguments]

    def implementation(kind: Kind, first: Tensor, *rest: Any) -> Any:
        if rest and rest[0].device != first.device:
            raise mismatch(names[1], rest[0], names[0], first)
        return operation(kind, first, *rest)

    LIBRARY.impl(name, partial(implementation, TENSORS), "CompositeExplicitAutograd")
    torch.library.register_fake(op, partial(implementation, FakeTensors()), lib=LIBRARY)
    torch.library.register_autograd(op, backward, setup_context=setup_context, lib=LIBRARY)
    for device_type in ("cpu", "cuda"):
        torch.library.register_autocast(op, device_type, torch.float32, lib=LIBRARY)
    typed: Callable[..., Tensor] = op
    return typed


def signal_gradient(
    upstream: Tensor, h: Tensor, samples: int, mode: str, is_convolution: bool
) -> Tensor:
    taps = h.shape[0]
    pad = {"full": taps - 1, "same": taps // 2, "valid": torch.sym_max(taps - samples, 0)}[mode]
    return filter(upstream, h, "full", not is_convolution)[..., pad : pad + samples]


def filter_backward(ctx: Any, upstream: Tensor) -> Gradients:
    (x, h), (mode, is_convolution), (samples, taps) = ctx.saved_tensors, ctx.parameters, ctx.lengths
    of_x = None if h is None else signal_gradient(upstream, h, samples, mode, is_convolution)
    of_h = None if x is None else lag_products(x, upstream, taps, mode)
    return of_x, of_h.flip(0) if of_h is not None and is_convolution else of_h, None, None


def lag_products_backward(ctx: Any, of_lags: Tensor) -> Gradients:
    (x, upstream), (_, mode), (samples, _) = ctx.saved_tensors, ctx.parameters, ctx.lengths
    of_x = None if upstream is None else signal_gradient(upstream, of_lags, samples, mode, False)
    return of_x, None if x is None else filter(x, of_lags, mode, False), None, None


def cost_volume_backward(ctx: Any, upstream: Tensor) -> Gradients:
    a, b = ctx.saved_tensors
    of_a = None if b is None else cost_volume_gradient(upstream, b, *ctx.parameters, False)
    of_b = None if a is None else cost_volume_gradient(upstream, a, *ctx.parameters, True)
    return of_a, of_b, None, None


def cost_volume_gradient_backward(ctx: Any, of_gradient: Tensor) -> Gradients:
    (upstream, partner), (geometry, scale, is_of_b) = ctx.saved_tensors, ctx.parameters
    of_upstream = of_partner = None
    if partner is not None:
        images = (partner, of_gradient) if is_of_b else (of_gradient, partner)
        of_upstream = cost_volume(*images, geometry, scale)
    if upstream is not None:
        of_partner = cost_volume_gradient(upstream, of_gradient, geometry, scale, not is_of_b)
    return of_upstream, of_partner, None, None, None


def mark_constant(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.mark_non_differentiable(output)


filter = define("filter(Tensor x, Tensor h, str mode, bool is_convolution)", filter_backward)
lag_products = define(
    "lag_products(Tensor x, Tensor upstream, SymInt taps, str mode)", lag_products_backward
)
depth_mask = define("depth_mask(Tensor depth)", lambda ctx, upstream: (None,), mark_constant)
cost_volume = define(
    "cost_volume(Tensor a, Tensor b, int[] geometry, float scale)", cost_volume_backward
)
cost_volume_gradient = define(
    "cost_volume_gradient(Tensor upstream, Tensor partner, int[] geometry, float scale, "
    "bool is_of_b)",
    cost_volume_gradient_backward,
)
