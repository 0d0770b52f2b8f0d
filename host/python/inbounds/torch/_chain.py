"""Many lookups in one volume, with one array for the sum of their gradients.

Autograd would make a whole volume for each, and add them up. Instead each lookup passes the volume
on to the next. Its gradient then comes back through them in turn, and each adds its few values.
"""

from typing import Any

import torch
from torch import Tensor

from inbounds._arrays.base import Route
from inbounds._arrays.tensors import TENSORS
from inbounds._call import call
from inbounds._declaration import Arrays, Parameters
from inbounds._ops.lookup.declarations import VOLUME, VOLUME_GRADIENT
from inbounds._ops.lookup.functions import as_coordinates


class Link(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, volume: Tensor, disp: Tensor, how: Parameters) -> Arrays:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(volume, disp)
        ctx.how = how
        return TENSORS.run(VOLUME, (volume, disp), how), volume

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None, total: Tensor | None) -> Arrays:
        """Only later links have seen `total`, so it may be changed."""
        if upstream is None:
            return total, None, None
        arrays = (*ctx.saved_tensors, upstream)

        def gradient(of: str, out: Tensor | None = None) -> Any:
            how = {**ctx.how, "of": of} | ({} if out is None else {"is_added": True})
            return call(VOLUME_GRADIENT, TENSORS, arrays, how, out=out)

        if total is None:
            total = gradient("volume")
        elif TENSORS.route(None, (*arrays, total)) or not TENSORS.have_memory((upstream, total)):
            total = total + gradient("volume")
        else:
            gradient("volume", total)
        return total, gradient("disp") if ctx.needs_input_grad[1] else None, None


def linked_lookup(volume: Tensor, disp: Tensor, levels: int, radius: int) -> Arrays:
    """The result, and the volume to give to the next lookup."""
    arrays, how = (volume, as_coordinates(disp, volume)), {"levels": levels, "radius": radius}
    if TENSORS.route(VOLUME, arrays) is Route.DIFFERENTIATED and volume.requires_grad:
        return tuple(Link.apply(*arrays, how))  # type: ignore[no-untyped-call]
    return call(VOLUME, TENSORS, arrays, how), volume
