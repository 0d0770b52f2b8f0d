"""The triangle z-buffer."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

from inbounds._arguments import Pair, check_choice, pair_of
from inbounds._arrays import kind_of
from inbounds._arrays.lists import as_numpy_reads
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, Parameters

MAX_SIDE = 1 << 15
LARGEST_DEPTH = (2 - 2**-23) * 2.0**127

Depth = Literal["interpolated", "flat"]
Nearest = Literal["min", "max"]
Range = Sequence[float] | None


class Raster(NamedTuple):
    """Images of shape (height, width), or (B, height, width) for a batch."""

    #: int32: the nearest triangle, or -1.
    triangle: Any
    #: float32: its depth, or the infinity that is farthest.
    depth: Any
    #: bool: whether there is a triangle.
    mask: Any


class RasterWithBarycentrics(NamedTuple):
    """The fields of `Raster`, and one more."""

    triangle: Any
    depth: Any
    mask: Any
    #: float32, with a last axis of 3: the weights of the triangle's vertices, or zeros.
    barycentrics: Any


ARGUMENTS = (
    "Tensor vertices, Tensor triangles, Tensor? visible, SymInt height, SymInt width, "
    "bool is_flat, bool is_larger_nearer, bool barycentrics, bool validate"
)
RESULTS = "(Tensor, Tensor, Tensor, Tensor)"
RASTERIZE = Operation("rasterize", f"rasterize({ARGUMENTS}) -> {RESULTS}")
RASTERIZE_BETWEEN = Operation(
    "rasterize", f"rasterize_between({ARGUMENTS}, float near, float far) -> {RESULTS}"
)
ZBUFFERTRI = Operation(
    "zbuffertri",
    "zbuffertri(Tensor s2d, Tensor tri, Tensor visible, SymInt img_size, bool validate) "
    "-> (Tensor, Tensor)",
)


def near_and_far(depth_range: Any) -> Parameters:
    try:
        near, far = (float(each + 0) for each in depth_range)
    except (TypeError, ValueError):
        raise TypeError(f"`depth_range` is {depth_range!r}, but must be two numbers") from None
    if not (near <= far or far <= near):
        raise ValueError(f"`depth_range` is {depth_range!r}, but must be two numbers")
    # No depth is infinite, and not every format of a saved program can hold an infinity.
    near, far = (max(-LARGEST_DEPTH, min(each, LARGEST_DEPTH)) for each in (near, far))
    return {"near": near, "far": far}


def draw(operation: Operation, mesh: Arrays, parameters: Parameters, device: object) -> Any:
    kind = kind_of(*mesh)
    arrays = kind.adopt(operation.inputs[: len(mesh)], mesh, device, as_numpy_reads)
    return call(operation, kind, tuple(arrays), parameters, device)


@overload
def rasterize(
    vertices: object,
    triangles: object,
    size: Pair,
    *,
    visible: object = ...,
    depth: Depth = ...,
    nearest: Nearest = ...,
    depth_range: Range = ...,
    barycentrics: Literal[False] = ...,
    validate: bool = ...,
    device: object = ...,
) -> Raster: ...
@overload
def rasterize(
    vertices: object,
    triangles: object,
    size: Pair,
    *,
    visible: object = ...,
    depth: Depth = ...,
    nearest: Nearest = ...,
    depth_range: Range = ...,
    barycentrics: Literal[True],
    validate: bool = ...,
    device: object = ...,
) -> RasterWithBarycentrics: ...
@overload
def rasterize(
    vertices: object,
    triangles: object,
    size: Pair,
    *,
    visible: object = ...,
    depth: Depth = ...,
    nearest: Nearest = ...,
    depth_range: Range = ...,
    barycentrics: bool,
    validate: bool = ...,
    device: object = ...,
) -> Raster | RasterWithBarycentrics: ...
def rasterize(
    vertices: object,
    triangles: object,
    size: Pair,
    *,
    visible: object = None,
    depth: Depth = "interpolated",
    nearest: Nearest = "min",
    depth_range: Range = None,
    barycentrics: bool = False,
    validate: bool = True,
    device: object = None,
) -> Raster | RasterWithBarycentrics:
    """The nearest triangle at each pixel, its depth, the mask and, on request, the barycentrics.

    `vertices` is (V, 3) or (B, V, 3), holds x, y and z, and is read as float32. The pixel in row r
    and column c is sampled at x = c, y = r. With a last axis of 4 they are homogeneous: (x, y, z, w)
    is seen at (x/w, y/w) with depth z/w, and only what has a positive w is drawn. `triangles` is
    (T, 3) or (B, T, 3), of any integer type. `size` is (height, width). `visible` is (T,) or
    (B, T), and hides a triangle with a zero.

    Depth is linear on the screen, or for `"flat"` the mean of the vertices'. `nearest` says which
    depth hides the other, and of two equal ones the lower triangle wins. A sample whose depth is
    outside `depth_range=(near, far)` is not drawn. One on a shared edge belongs to exactly one
    triangle. No result has a gradient: `inbounds.torch` has the steps that do.

    A bad index in a visible triangle raises `IndexError`. With `validate=False`, or during graph
    capture, a call on GPU arrays does not wait for that, and the next inbounds call raises it.
    `device` is as for `convolve`.
    """
    height, width = pair_of("size", size, 0, MAX_SIDE)
    check_choice("depth", depth, ("interpolated", "flat"))
    check_choice("nearest", nearest, ("min", "max"))
    parameters = {
        "height": height,
        "width": width,
        "is_flat": depth == "flat",
        "is_larger_nearer": nearest == "max",
        "barycentrics": bool(barycentrics),
        "validate": bool(validate),
    }
    mesh = (vertices, triangles) if visible is None else (vertices, triangles, visible)
    if depth_range is None:
        results = draw(RASTERIZE, mesh, parameters, device)
    else:
        results = draw(RASTERIZE_BETWEEN, mesh, {**parameters, **near_and_far(depth_range)}, device)
    return RasterWithBarycentrics(*results) if barycentrics else Raster(*results[:3])


def zbuffertri(
    s2d: object,
    tri: object,
    visible: object,
    img_size: int = 224,
    *,
    validate: bool = True,
    device: object = None,
) -> tuple[Any, Any]:
    """The z-buffer of 3-D face models: the int32 triangle map and the float32 mask.

    `s2d` is (3, V) or (B, 3, V), and holds row, column and z. `tri` is (3, T), of integers or whole
    floats. `visible` is (T,) or (B, T).

    Depth is flat, and larger is nearer. A sample on any edge is inside. A triangle is dropped unless
    all its rows and columns lie strictly between -1 and `img_size`. The last triangle is a dummy
    that is never drawn, and background pixels hold its index. The rest is as for `rasterize`.
    """
    side, other_side = pair_of("img_size", img_size, 0, MAX_SIDE)
    if side != other_side:
        raise ValueError(f"`img_size` is {img_size!r}, but the image is square")
    parameters = {"img_size": side, "validate": bool(validate)}
    triangle, mask = draw(ZBUFFERTRI, (s2d, tri, visible), parameters, device)
    return triangle, mask
