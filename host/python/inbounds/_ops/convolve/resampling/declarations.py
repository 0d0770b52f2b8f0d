"""Resampling as an operation. Each gradient is again a filter, so any order works."""

from math import gcd
from typing import Any

from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, Parameters
from inbounds._ops.convolve.declarations import FILTER


def taps_gradient(x: Any, upstream: Any, taps: int, own: Parameters) -> Any:
    """The outputs of one phase correlate with the samples that lie a hop apart, from each start."""
    import torch

    up, down, first = own["up"], own["down"], own["first"]
    period, hop, each = up // gcd(up, down), down // gcd(up, down), -(-taps // up)
    x, upstream = x.movedim(own["axis"], -1), upstream.movedim(own["axis"], -1)
    phases, periods = min(period, upstream.shape[-1]), -(-upstream.shape[-1] // period)
    upstream = torch.constant_pad_nd(upstream, [0, periods * phases - upstream.shape[-1]])
    upstream = upstream.reshape(-1, periods, phases).transpose(1, 2).unsqueeze(2)

    lines, hops = min(hop, each), -(-each // hop)
    ahead = first + down * torch.arange(phases, device=x.device).unsqueeze(1)
    behind = torch.arange(lines, device=x.device) + hop * (hops - 1)
    lowest = first // up - (lines - 1) - hop * (hops - 1)
    span = (first + down * (phases - 1)) // up - lowest + 1
    end = lowest + span + hop * (periods + hops - 2)
    x = torch.constant_pad_nd(x, [max(-lowest, 0), max(end - x.shape[-1], 0)])
    x = x.reshape(-1, x.shape[-1]).narrow(1, max(lowest, 0), end - lowest)
    samples = x.unfold(1, span, hop).transpose(1, 2)[:, ahead // up - behind - lowest]

    lags = {"first": 0, "count": hops, "axis": -1, "is_convolution": False, "method": "direct"}
    sums = call(FILTER, kind_of(x), (samples, upstream), lags).sum(0).conj()
    steps = behind.unsqueeze(1) - hop * torch.arange(hops, device=x.device)
    indices = ((ahead % up).unsqueeze(2) + up * steps).clamp(max=taps)
    # The extra element takes what lies past the last tap.
    return sums.new_zeros(taps + 1).index_put((indices,), sums)[:taps]


def backward(ctx: Any, upstream: Any) -> Arrays:
    (x, h), own, (shape, (taps,)) = ctx.saved_tensors, ctx.parameters, ctx.traits
    of_x = of_h = None
    if h is not None:
        rate = {"up": own["down"], "down": own["up"], "axis": own["axis"]}
        outputs = {"first": taps - 1 - own["first"], "count": shape[own["axis"]]}
        of_x = call(UPFIRDN, kind_of(upstream), (upstream, h.flip(0).conj()), {**rate, **outputs})
    if x is not None:
        is_empty = not (x.numel() and upstream.numel())
        of_h = x.new_zeros(taps) if is_empty else taps_gradient(x, upstream, taps, own)
    return of_x, of_h


#: `count` outputs along `axis`: `y[i]` is the sum of `x[j] * h[first + i * down - j * up]`.
UPFIRDN = Operation(
    "upfirdn",
    "upfirdn(Tensor x, Tensor h, int up, int down, int axis, SymInt first, SymInt count) -> Tensor",
    backward,
    is_bilinear=True,
    trait=lambda array: array.shape,
    autocast_dtypes=("float32", "float64", "complex64", "complex128"),
)
