"""The depth mask."""

from collections.abc import Sequence
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from inbounds._arguments import check_shape
from inbounds._arrays import kind_of
from inbounds._call import call
from inbounds._declaration import Operation

Array = TypeVar("Array")
Floats = NDArray[np.float32]

DEPTH_MASK = Operation(
    "depth_mask",
    "depth_mask(Tensor depth) -> Tensor",
    autocast_dtypes=("float32",),
    handles_overlap=True,
)


@overload
def depth_mask(depth: Sequence[Any], *, out: None = ..., device: object = ...) -> Floats: ...
@overload
def depth_mask(depth: Array, *, out: Array | None = ..., device: object = ...) -> Array: ...
def depth_mask(depth: object, *, out: Any = None, device: object = None) -> Any:
    """0 where `depth` is minus infinity, and 1 everywhere else, NaN included.

    `out` receives the result, and is returned. It may be `depth` itself, but must not otherwise
    overlap it. `device` is as for `convolve`.
    """
    kind = kind_of(depth, out)
    (values,) = kind.adopt(("depth",), (depth,), device)
    if out is not None:
        kind.check_out("out", out, "depth", values)
        if kind.name_of(out.dtype) != "float32":
            raise TypeError(f"`out` is {out.dtype}, but only float32 is supported")
        kind.check("depth", values)
        check_shape("out", out.shape, "`depth`", values.shape)
        kind.check_is_apart_or_same(out, "depth", values)
    return call(DEPTH_MASK, kind, (values,), {}, device, out)
