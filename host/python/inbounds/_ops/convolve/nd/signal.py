"""The convolutions of `scipy.signal`. Where its tests match an error's words, ours has them too."""

from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np

from inbounds._arguments import check_choice, renamed
from inbounds._arrays.base import Kind
from inbounds._arrays.dtypes import COMPLEX, INTEGERS, PROMOTED, check_name
from inbounds._call import call
from inbounds._declaration import Parameters
from inbounds._ops.convolve import signal as along_one_axis
from inbounds._ops.convolve.nd.declarations import FILTER_ND, FILTER_ND_WITH_BOUNDARY
from inbounds._ops.convolve.taps import METHODS, MODES, Method, Mode, adopted, result_dtype

BOUNDARIES = {
    **dict.fromkeys(("fill", "pad"), "constant"),
    **dict.fromkeys(("wrap", "circular"), "wrap"),
    **dict.fromkeys(("symm", "symmetric"), "reflect"),
}


def checked_inputs(
    in1: object, in2: object, device: object, of_images: str = ""
) -> tuple[Kind, Any, Any, str]:
    """The inputs as arrays of one kind, and the dtype that they promote to.

    `of_images` is the name of the caller, if that takes only two dimensions.
    """
    kind, x, h = adopted(("in1", "in2"), in1, in2, device)
    for name, array in (("in1", x), ("in2", h)):
        check_name(name, kind.name_of(array.dtype))
    if of_images and not x.ndim == h.ndim == 2:
        raise ValueError(
            f"{of_images} inputs must both be 2-D arrays, not {x.ndim}-D and {h.ndim}-D"
        )
    if x.ndim != h.ndim:
        raise ValueError(
            f"in1 and in2 should have the same dimensionality, but have {x.ndim} and {h.ndim} "
            "axes: give the filter a length of 1 on the axes that it does not filter"
        )
    return kind, x, h, result_dtype(kind, (x, h), (in1, in2))


def check_mode(mode: str, x: Any, h: Any, axes: Sequence[int]) -> None:
    if not isinstance(mode, str) or mode not in MODES:
        raise ValueError(
            f"`mode` is {mode!r}: acceptable mode flags are 'valid', 'same', or 'full'"
        )
    if mode == "valid" and not any(
        all(one.shape[axis] >= other.shape[axis] for axis in axes)
        for one, other in ((x, h), (h, x))
    ):
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension, "
            f"but the shapes are {tuple(x.shape)} and {tuple(h.shape)}"
        )


def summed_in(dtype: str) -> str:
    """Integers wrap, so a wider sum has the same low bits."""
    if dtype in INTEGERS:
        return "int64" if dtype.endswith("64") else "int32"
    return PROMOTED[dtype, "float32"]


def filtered(
    kind: Kind, arrays: tuple[Any, Any], dtype: str, how: Parameters, device: object
) -> Any:
    operation = FILTER_ND_WITH_BOUNDARY if "boundary" in how else FILTER_ND
    defaults = {"first": [0] * len(how["axes"]), "count": [], "has_gaps": False}
    try:
        sums = call(operation, kind, arrays, {**defaults, **how}, device, None, summed_in(dtype))
    except (TypeError, ValueError) as error:
        raise renamed(error, x="in1", h="in2") from None
    return kind.cast(sums, dtype)


def by_mode(
    kind: Kind, arrays: tuple[Any, Any], dtype: str, how: Parameters, device: object
) -> Any:
    """A filter that is long on one axis at most goes to the kernels for one dimension."""
    x, h = arrays
    if x.ndim == 0:
        return by_mode(kind, (x[None], h[None]), dtype, {**how, "axes": [0]}, device)[0]
    long = [axis for axis in how["axes"] if h.shape[axis] > 1] or how["axes"][:1]
    if len(long) != 1:
        return filtered(kind, arrays, dtype, how, device)
    function = along_one_axis.convolve if how["is_convolution"] else along_one_axis.correlate
    x, h = kind.cast(x, dtype), kind.cast(h, dtype)
    return function(x, h, how["mode"], how["method"], axis=long[0], device=device)


def along_every_axis(
    in1: object, in2: object, is_convolution: bool, mode: str, method: str, device: object
) -> Any:
    kind, x, h, dtype = checked_inputs(in1, in2, device)
    axes = list(range(x.ndim))
    check_mode(mode, x, h, axes)
    check_choice("method", method, METHODS)
    for name, array in (("in1", x), ("in2", h)):
        if 0 in array.shape:
            raise ValueError(f"`{name}` has shape {tuple(array.shape)}, but cannot be empty")
    how = {"mode": mode, "axes": axes, "is_convolution": is_convolution, "method": method}
    return by_mode(kind, (x, h), dtype, how, device)


def convolve(
    in1: object, in2: object, mode: Mode = "full", method: Method = "auto", *, device: object = None
) -> Any:
    """Convolves two arrays of one rank along every axis, as `scipy.signal.convolve` does.

    On each axis, `mode` keeps every output ("full"), as many as `in1` has ("same"), or those that need
    no padding ("valid"). `method` forces "direct" or "fft". NaN and infinity reach the same outputs
    either way, and integer results are exact. `device` is as for `inbounds.convolve`.
    """
    return along_every_axis(in1, in2, True, mode, method, device)


def correlate(
    in1: object, in2: object, mode: Mode = "full", method: Method = "auto", *, device: object = None
) -> Any:
    """`convolve` with `in2` reversed and conjugated, as `scipy.signal.correlate`."""
    return along_every_axis(in1, in2, False, mode, method, device)


def checked_axes(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    try:
        listed = [index(axis) for axis in (axes if hasattr(axes, "__iter__") else [axes])]
    except TypeError:
        raise ValueError(f"axes must be a scalar or iterable of integers, not {axes!r}") from None
    if not listed:
        raise ValueError("when provided, axes cannot be empty")
    if not all(-rank <= axis < rank for axis in listed):
        raise ValueError(f"axes exceeds dimensionality of input: {listed} in {rank} dimensions")
    if len({axis % rank for axis in listed}) < len(listed):
        raise ValueError(f"all axes must be unique, but they are {listed}")
    return sorted(axis % rank for axis in listed)


def fftconvolve(
    in1: object, in2: object, mode: Mode = "full", axes: Any = None, *, device: object = None
) -> Any:
    """`convolve` along `axes`, with a floating result, as `scipy.signal.fftconvolve`.

    The inputs are broadcast on the other axes. It sums directly where that is faster.
    """
    kind, x, h, dtype = checked_inputs(in1, in2, device)
    if x.ndim == 0:
        return convolve(x, h, device=device)
    if 0 in x.shape or 0 in h.shape:
        return kind.empty(x, "float64", (0,))
    axes = [axis for axis in checked_axes(axes, x.ndim) if 1 not in (x.shape[axis], h.shape[axis])]
    for axis, (samples, taps) in enumerate(zip(x.shape, h.shape)):
        if axis not in axes and samples != taps and 1 not in (samples, taps):
            shapes = f"{tuple(x.shape)} and {tuple(h.shape)}"
            raise ValueError(f"incompatible shapes for in1 and in2: {shapes}")
    check_mode(mode, x, h, axes)
    if mode == "same":
        middles = [slice((taps - 1) // 2, (taps + 1) // 2) for taps in h.shape]
        h = h[tuple(own if samples == 1 else slice(None) for own, samples in zip(middles, x.shape))]
    if axes:
        # SciPy transforms integers in float64. A tensor's own precision outweighs a list's.
        typed = [a for a, given in ((x, in1), (h, in2)) if a is given or not kind.has_weak_lists]
        has_integers = any(kind.name_of(array.dtype) in INTEGERS for array in typed)
        dtype = PROMOTED[dtype, "float64" if has_integers else "float32"]
    how = {"mode": mode, "axes": axes, "is_convolution": True, "method": "auto"}
    return by_mode(kind, (x, h), dtype, how, device)


def oaconvolve(
    in1: object, in2: object, mode: Mode = "full", axes: Any = None, *, device: object = None
) -> Any:
    """The same as `fftconvolve`, which already cuts long inputs into segments."""
    return fftconvolve(in1, in2, mode, axes, device=device)


def constant_of(fillvalue: Any, dtype: str) -> Parameters:
    """`fillvalue` as the result's dtype holds it."""
    if hasattr(fillvalue, "tolist"):
        fillvalue = fillvalue.tolist()
    while isinstance(fillvalue, (list, tuple)):
        if len(fillvalue) != 1:
            raise ValueError("`fillvalue` must be scalar or an array with one element")
        fillvalue = fillvalue[0]
    refusal = f"could not cast `fillvalue` directly to the output type: {fillvalue!r} to {dtype}"
    if not isinstance(fillvalue, (int, float, complex) if dtype in COMPLEX else (int, float)):
        raise ValueError(refusal)  # noqa: TRY004
    if dtype not in INTEGERS:
        if isinstance(fillvalue, complex):
            return {"cval": fillvalue.real, "cval_imag": fillvalue.imag}
        return {"cval": float(fillvalue), "cval_imag": 0.0}
    limits, whole = np.iinfo("uint8" if dtype == "bool" else dtype), fillvalue.real
    if not limits.min - 1 < whole < limits.max + 1:
        raise ValueError(refusal)
    half = 1 << (63 if summed_in(dtype) == "int64" else 31)
    return {"cval": 0.0, "cval_imag": 0.0, "whole_cval": (int(whole) + half) % (2 * half) - half}


def in_two_dimensions(
    inputs: tuple[object, object],
    is_convolution: bool,
    mode: str,
    boundary: str,
    fillvalue: object,
    device: object,
) -> Any:
    name = "convolve2d" if is_convolution else "correlate2d"
    kind, x, h, dtype = checked_inputs(*inputs, device, name)
    check_mode(mode, x, h, (0, 1))
    check_choice("boundary", boundary, BOUNDARIES)
    rule = BOUNDARIES[boundary]
    constant = constant_of(fillvalue if rule == "constant" else 0, dtype)
    how = {"axes": [0, 1], "is_convolution": is_convolution, "method": "direct"}
    if mode == "valid":
        sums = filtered(kind, (x, h), dtype, {**how, "mode": mode}, device)
        # SciPy swaps such inputs, and then conjugates the wrong one.
        is_swapped = x.shape[0] < h.shape[0] or x.shape[1] < h.shape[1]
        if is_swapped and dtype in COMPLEX and not is_convolution:
            with kind.device_of(sums):
                return kind.copy(sums.conj())
        return sums
    if mode == "same":
        first, count = [(taps - 1) // 2 for taps in h.shape], list(x.shape)
    else:
        first = [0 if is_convolution else taps - 1 for taps in h.shape]
        count = [max(samples + taps - 1, 0) for samples, taps in zip(x.shape, h.shape)]
    lags = {"mode": "lags", "first": first if is_convolution else [-lag for lag in first]}
    beyond = {} if 0 in (*x.shape, *h.shape) else {"boundary": rule, **constant}
    return filtered(kind, (x, h), dtype, {**how, **lags, "count": count, **beyond}, device)


def convolve2d(
    in1: object,
    in2: object,
    mode: Mode = "full",
    boundary: str = "fill",
    fillvalue: object = 0,
    *,
    device: object = None,
) -> Any:
    """Convolves two images directly, as `scipy.signal.convolve2d` does.

    Beyond the edges of `in1` lies `fillvalue` ("fill"), its other side ("wrap") or its mirror image
    ("symm").
    """
    return in_two_dimensions((in1, in2), True, mode, boundary, fillvalue, device)


def correlate2d(
    in1: object,
    in2: object,
    mode: Mode = "full",
    boundary: str = "fill",
    fillvalue: object = 0,
    *,
    device: object = None,
) -> Any:
    """`convolve2d` for cross-correlation, as `scipy.signal.correlate2d`.

    As there, an even filter in the mode "same" lies one sample further on than in `correlate`.
    """
    return in_two_dimensions((in1, in2), False, mode, boundary, fillvalue, device)
