"""The lookups as operations. Pooling is one of its own, so that many lookups share a pyramid."""

from typing import Any

from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, deferred


def pyramid_backward(ctx: Any, upstream: Any) -> Arrays:
    kind, (_, channels, height, width) = kind_of(upstream), ctx.traits[0]
    sizes = {**ctx.parameters, "channels": channels, "height": height, "width": width}
    return (call(PYRAMID_GRADIENT, kind, (kind.cast(upstream, wide_dtype(upstream)),), sizes),)


def gradients(operation: Operation, ctx: Any, upstream: Any, **more: object) -> Arrays:
    """Autograd casts each to its input's dtype."""
    arrays, own = (*ctx.saved_tensors, upstream), {**ctx.parameters, **more}
    return tuple(
        call(operation, kind_of(upstream), arrays, {**own, "of": name}) if is_needed else None
        for name, is_needed in zip(operation.inputs[:-1], ctx.needs_input_grad)
    )


def lookup_backward(ctx: Any, upstream: Any) -> Arrays:
    import torch

    is_deterministic = torch.are_deterministic_algorithms_enabled()
    return gradients(LOOKUP_GRADIENT, ctx, upstream, is_deterministic=is_deterministic)


def volume_backward(ctx: Any, upstream: Any) -> Arrays:
    return gradients(VOLUME_GRADIENT, ctx, upstream)


def refuse(*_: object) -> Arrays:
    raise NotImplementedError("a lookup has second derivatives only through `torch.func`")


def wide_dtype(features: Any) -> str:
    """That of the coordinates, the results and the sums."""
    return "float64" if kind_of(features).name_of(features.dtype) == "float64" else "float32"


def declare(name: str, arguments: str, backward: Any, **more: Any) -> Operation:
    formula = None if backward is refuse else deferred("inbounds._ops.lookup.formulas", name)
    schema = f"{name}({arguments}) -> Tensor"
    return Operation(
        name, schema, backward, decomposition=formula, formula=formula, is_autocast=False, **more
    )


LEVELS = "int levels, bool is_rows"
#: `cells` is a pyramid of one level, of `a`. `a` and `b` are empty, with shape (0, N, C, H, W).
FEATURES = "Tensor cells, Tensor pyramid, Tensor a, Tensor b, Tensor coords"
SIZES = f"int radius, {LEVELS}, bool is_scaled"

#: From (N, C, H, W) to (N, the cells of all levels, C rounded up to a multiple of 8).
PYRAMID = declare(
    "pyramid", f"Tensor features, {LEVELS}", pyramid_backward, trait=lambda array: array.shape
)
PYRAMID_GRADIENT = declare(
    "pyramid_gradient",
    f"Tensor upstream, SymInt channels, SymInt height, SymInt width, {LEVELS}",
    refuse,
)
LOOKUP = declare("lookup", f"{FEATURES}, {SIZES}", lookup_backward)
LOOKUP_GRADIENT = declare(
    "lookup_gradient",
    f"{FEATURES}, Tensor upstream, {SIZES}, str of, bool is_deterministic",
    refuse,
)
VOLUME = declare(
    "volume_lookup", "Tensor volume, Tensor disp, int radius, int levels", volume_backward
)
VOLUME_GRADIENT = declare(
    "volume_lookup_gradient",
    "Tensor volume, Tensor disp, Tensor upstream, int radius, int levels, str of",
    refuse,
)
