"""The filter as operations. Each gradient is again one of them, so any order works."""

from collections.abc import Sequence
from typing import Any

from inbounds import _native
from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, Parameters, deferred


def length(shape: Sequence[int], axis: int) -> int:
    """A 1-D array lies along `axis`, which is negative."""
    return shape[0 if len(shape) == 1 else axis]


def lags_of(mode: str, is_convolution: bool, samples: int, taps: int) -> Sequence[int]:
    """The first lag, and their number."""
    given = {"mode": mode, "is_convolution": is_convolution, "samples": samples, "taps": taps}
    return _native.lags(given)


def backward(ctx: Any, upstream: Any) -> Arrays:
    (x, h), own, kind = ctx.saved_tensors, ctx.parameters, kind_of(upstream)
    axis, is_convolution = own["axis"] % upstream.ndim - upstream.ndim, own["is_convolution"]
    samples, taps = (length(shape, axis) for shape in ctx.traits)
    first = (
        own["first"] if "first" in own else lags_of(own["mode"], is_convolution, samples, taps)[0]
    )

    def gradient(shape: Sequence[int], arrays: Arrays, first: int, is_convolution: bool) -> Any:
        lags = {"first": first, "count": length(shape, axis), "is_convolution": is_convolution}
        repeated = call(FILTER, kind, arrays, {**lags, "axis": axis, "method": own["method"]})
        return (repeated.movedim(axis, -1) if len(shape) == 1 else repeated).sum_to_size(shape)

    of_x = of_h = None
    if h is not None:
        of_x = gradient(ctx.traits[0], (upstream, h), -first, not is_convolution)
    if x is not None and is_convolution:
        of_h = gradient(ctx.traits[1], (upstream, x), -first, False)
    elif x is not None:
        of_h = gradient(ctx.traits[1], (x, upstream), first, False)
    return of_x, of_h


def with_extended_signal(arrays: Arrays, parameters: Parameters) -> Any:
    from inbounds._ops.convolve.boundary import extended

    x, h = arrays
    valid = {name: parameters[name] for name in ("axis", "is_convolution", "method")}
    axis, first, taps = parameters["axis"], parameters["first"], h.shape[0]
    start = first + 1 - taps if parameters["is_convolution"] else first
    signal = extended(x, axis, (start, x.shape[axis] + taps - 1), parameters)
    return call(FILTER_BY_MODE, kind_of(x), (signal, h), {"mode": "valid", **valid})


HOW = "int axis, bool is_convolution, str method"
SHARED: dict[str, Any] = {
    "is_bilinear": True,
    "trait": lambda array: array.shape,
    "formula": deferred("inbounds._ops.convolve.formula", "filtered"),
}

#: `count` lags from `first`. The method may also be "ordered", for sums of float64 in SciPy's order.
FILTER = Operation(
    "filter",
    f"filter(Tensor x, Tensor h, SymInt first, SymInt count, {HOW}) -> Tensor",
    backward,
    **SHARED,
)
#: The lags follow from the lengths within the op, so a trace is right at every length.
FILTER_BY_MODE = Operation(
    "filter",
    f"filter_by_mode(Tensor x, Tensor h, str mode, {HOW}) -> Tensor",
    backward,
    **SHARED,
)
#: `FILTER` with a `boundary` of `scipy.ndimage`, and its constant as `cval` and `cval_imag`.
FILTER_WITH_BOUNDARY = Operation("filter", decomposition=with_extended_signal)
SPECTRUM = Operation("spectrum")
