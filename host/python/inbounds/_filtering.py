"""The one form of every convolution and correlation, for arrays that `Kind.adopt` has accepted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inbounds import _native
from inbounds._kinds import Kind
from inbounds._kinds.host import HOST

# From about here on, the FFT keeps the CPU's time from growing with the filter.
MOST_TERMS = 100


class Task(NamedTuple):
    """`outputs` lags from `first`. `axis` is negative, and a 1-D array lies along it."""

    first: int
    outputs: int
    axis: int
    is_convolution: bool
    #: One of the public ones, or "ordered" for sums of float64 in the order of `scipy.ndimage`.
    method: str
    #: A rule of `scipy.ndimage`, and the bytes of its constant.
    beyond: tuple[str, bytes] | None = None


def length(shape: Sequence[int], axis: int) -> int:
    return shape[0 if len(shape) == 1 else axis]


def result_shape(x: Any, h: Any, task: Task) -> list[int]:
    shape = [1] * max(x.ndim, h.ndim)
    for array in (x, h):
        for axis in range(-array.ndim if array.ndim > 1 else 0, 0):
            if axis != task.axis and array.shape[axis] != 1:
                if shape[axis] != 1 and shape[axis] != array.shape[axis]:
                    shapes = f"{tuple(h.shape)}, which does not broadcast with {tuple(x.shape)}"
                    raise ValueError(f"`h` has shape {shapes} of `x`")
                shape[axis] = array.shape[axis]
    shape[task.axis] = task.outputs
    return shape


def in_whole_groups(array: Any, shape: Sequence[int], axis: int) -> Any:
    """The pieces that go to a GPU repeat all the axes on one side of `axis`, or none of them."""
    own = (1,) * (len(shape) - array.ndim) + array.shape
    before, after = (
        own[side] if set(own[side]) <= {1} else shape[side]
        for side in (slice(axis), slice(len(shape) + axis + 1, None))
    )
    return np.broadcast_to(array, (*before, own[axis], *after))


def run(
    kind: Kind,
    x: Any,
    h: Any,
    task: Task,
    device: object = None,
    out: Any = None,
    spectrum: Sequence[Any] = (),
) -> Any:
    """`x`, `h` and `out` have one dtype, which is not boolean."""
    if kind.dtype_of("h", h) != kind.dtype_of("x", x):
        raise TypeError(f"`h` is {h.dtype}, but `x` is {x.dtype}")
    shape, taps = result_shape(x, h, task), length(h.shape, task.axis)
    if taps == 0:
        # A gradient's filter is a signal or a result, which may be empty.
        zeros = kind.empty(x, shape)
        zeros[...] = 0
        return zeros
    terms = min(length(x.shape, task.axis), taps)
    if task.method in ("auto", "fft"):
        terms = min(terms, MOST_TERMS)
    if kind is HOST and len(shape) > 2:
        x, h = (a if a.ndim == 1 else in_whole_groups(a, shape, task.axis) for a in (x, h))

    def allocate(count: int) -> object:
        return kind.export(kind.uninitialised(x, count))

    lags = (task.first, -1 - task.axis, task.is_convolution, task.method)
    parameters = (lags, task.beyond, [kind.export(part) for part in spectrum], allocate)
    return kind.run(_native.filter, (x, h), shape, parameters, terms, device, out)


def evaluate(
    kind: Kind,
    x: Any,
    h: Any,
    task: Task,
    device: object,
    out: Any = None,
    spectrum: Sequence[Any] = (),
) -> Any:
    """`run`, or PyTorch's op where it must see the call. It writes `out` only where it can."""
    if kind.needs_dispatcher(x, h, True):
        from inbounds.torch._ops import filter

        return filter(x, h, task.first, task.outputs, task.axis, task.is_convolution, task.method)
    if out is not None and (
        kind.needs_dispatcher(x, out, True)
        or kind.dtype_of("out", out) != kind.dtype_of("x", x)
        or kind.may_overlap(out, x)
        or kind.may_overlap(out, h)
    ):
        out = None
    return run(kind, x, h, task, device, out, spectrum)


def delivered(kind: Kind, result: Any, out: Any) -> Any:
    if out is None or result is out:
        return result
    kind.assign(out, result)
    return out
