"""The differentiable steps that follow `inbounds.rasterize`."""

from typing import Any, cast

import torch
from torch import Tensor

from inbounds._arrays.lists import as_numpy_reads
from inbounds._arrays.tensors import TENSORS
from inbounds._call import call
from inbounds._declaration import Operation
from inbounds._ops.rendering import BARYCENTRICS, INTERPOLATE, WITH_EDGES


def as_map(given: Tensor) -> Tensor:
    if given.dtype in (torch.int32, torch.bool) or given.is_floating_point() or given.is_complex():
        return given
    # An index that wrapped around could name a real triangle.
    wide = given.long() if given.dtype.is_signed else given.double()
    return wide.clamp(-(2**31), 2**31 - 1).int()


def run(operation: Operation, given: tuple[Any, ...], validate: bool) -> Any:
    """`given` is the mesh's values, the triangles, the map, and perhaps an image."""
    for name, value in zip(operation.inputs[2:], given[2:]):
        if not isinstance(value, Tensor):
            raise TypeError(f"`{name}` is a {type(value).__name__}, but must be a tensor")
    values, triangles, triangle_map, *images = TENSORS.adopt(
        operation.inputs, given, None, as_numpy_reads
    )
    dtypes = [each.dtype for each in (given[0], *images) if isinstance(each, Tensor)]
    dtype = torch.float64 if torch.float64 in dtypes else torch.float32
    floats = []
    for name, own in zip(operation.inputs[::3], (values, *images)):
        if own.dtype != dtype:
            TENSORS.check(name, own)
        floats.append(own if own.dtype == dtype or own.is_complex() else own.to(dtype))
    if triangle_map.dtype != torch.int32:
        TENSORS.check("triangle_map", triangle_map)
    arrays = floats[0], triangles, as_map(triangle_map), *floats[1:]
    return call(operation, TENSORS, arrays, {"validate": bool(validate)})


def barycentrics(
    vertices: Tensor, triangles: Tensor, triangle_map: Tensor, *, validate: bool = True
) -> tuple[Tensor, Tensor]:
    """The weights of the three vertices that each pixel shows, (..., H, W, 3), and its depth.

    `triangle_map` is (H, W) or (B, H, W), from `inbounds.rasterize` on these `vertices` and
    `triangles`. The weights are corrected for perspective. Both results are differentiable in the
    vertices, and zero on the background. They are float32, or float64 for such vertices.

    A bad index, in the map or in a triangle that it shows, raises `IndexError`. `validate` is as
    for `rasterize`.
    """
    weights, depth = run(BARYCENTRICS, (vertices, triangles, triangle_map), validate)
    return weights, depth


def interpolate(
    attributes: Tensor,
    triangles: Tensor,
    triangle_map: Tensor,
    weights: Tensor,
    *,
    validate: bool = True,
) -> Tensor:
    """An image of (..., H, W, C): the `attributes` of each pixel's vertices, mixed by its `weights`.

    `attributes` is (V, C) or (B, V, C). `triangles` index them, and may differ from those that were
    drawn, as for texture coordinates. It is differentiable in the attributes and the weights. The
    rest is as for `barycentrics`.
    """
    return cast(Tensor, run(INTERPOLATE, (attributes, triangles, triangle_map, weights), validate))


def with_edge_gradients(
    image: Tensor,
    vertices: Tensor,
    triangles: Tensor,
    triangle_map: Tensor,
    *,
    validate: bool = True,
) -> Tensor:
    """The values of `image`, whose gradient also moves the silhouettes and other hiding edges.

    `image` is (..., H, W, C), or has the shape of the map, as a mask does. It must be finished,
    with its background. One that is not floating becomes float32. The rest is as for
    `barycentrics`.
    """
    is_plain = getattr(image, "ndim", None) == getattr(triangle_map, "ndim", 0)
    given = vertices, triangles, triangle_map, image[..., None] if is_plain else image
    result = cast(Tensor, run(WITH_EDGES, given, validate))
    result = result.squeeze(-1) if is_plain else result
    return result.to(image.dtype) if image.is_floating_point() else result
