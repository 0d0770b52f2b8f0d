"""The shapes and dtypes of the z-buffer, for arrays of any kind that `Kind.adopt` has accepted."""

from collections.abc import Sequence
from typing import Any

from inbounds import _native
from inbounds._dtypes import COMPLEX, check_name
from inbounds._kinds import Kind
from inbounds._kinds.base import mismatch

# What the CPU device spends, in the products that it could compute instead.
PRODUCTS_A_PIXEL = 10
PRODUCTS_A_TRIANGLE = 100


def real_dtype(kind: Kind, name: str, array: Any) -> str:
    dtype = check_name(name, kind.dtype_name(name, array))
    if dtype in COMPLEX:
        raise TypeError(f"`{name}` is {dtype}, but must be real")
    return dtype


def wrong_shape(name: str, array: Any, expected: str) -> ValueError:
    return ValueError(f"`{name}` has shape {tuple(array.shape)}, but must be {expected}")


def batch_of(name: str, vertices: Any, visible: Any, triangles: int) -> tuple[int, ...]:
    """The results' axes before the image's: none, or one."""
    own = tuple(vertices.shape[:-2])
    if visible is None:
        return own
    if visible.ndim not in (1, 2) or visible.shape[-1] != triangles:
        raise wrong_shape("visible", visible, f"({triangles},) or (B, {triangles})")
    other = tuple(visible.shape[:-1])
    if not own or not other or own == other:
        return own or other
    if own != (1,) and other != (1,):
        raise ValueError(f"`visible` has {other[0]} views, but `{name}` has {own[0]}")
    return other if own == (1,) else own


def launch(
    kind: Kind,
    mesh: dict[str, Any],
    outputs: Sequence[Any],
    rules: tuple[bool, bool] | None,
    validate: bool,
    device: object,
) -> None:
    """`mesh` has the vertices, the triangles and the flags or `None`, by their names."""
    (leader, vertices), (index_name, triangles), (_, visible) = mesh.items()
    for name, array in mesh.items():
        if array is not None:
            real_dtype(kind, name, array)
            if kind.has_ops and array.device != vertices.device:
                raise mismatch(name, array, leader, vertices)
    inputs = [kind.cast(vertices, "float32"), triangles]
    if visible is not None:
        inputs.append(kind.as_uint8(kind.cast(visible, "bool")))
    index_dtype = kind.dtype_name(index_name, triangles)

    def kernel(place: int | str, *arrays: object) -> None:
        def allocate(count: int) -> object:
            return kind.export(kind.uninitialised(vertices, count))

        given, results = arrays[: len(inputs)], arrays[len(inputs) :]
        _native.rasterize(place, given, results, index_dtype, rules, validate, allocate)

    terms = 0
    if not kind.has_ops:
        pixels = max(outputs[0].shape[-2] * outputs[0].shape[-1], 1)
        terms = (PRODUCTS_A_PIXEL + PRODUCTS_A_TRIANGLE * triangles.size // 3 // pixels) // 2
    kind.launch(kernel, inputs, outputs, (), terms, device)


def rasterize(
    kind: Kind,
    vertices: Any,
    triangles: Any,
    visible: Any,
    height: int,
    width: int,
    is_flat: bool,
    is_larger_nearer: bool,
    barycentrics: bool,
    validate: bool,
    device: object = None,
) -> tuple[Any, Any, Any, Any]:
    """The last result is empty unless `barycentrics`."""
    # An empty list has neither the shape nor the dtype of its items.
    if vertices.ndim == 1 and vertices.shape[0] == 0:
        vertices = kind.empty(vertices, (0, 3))
    dtype = real_dtype(kind, "triangles", triangles)
    is_unusual = triangles.ndim == 1 or "int" not in dtype
    if is_unusual and tuple(triangles.shape) in ((0,), (0, 3)):
        triangles, dtype = kind.empty(triangles, (0, 3), "int32"), "int32"
    if vertices.ndim not in (2, 3) or vertices.shape[-1] != 3:
        raise wrong_shape("vertices", vertices, "(V, 3) or (B, V, 3)")
    if triangles.ndim != 2 or triangles.shape[1] != 3:
        raise wrong_shape("triangles", triangles, "(T, 3)")
    if "int" not in dtype:
        raise TypeError(f"`triangles` is {dtype}, but must be of an integer type")
    shape = (*batch_of("vertices", vertices, visible, triangles.shape[0]), height, width)
    triangle, depth, mask = (kind.empty(vertices, shape, t) for t in ("int32", "float32", "bool"))
    weights = kind.empty(vertices, (*shape, 3) if barycentrics else (0,), "float32")
    outputs = [triangle, depth, kind.as_uint8(mask), *([weights] if barycentrics else [])]
    mesh = {"vertices": vertices, "triangles": triangles, "visible": visible}
    launch(kind, mesh, outputs, (is_flat, is_larger_nearer), validate, device)
    return triangle, depth, mask, weights


def zbuffertri(
    kind: Kind,
    s2d: Any,
    tri: Any,
    visible: Any,
    img_size: int,
    validate: bool,
    device: object = None,
) -> tuple[Any, Any]:
    if s2d.ndim not in (2, 3) or s2d.shape[-2] != 3:
        raise wrong_shape("s2d", s2d, "(3, V) or (B, 3, V)")
    if tri.ndim != 2 or tri.shape[0] != 3:
        raise wrong_shape("tri", tri, "(3, T)")
    if (dtype := real_dtype(kind, "tri", tri)) == "bool":
        raise TypeError("`tri` is bool, but must hold whole numbers")
    if dtype in ("float16", "bfloat16"):
        tri = kind.cast(tri, "float32")
    shape = (*batch_of("s2d", s2d, visible, tri.shape[1]), img_size, img_size)
    results = kind.empty(s2d, shape, "int32"), kind.empty(s2d, shape, "float32")
    launch(kind, {"s2d": s2d, "tri": tri, "visible": visible}, results, None, validate, device)
    return results
