"""The layer as operations. The gradients of each are again among them, so any order works."""

from typing import Any, cast

from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, Parameters, deferred
from inbounds._ops.cost_volume.layer import pack, unpack


def volume(a: Any, b: Any, layer: Parameters) -> Any:
    return call(VOLUME, kind_of(a), (a, b), layer)


def gradient(
    upstream: Any, partner: Any, layer: Parameters, is_of_b: bool, is_channels_last: bool
) -> Any:
    """That of one input, which depends only on `partner`, the other."""
    which = {"is_of_b": is_of_b, "is_channels_last": is_channels_last}
    return call(GRADIENT, kind_of(upstream), (upstream, partner), {**layer, **which})


def gradients(upstream: Any, a: Any, b: Any, layer: Parameters, layouts: Arrays) -> Arrays:
    """That of `a` if there is `b`, and that of `b` if there is `a`. Both take one launch."""
    if a is None:
        return gradient(upstream, b, layer, False, layouts[0]), None
    if b is None:
        return None, gradient(upstream, a, layer, True, layouts[1])
    return cast(Arrays, call(GRADIENTS, kind_of(upstream), (upstream, a, b), layer))


def volume_backward(ctx: Any, upstream: Any) -> Arrays:
    a, b = ctx.saved_tensors
    return gradients(upstream, a, b, ctx.parameters, ctx.traits)


def gradient_backward(ctx: Any, of_gradient: Any) -> Arrays:
    (upstream, partner), layer = ctx.saved_tensors, ctx.parameters
    of_upstream = of_partner = None
    if partner is not None:
        images = (partner, of_gradient) if layer["is_of_b"] else (of_gradient, partner)
        of_upstream = volume(*images, layer)
    if upstream is not None:
        of_partner = gradient(upstream, of_gradient, layer, not layer["is_of_b"], ctx.traits[1])
    return of_upstream, of_partner


def gradients_backward(ctx: Any, like_a: Any, like_b: Any) -> Arrays:
    (upstream, a, b), layer = ctx.saved_tensors, ctx.parameters
    needs_upstream, needs_a, needs_b = ctx.needs_input_grad[:3]
    of_upstream = volume(like_a, b, layer) + volume(a, like_b, layer) if needs_upstream else None
    if not (needs_a or needs_b):
        return of_upstream, None, None
    partners = (like_a if needs_b else None, like_b if needs_a else None)
    return of_upstream, *gradients(upstream, *partners, layer, ctx.traits[1:])


def one_by_one(arrays: Arrays, layer: Parameters) -> Arrays:
    """The rules for forward mode and `torch.func` are those of operations with two inputs."""
    upstream, a, b = arrays
    of_a = gradient(upstream, b, layer, False, is_channels_last(a))
    return of_a, gradient(upstream, a, layer, True, is_channels_last(b))


def is_channels_last(tensor: Any) -> bool:
    return bool(tensor.stride()[1] == 1)


LAYER = "int[] geometry, float scale, bool is_flownet"
SHARED: dict[str, Any] = {
    "trait": is_channels_last,
    "autocast_dtypes": ("float16", "bfloat16", "float32", "float64"),
    "pack": pack,
    "unpack": unpack,
}

VOLUME = Operation(
    "cost_volume",
    f"cost_volume(Tensor a, Tensor b, {LAYER}) -> Tensor",
    volume_backward,
    is_bilinear=True,
    formula=deferred("inbounds._ops.cost_volume.formula", "volume"),
    **SHARED,
)
GRADIENT = Operation(
    "cost_volume_gradient",
    f"cost_volume_gradient(Tensor upstream, Tensor partner, {LAYER}, bool is_of_b, "
    "bool is_channels_last) -> Tensor",
    gradient_backward,
    is_bilinear=True,
    **SHARED,
)
GRADIENTS = Operation(
    "cost_volume_gradients",
    f"cost_volume_gradients(Tensor upstream, Tensor a, Tensor b, {LAYER}) -> (Tensor, Tensor)",
    gradients_backward,
    decomposition=one_by_one,
    **SHARED,
)
