"""The last step of every filter function."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inbounds._arrays.base import Kind
from inbounds._arrays.host import HOST
from inbounds._call import call
from inbounds._declaration import Arrays, Operation, Parameters
from inbounds._ops.convolve.taps import spectrum_of


def in_whole_groups(array: Any, shape: Sequence[int], axis: int) -> Any:
    """The pieces that go to a GPU repeat all the axes on one side of `axis`, or none of them."""
    own = (1,) * (len(shape) - array.ndim) + array.shape
    before, after = (
        own[side] if set(own[side]) <= {1} else shape[side]
        for side in (slice(axis), slice(axis + 1, None))
    )
    whole = (*before, own[axis], *after)
    return array if array.ndim == 1 or array.shape == whole else np.broadcast_to(array, whole)


def filtered(
    operation: Operation,
    kind: Kind,
    arrays: Arrays,
    given_h: object,
    parameters: Parameters,
    device: object,
    out: Any,
    dtype: str,
) -> Any:
    """The sums in `dtype`, which is also that of `out`. `given_h` is the filter as the caller gave it."""
    hints = spectrum_of(given_h, arrays[1], dtype)
    if kind is HOST and arrays[1].ndim > 1 and max(array.ndim for array in arrays) > 2:
        shape = kind.describe(operation, arrays, parameters, device, dtype)[0][0][1]
        arrays = tuple(in_whole_groups(a, shape, parameters["axis"] % len(shape)) for a in arrays)
    return call(operation, kind, arrays, parameters, device, out, dtype, hints)
