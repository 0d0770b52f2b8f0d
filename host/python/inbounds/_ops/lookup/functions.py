"""The lookups on any kind of array."""

from typing import Any, TypeVar, cast

from inbounds._arguments import integer_of, renamed
from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._ops.lookup.declarations import LOOKUP, PYRAMID, VOLUME, wide_dtype

#: A NumPy array, a CuPy array or a PyTorch tensor.
Array = TypeVar("Array")


def checked_counts(levels: int, radius: int, name: str = "levels") -> tuple[int, int]:
    return integer_of(name, levels, 1, 28), integer_of("radius", radius, 0, 1024)


def as_coordinates(coords: Any, features: Any) -> Any:
    kind = kind_of(coords)
    is_real = kind.name_of(coords.dtype).startswith(("float", "bfloat", "int", "uint"))
    return kind.cast(coords, wide_dtype(features)) if is_real else coords


def x_of(coords: Any) -> Any:
    """A row lookup ignores y."""
    return coords[:, :1] if coords.ndim == 4 and coords.shape[1] == 2 else coords


def look_up(given: tuple[Any, ...], levels: int, radius: int, is_rows: bool, device: object) -> Any:
    kind, (levels, radius) = kind_of(*given), checked_counts(levels, radius)
    a, b, coords = kind.adopt(("a", "b", "coords"), given, device)
    kind.check_all(("a", "b", "coords"), (a, b, coords))

    def pooled(name: str, features: Any, levels: int) -> Any:
        try:
            return call(PYRAMID, kind, (features,), {"levels": levels, "is_rows": is_rows}, device)
        except (TypeError, ValueError) as error:
            raise renamed(error, features=name) from None

    pyramid, cells = pooled("b", b, levels), pooled("a", a, 1)
    outlines = (kind.empty(each, kind.name_of(each.dtype), (0, *each.shape)) for each in (a, b))
    arrays = cells, pyramid, *outlines, as_coordinates(x_of(coords) if is_rows else coords, a)
    how = {"radius": radius, "levels": levels, "is_rows": is_rows, "is_scaled": True}
    return call(LOOKUP, kind, arrays, how, device)


def pyramid_lookup(
    a: Array, b: Array, coords: Array, levels: int = 4, radius: int = 4, *, device: object = None
) -> Array:
    """RAFT's lookup: compares each pixel of `a` with the samples of `b` around its coordinates.

    `a` and `b` have shape (N, C, H, W), and `coords` (N, 2, H, W), in pixels of `b` and with x
    first. `b` may have another height and width. With K = 2 * radius + 1::

        out[n, (l*K + i)*K + j, y, x] = sum over c of a[n,c,y,x] * P[l][n,c](X, Y) / sqrt(C)
        X, Y = coords[n,:,y,x] / 2**l + (i, j) - radius

    Each level P[l] is the mean of 2 x 2 pixels of the one before, and P[0] is `b`. It is sampled
    bilinearly, with zeros outside. A coordinate that is NaN gives its pixel NaN.

    `a` and `b` share a dtype: float16, bfloat16, float32 or float64. The result is float32, or
    float64 for that. For tensors it is differentiable in all three. `device` is as for `convolve`.
    To look up the same maps many times, `inbounds.torch.CorrBlock` pools them once.
    """
    return cast(Array, look_up((a, b, coords), levels, radius, False, device))


def row_lookup(
    a: Array, b: Array, coords: Array, levels: int = 4, radius: int = 4, *, device: object = None
) -> Array:
    """RAFT-Stereo's lookup: `pyramid_lookup` within each pixel's row, where levels halve the width.

    Only x is read, so `coords` may have one channel. `b` may have another width than `a`::

        out[n, l*K + i, y, x] = sum over c of a[n,c,y,x] * P[l][n,c,y](X) / sqrt(C)
        X = coords[n,0,y,x] / 2**l + i - radius
    """
    return cast(Array, look_up((a, b, coords), levels, radius, True, device))


def volume_lookup(
    volume: Array, disp: Array, levels: int = 2, radius: int = 4, *, device: object = None
) -> Array:
    """IGEV's lookup in a stored `volume` of shape (N, G, D, H, W), whose levels halve D.

    `disp` has shape (N, 1, H, W). The rest is as for `pyramid_lookup`::

        out[n, (l*G + g)*K + i, y, x] = V[l][n,g,:,y,x](disp[n,0,y,x] / 2**l + i - radius)
    """
    kind, (levels, radius) = kind_of(volume, disp), checked_counts(levels, radius)
    values, places = kind.adopt(("volume", "disp"), (volume, disp), device)
    kind.check("disp", places)
    arrays = values, as_coordinates(places, values)
    return cast(Array, call(VOLUME, kind, arrays, {"levels": levels, "radius": radius}, device))
