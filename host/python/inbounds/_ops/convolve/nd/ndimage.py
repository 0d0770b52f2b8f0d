"""`convolve` and `correlate`, as in `scipy.ndimage`."""

from collections.abc import Sequence
from operator import index
from typing import Any

from inbounds._arguments import check_choice, renamed
from inbounds._arrays.dtypes import INTEGERS
from inbounds._call import call
from inbounds._ops.convolve.nd.declarations import FILTER_ND_WITH_BOUNDARY
from inbounds._ops.convolve.ndimage_rules import (
    ArgumentError,
    Result,
    centre_of,
    checked_boundary,
    truncated_directly,
)
from inbounds._ops.convolve.taps import METHODS, Method, adopted


def is_sequence(value: object) -> bool:
    return (
        not isinstance(value, str) and hasattr(value, "__iter__") and getattr(value, "ndim", 1) > 0
    )


def checked_axes(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    listed = [index(axis) for axis in (axes if is_sequence(axes) else [axes])]
    if not all(-rank <= axis < rank for axis in listed):
        raise ValueError(f"`axes` is {axes}, which is out of range for {rank} dimensions")
    if len({axis % rank for axis in listed}) < len(listed):
        raise ValueError(f"axes must be unique, but they are {listed}")
    return [axis % rank for axis in listed]


def for_each(axes: Sequence[int], name: str, value: Any) -> list[Any]:
    """One value for all the axes, or one for each."""
    values = list(value) if is_sequence(value) else [value] * len(axes)
    if len(values) != len(axes):
        raise ArgumentError(
            f"`{name}` has {len(values)} values, but {len(axes)} axes are filtered: a sequence "
            "argument must have length equal to input rank, or to that of `axes`"
        )
    return values


def _filter(
    is_convolution: bool,
    input: object,
    weights: object,
    output: Any,
    mode: str,
    cval: Any,
    origin: Any,
    axes: Any,
    method: str,
    device: object,
) -> Any:
    kind, x, h = adopted(("input", "weights"), input, weights, device)
    listed = checked_axes(axes, x.ndim)
    if h.ndim != len(listed) or 0 in h.shape:
        raise ArgumentError(
            f"weights.ndim ({sum(taps > 0 for taps in h.shape)}) must match len(axes) "
            f"({len(listed)}), but `weights` has shape {tuple(h.shape)}"
        )
    origins = for_each(listed, "origin", origin)
    # In SciPy the weights follow the order of the array's axes. So do the origins, if all are filtered.
    axes = sorted(listed)
    if len(axes) < x.ndim:
        origins = [origins[listed.index(axis)] for axis in axes]
    centres = [centre_of(taps, index(origin)) for taps, origin in zip(h.shape, origins)]
    if is_sequence(mode):
        raise ArgumentError("A sequence of modes is not supported: give one `mode` for all axes")
    check_choice("method", method, METHODS)
    result = Result(kind, x, h, output)
    parameters = {
        "mode": "lags",
        "axes": axes,
        "first": centres if is_convolution else [-centre for centre in centres],
        "count": [x.shape[axis] for axis in axes],
        "is_convolution": is_convolution,
        "method": "direct" if result.dtype in INTEGERS else method,
        "has_gaps": True,
        **checked_boundary(mode, cval, kind.name_of(x.dtype)),
    }
    h = h.reshape([h.shape[axes.index(axis)] if axis in axes else 1 for axis in range(x.ndim)])
    try:
        if result.is_native((x, h)):
            return truncated_directly(result, (x, h), parameters, device)
        arrays, out, dtype = result.inputs((x, h)), result.out_for_sums, result.summed
        sums = call(FILTER_ND_WITH_BOUNDARY, kind, arrays, parameters, device, out, dtype)
    except (TypeError, ValueError) as error:
        raise renamed(error, x="input", h="weights", out="output") from None
    return result.of(sums)


def convolve(
    input: object,
    weights: object,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
    method: Method = "direct",
    device: object = None,
) -> Any:
    """Convolves along `axes`, or all axes, as `scipy.ndimage.convolve` does.

    `weights` has an axis for each of them, and `origin` may have a value for each. As in SciPy, weights
    of at most 2.2e-16 are left out, so a NaN does not spread through them. The other arguments are
    those of `convolve1d`.
    """
    return _filter(True, input, weights, output, mode, cval, origin, axes, method, device)


def correlate(
    input: object,
    weights: object,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
    method: Method = "direct",
    device: object = None,
) -> Any:
    """`convolve` for cross-correlation, as `scipy.ndimage.correlate`."""
    return _filter(False, input, weights, output, mode, cval, origin, axes, method, device)
