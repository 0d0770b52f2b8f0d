"""Many lookups in the same features, with one array for the sum of their gradients.

Autograd would make a whole array for each lookup, and add them up. Instead each lookup hands the next
a token, which has the gradient's shape and no values. The sum then comes back through the lookups in
turn, as the gradient of their tokens, and each adds its own part in place.
"""

from typing import Any

import torch
from torch import Tensor

from inbounds._arguments import renamed
from inbounds._arrays.base import Route
from inbounds._arrays.tensors import TENSORS
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, Parameters
from inbounds._ops.lookup.declarations import LOOKUP, LOOKUP_GRADIENT, VOLUME_GRADIENT


def added(total: Tensor | None, operation: Operation, arrays: Arrays, how: Parameters) -> Any:
    """Only later lookups have seen `total`, so it may be changed."""
    if total is None:
        return call(operation, TENSORS, arrays, how)
    if TENSORS.route(None, (*arrays, total)) or not TENSORS.have_memory((arrays[-1], total)):
        return total + call(operation, TENSORS, arrays, how)
    place = TENSORS.place(total, None, 0, 0)
    TENSORS.launch(operation, place, arrays, [total], {**how, "is_added": True}, None)
    return total


class Link(torch.autograd.Function):
    """After a lookup's inputs it takes the tokens of the one before, if there was one."""

    @staticmethod
    def forward(ctx: Any, operation: Operation, how: Parameters, *given: Tensor) -> Arrays:
        arrays = given[: len(operation.inputs)]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*arrays)
        ctx.operation, ctx.how, ctx.is_first = operation, how, len(arrays) == len(given)
        result = TENSORS.run(operation, arrays, how)
        like, summed = (result, arrays[:2]) if operation is LOOKUP else (arrays[0], arrays[:1])
        return result, *(like.new_empty_strided(each.shape, [0] * each.ndim) for each in summed)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None, *totals: Tensor | None) -> Arrays:
        names, count = ctx.operation.inputs, len(totals)
        gradients = [*totals, *[None] * (len(names) - count)]
        if upstream is not None:
            operation = LOOKUP_GRADIENT if ctx.operation is LOOKUP else VOLUME_GRADIENT
            arrays, is_deterministic = (
                (*ctx.saved_tensors, upstream),
                torch.are_deterministic_algorithms_enabled(),
            )
            for i, name in enumerate(names):
                if ctx.needs_input_grad[2 + i]:
                    how = {**ctx.how, "of": name, "is_deterministic": is_deterministic}
                    gradients[i] = added(gradients[i], operation, arrays, how)
        if ctx.is_first:
            return None, None, *gradients
        return None, None, *[None] * count, *gradients[count:], *gradients[:count]


def linked(operation: Operation, features: list[Tensor], coords: Tensor, how: Parameters) -> Tensor:
    """`features` has the inputs before `coords`. It keeps the latest tokens after them."""
    count = len(operation.inputs) - 1
    arrays = (*features[:count], coords)
    result: Tensor
    try:
        if TENSORS.route(operation, arrays) is Route.DIFFERENTIATED:
            # A network may update its coordinates in place, before the backward pass reads them.
            given = (*features[:count], coords.clone(), *features[count:])
            outputs = Link.apply(operation, how, *given)  # type: ignore[no-untyped-call]
            result, features[count:] = outputs[0], outputs[1:]
        else:
            result = call(operation, TENSORS, arrays, how)
    except (TypeError, ValueError) as error:
        raise renamed(
            error, a="fmap1", b="fmap2", volume="geo_volume", levels="num_levels"
        ) from None
    return result
