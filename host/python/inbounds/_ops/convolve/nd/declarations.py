"""The filter along several axes as operations. Each gradient is again a filter, so any order works."""

from collections.abc import Sequence
from math import prod
from typing import Any

from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, Parameters
from inbounds._ops.convolve.declarations import FILTER, lags_of

#: Up to this many, the taps' gradient is summed row by row, which fills a GPU with few outputs.
FEW_TAPS = 1024


def firsts_of(own: Parameters, shapes: Sequence[Sequence[int]]) -> list[int]:
    """The first lag on each filtered axis."""
    if own["mode"] == "lags":
        return list(own["first"])
    return [
        lags_of(own["mode"], own["is_convolution"], shapes[0][axis], shapes[1][axis])[0] + shift
        for axis, shift in zip(own["axes"], own["first"])
    ]


def correlated_by_rows(a: Any, b: Any, lags: Parameters) -> Any:
    """A few lags of two large tensors, as the sums of those of their rows."""
    import torch

    *outer, (line, first, count) = zip(lags["axes"], lags["first"], lags["count"])
    rank = a.ndim
    for axis, start, outputs in outer:
        after = start + outputs + b.shape[axis] - 1 - a.shape[axis]
        a = torch.constant_pad_nd(a, [0, 0] * (rank - 1 - axis) + [max(-start, 0), max(after, 0)])
        a = a.narrow(axis, max(start, 0), outputs + b.shape[axis] - 1)
    for axis, _, _ in outer:
        a, b = a.unfold(axis, b.shape[axis], 1), b.unsqueeze(-1).transpose(axis, -1)
    along = {"first": first, "count": count, "axis": line - a.ndim, "is_convolution": False}
    rows = call(FILTER, kind_of(a), (a, b), {**along, "method": "direct"})
    return rows.sum(list(range(rank, a.ndim))) if outer else rows


def backward(ctx: Any, upstream: Any) -> Arrays:
    (x, h), own, kind = ctx.saved_tensors, ctx.parameters, kind_of(upstream)
    firsts, is_convolution = firsts_of(own, ctx.traits), own["is_convolution"]
    reverse = [-first for first in firsts]

    def lags(shape: Sequence[int], first: list[int]) -> Parameters:
        count = [shape[axis] for axis in own["axes"]]
        return {"mode": "lags", "axes": own["axes"], "first": first, "count": count}

    of_x = of_h = None
    if h is not None:
        method = "direct" if own["method"] == "ordered" else own["method"]
        how = {"is_convolution": not is_convolution, "method": method, "has_gaps": own["has_gaps"]}
        of_x = call(FILTER_ND, kind, (upstream, h), {**lags(ctx.traits[0], reverse), **how})
        of_x = of_x.sum_to_size(ctx.traits[0])
    if x is not None:
        arrays = (upstream, x) if is_convolution else (x, upstream)
        wanted = lags(ctx.traits[1], reverse if is_convolution else firsts)
        if own["axes"] and 0 < prod(wanted["count"]) <= FEW_TAPS and x.numel() and upstream.numel():
            of_h = correlated_by_rows(*arrays, wanted)
        else:
            how = {"is_convolution": False, "method": "auto", "has_gaps": False}
            of_h = call(FILTER_ND, kind, arrays, {**wanted, **how})
        of_h = of_h.sum_to_size(ctx.traits[1])
    return of_x, of_h


def with_extended_signal(arrays: Arrays, own: Parameters) -> Any:
    from inbounds._ops.convolve.boundary import extended

    x, h = arrays
    for axis, first, count in zip(own["axes"], own["first"], own["count"]):
        start = first + 1 - h.shape[axis] if own["is_convolution"] else first
        x = extended(x, axis - x.ndim, (start, count + h.shape[axis] - 1), own)
    valid = {"mode": "valid", "first": [0] * len(own["axes"]), "count": []}
    kept = {name: own[name] for name in ("axes", "is_convolution", "method", "has_gaps")}
    return call(FILTER_ND, kind_of(x), (x, h), {**valid, **kept})


#: Along `axes`, with the inputs broadcast on the others. The mode "lags" gives `count` lags from `first`. With
#: another, `first` shifts that mode's own. `has_gaps` leaves negligible taps out, as `scipy.ndimage` does.
FILTER_ND = Operation(
    "filter_nd",
    "filter_nd(Tensor x, Tensor h, str mode, int[] axes, SymInt[] first, SymInt[] count, "
    "bool is_convolution, str method, bool has_gaps) -> Tensor",
    backward,
    is_bilinear=True,
    trait=lambda array: array.shape,
    autocast_dtypes=("float32", "float64", "complex64", "complex128", "int32", "int64"),
)
#: `FILTER_ND` in the mode "lags", with a boundary as for `FILTER_WITH_BOUNDARY`. The constant of an integer
#: signal is `whole_cval`. Unless PyTorch sees the call, `x` may be uint8 or uint16 beside an `h` of float64.
FILTER_ND_WITH_BOUNDARY = Operation("filter_nd", decomposition=with_extended_signal)
