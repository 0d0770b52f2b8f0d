"""`convolve1d` and `correlate1d`, as in `scipy.ndimage`."""

import warnings
from operator import index
from typing import Any, SupportsIndex

import numpy as np

from inbounds import _filtering
from inbounds._dtypes import COMPLEX, INTEGERS, PROMOTED, check_name
from inbounds._filtering import Task
from inbounds._filters import Method, PreparedFilter, check_method, taps_of
from inbounds._kinds import Kind, kind_of
from inbounds._kinds.base import as_numpy_reads

RULES = {
    **{rule: rule for rule in ("constant", "nearest", "wrap", "reflect", "mirror")},
    "grid-constant": "constant",
    "grid-wrap": "wrap",
    "grid-mirror": "reflect",
}

AxisError: type[Exception] = getattr(np, "exceptions", np).AxisError


class ArgumentError(ValueError, RuntimeError):
    """Where SciPy raises a `RuntimeError`."""


def output_dtype(kind: Kind, output: Any, input: Any, has_complex: bool) -> tuple[str, Any]:
    """The result's dtype, and the array for it if `output` is one."""
    out = None
    if output is None:
        dtype = kind.dtype_name("input", input)
    elif hasattr(output, "shape") and not isinstance(output, (type, np.dtype)):
        out = output
        kind.check_out("output", out, "input", input)
        if tuple(out.shape) != tuple(input.shape):
            shapes = f"{tuple(out.shape)}, but `input` has shape {tuple(input.shape)}"
            raise ArgumentError(f"`output` has shape {shapes}")
        dtype = kind.dtype_name("output", out)
    else:
        dtype = kind.name_of(output)
    check_name("output", dtype)
    if has_complex and dtype not in COMPLEX:
        if out is not None:
            raise ArgumentError(f"`output` is {dtype}, but the result is complex")
        if output is not None:
            # In SciPy's words, which programs filter by.
            warnings.warn("promoting specified output dtype to complex", stacklevel=4)
        dtype = PROMOTED[dtype, "complex64"]
    return dtype, out


def checked_cval(cval: Any) -> complex:
    """As a `float`, unless it is complex."""
    number = cval.item() if hasattr(cval, "item") else cval
    if not isinstance(number, (int, float, complex)):
        raise TypeError(f"`cval` is {cval!r}, but must be a number")
    return number if isinstance(number, complex) else float(number)


def truncated(kind: Kind, sums: Any, dtype: str) -> Any:
    """Towards zero, keeping the low bits."""
    if dtype == "uint64":
        with kind.device_of(sums):
            sums = sums - (sums >= 2.0**63) * 2.0**64
    whole = kind.cast(sums, "int64")
    return kind.cast(kind.cast(whole, "uint8") if dtype == "bool" else whole, dtype)


def _filter(
    is_convolution: bool,
    input: object,
    weights: object,
    axis: SupportsIndex,
    output: Any,
    mode: str,
    cval: Any,
    origin: SupportsIndex,
    method: str,
    device: object,
) -> Any:
    kind, names = kind_of(input, taps_of(weights)), ("input", "weights")
    x, h = kind.adopt(names, (input, taps_of(weights)), device, as_numpy_reads)
    of_x = check_name("input", kind.dtype_name("input", x))
    of_h = check_name("weights", kind.dtype_name("weights", h))
    if h.ndim != 1 or h.shape[0] == 0:
        shape = tuple(h.shape)
        raise ArgumentError(f"`weights` has shape {shape}, but must be 1-D with at least one tap")
    axis, origin, taps = index(axis), index(origin), h.shape[0]
    if not -x.ndim <= axis < x.ndim:
        raise AxisError(f"`axis` is {axis}, but `input` has {x.ndim} dimensions")
    if not -(taps // 2) <= origin <= (taps - 1) // 2:
        limits = f"from {-(taps // 2)} to {(taps - 1) // 2}"
        raise ValueError(f"`origin` is {origin}, but with {taps} taps must be {limits}")
    if not isinstance(mode, str) or mode not in RULES:
        raise ArgumentError(f"`mode` is {mode!r}, but must be one of {', '.join(RULES)}")
    check_method(method)
    cval = checked_cval(cval)
    if of_x not in COMPLEX and isinstance(cval, complex):
        raise ValueError(f"`cval` is {cval}, but `input` is real")
    dtype, out = output_dtype(kind, output, x, of_x in COMPLEX or of_h in COMPLEX)

    is_truncated = dtype in INTEGERS
    summed = "float64" if is_truncated else PROMOTED[PROMOTED[of_x, dtype], "float32"]
    spectrum = weights._spectrum if isinstance(weights, PreparedFilter) and of_h == summed else ()
    x, h, centre = kind.cast(x, summed), kind.cast(h, summed), taps // 2 + origin
    first = centre if is_convolution else -centre
    task = Task(
        first,
        x.shape[axis],
        axis % x.ndim - x.ndim,
        is_convolution,
        "ordered" if is_truncated else method,
    )
    if is_truncated:
        x, h = kind.constant(x), kind.constant(h)
    if kind.needs_dispatcher(x, h, True):
        from inbounds.torch._extension import extended

        x, task = extended(x, taps, task, RULES[mode], cval)
    else:
        task = task._replace(beyond=(RULES[mode], np.array(cval, summed).tobytes()))
    sums = _filtering.evaluate(kind, x, h, task, device, out, spectrum)
    if sums is out:
        return out
    result = truncated(kind, sums, dtype) if is_truncated else kind.cast(sums, dtype)
    return _filtering.delivered(kind, result, out)


def convolve1d(
    input: object,
    weights: object,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
    *,
    method: Method = "auto",
    device: object = None,
) -> Any:
    """Convolves along `axis` as `scipy.ndimage.convolve1d` does, with an output for each sample.

    `mode` says what lies beyond the ends: "reflect", "constant" (`cval`), "nearest", "mirror" or
    "wrap". Tap `len(weights) // 2 + origin` lies on the output's own sample.

    `output` is an array or a dtype. By default the result has the dtype of `input`, and an integer
    one is truncated. `method` and `device` are as for `convolve`.
    """
    return _filter(True, input, weights, axis, output, mode, cval, origin, method, device)


def correlate1d(
    input: object,
    weights: object,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
    *,
    method: Method = "auto",
    device: object = None,
) -> Any:
    """`convolve1d` for cross-correlation, as `scipy.ndimage.correlate1d`."""
    return _filter(False, input, weights, axis, output, mode, cval, origin, method, device)
