"""The public functions for triangle meshes."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

from inbounds import _rasterizing
from inbounds._kinds import Kind, kind_of
from inbounds._kinds.base import as_numpy_reads
from inbounds._layer import Pair, pair_of

MAX_SIDE = 1 << 15

Depth = Literal["interpolated", "flat"]
Nearest = Literal["min", "max"]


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


def size_of(name: str, size: Any) -> tuple[int, int]:
    # `pair_of` would fix the sizes of a compiled graph.
    is_plain = isinstance(size, (tuple, list)) and len(size) == 2
    if is_plain and all(type(side) is int and 0 <= side <= MAX_SIDE for side in size):
        return size[0], size[1]
    return pair_of(name, size, 0, MAX_SIDE)


def is_second(name: str, value: object, choices: tuple[str, str]) -> bool:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{name}` is {value!r}, but must be {choices[0]!r} or {choices[1]!r}")
    return value == choices[1]


def adopted(
    names: Sequence[str], values: Sequence[object], device: object
) -> tuple[Kind, list[Any], bool]:
    """The arrays' kind, the arrays, and whether PyTorch must see the call."""
    kind = kind_of(*values)
    arrays = [kind.constant(each) for each in kind.adopt(names, values, device, as_numpy_reads)]
    return kind, arrays, any(kind.needs_dispatcher(each, each, True) for each in arrays)


@overload
def rasterize(
    vertices: object,
    triangles: object,
    size: Pair,
    *,
    visible: object = ...,
    depth: Depth = ...,
    nearest: Nearest = ...,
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
    barycentrics: bool = False,
    validate: bool = True,
    device: object = None,
) -> Raster | RasterWithBarycentrics:
    """The nearest triangle at each pixel, its depth, the mask and, on request, the barycentrics.

    `vertices` is (V, 3) or (B, V, 3), holds x, y and z, and is read as float32. The pixel in row r
    and column c is sampled at x = c, y = r. `triangles` is (T, 3), of any integer type. `size` is
    (height, width). `visible` is (T,) or (B, T), and hides a triangle with a zero.

    Depth is linear on the screen, or for `"flat"` the mean of the three z. `nearest` says which
    depth hides the other, and of two equal ones the lower triangle wins. A sample on a shared edge
    belongs to exactly one triangle. No result has a gradient.

    A bad index in a visible triangle raises `IndexError`. With `validate=False`, or during graph
    capture, a call on GPU arrays does not wait for that, and the next inbounds call raises it.
    `device` is as for `convolve`.
    """
    rules = (
        *size_of("size", size),
        is_second("depth", depth, ("interpolated", "flat")),
        is_second("nearest", nearest, ("min", "max")),
        bool(barycentrics),
        bool(validate),
    )
    given = (vertices, triangles) if visible is None else (vertices, triangles, visible)
    names = ("vertices", "triangles", "visible")[: len(given)]
    kind, arrays, is_dispatched = adopted(names, given, device)
    flags = None if visible is None else arrays[2]
    if is_dispatched:
        from inbounds.torch import _ops

        results = _ops.rasterize(arrays[0], arrays[1], flags, *rules)
    else:
        results = _rasterizing.rasterize(kind, arrays[0], arrays[1], flags, *rules, device)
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
    side, other_side = size_of("img_size", img_size)
    if side != other_side:
        raise ValueError(f"`img_size` is {img_size!r}, but the image is square")
    kind, arrays, is_dispatched = adopted(("s2d", "tri", "visible"), (s2d, tri, visible), device)
    points, indices, flags = arrays
    if is_dispatched:
        from inbounds.torch import _ops

        triangle, mask = _ops.zbuffertri(points, indices, flags, side, bool(validate))
        return triangle, mask
    return _rasterizing.zbuffertri(kind, points, indices, flags, side, bool(validate), device)
