"""The differentiable steps of rendering as operations, with their gradients."""

from typing import Any

from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._declaration import Arrays, Operation


def gradients(operation: Operation, ctx: Any, upstream: Arrays, **more: bool) -> Any:
    import torch

    # `gradcheck` asks for the same bits twice.
    is_double = upstream[0].dtype == torch.float64
    repeats = is_double or torch.are_deterministic_algorithms_enabled()
    parameters = {**more, "is_deterministic": repeats}
    return call(operation, kind_of(*upstream), (*ctx.saved_tensors, *upstream), parameters)


def barycentrics_backward(ctx: Any, of_weights: Any, of_depth: Any) -> Arrays:
    return gradients(BARYCENTRICS_GRADIENT, ctx, (of_weights, of_depth)), None, None


def interpolate_backward(ctx: Any, upstream: Any) -> Arrays:
    first, last = ctx.needs_input_grad[0], ctx.needs_input_grad[3]
    both = gradients(INTERPOLATE_GRADIENTS, ctx, (upstream,), of_attributes=first, of_weights=last)
    return both[0] if first else None, None, None, both[1] if last else None


def edges_backward(ctx: Any, upstream: Any) -> Arrays:
    of_vertices = gradients(EDGE_GRADIENTS, ctx, (upstream,)) if ctx.needs_input_grad[0] else None
    return of_vertices, None, None, upstream


def refuse(*_: object) -> Arrays:
    raise NotImplementedError(
        "the steps of rendering have first derivatives by `backward` and `torch.autograd.grad` alone: "
        "no second ones, no forward mode and no `torch.func`"
    )


def declare(name: str, values: str, others: str, results: int, backward: Any) -> Operation:
    last = "bool is_deterministic" if backward is refuse else "bool validate"
    arguments = f"Tensor {values}, Tensor triangles, Tensor triangle_map, {others}{last}"
    schema = f"{name}({arguments}) -> {'Tensor' if results == 1 else '(Tensor, Tensor)'}"
    return Operation(name, schema, backward, decomposition=refuse, is_autocast=False)


BARYCENTRICS = declare("barycentrics", "vertices", "", 2, barycentrics_backward)
BARYCENTRICS_GRADIENT = declare(
    "barycentrics_gradient", "vertices", "Tensor of_weights, Tensor of_depth, ", 1, refuse
)
INTERPOLATE = declare("interpolate", "attributes", "Tensor weights, ", 1, interpolate_backward)
#: A gradient that is not asked for is empty.
INTERPOLATE_GRADIENTS = declare(
    "interpolate_gradients",
    "attributes",
    "Tensor weights, Tensor upstream, bool of_attributes, bool of_weights, ",
    2,
    refuse,
)
WITH_EDGES = declare("with_edge_gradients", "vertices", "Tensor image, ", 1, edges_backward)
EDGE_GRADIENTS = declare("edge_gradients", "vertices", "Tensor image, Tensor upstream, ", 1, refuse)
