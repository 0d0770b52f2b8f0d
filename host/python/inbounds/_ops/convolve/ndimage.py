"""`convolve1d` and `correlate1d`, as in `scipy.ndimage`."""

import warnings
from operator import index
from typing import Any, SupportsIndex

import numpy as np

from inbounds._arguments import check_choice, renamed
from inbounds._arrays.base import Kind
from inbounds._arrays.dtypes import COMPLEX, INTEGERS, PROMOTED, check_name
from inbounds._call import delivered
from inbounds._ops.convolve.declarations import FILTER_WITH_BOUNDARY
from inbounds._ops.convolve.filtering import filtered
from inbounds._ops.convolve.taps import METHODS, Method, adopted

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
        dtype = kind.name_of(input.dtype)
    elif hasattr(output, "shape") and not isinstance(output, (type, np.dtype)):
        out = output
        kind.check_out("output", out, "input", input)
        if tuple(out.shape) != tuple(input.shape):
            shapes = f"{tuple(out.shape)}, but `input` has shape {tuple(input.shape)}"
            raise ArgumentError(f"`output` has shape {shapes}")
        dtype = kind.name_of(out.dtype)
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
    return complex(number) if isinstance(number, complex) else float(number)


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
    kind, x, h = adopted(("input", "weights"), input, weights, device)
    of_x = check_name("input", kind.name_of(x.dtype))
    of_h = check_name("weights", kind.name_of(h.dtype))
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
    check_choice("method", method, METHODS)
    cval = checked_cval(cval)
    if of_x not in COMPLEX and isinstance(cval, complex):
        raise ValueError(f"`cval` is {cval}, but `input` is real")
    dtype, out = output_dtype(kind, output, x, of_x in COMPLEX or of_h in COMPLEX)

    is_truncated = dtype in INTEGERS
    summed = "float64" if is_truncated else PROMOTED[PROMOTED[of_x, dtype], "float32"]
    centre = taps // 2 + origin
    parameters = {
        "first": centre if is_convolution else -centre,
        "count": x.shape[axis],
        "axis": axis % x.ndim - x.ndim,
        "is_convolution": is_convolution,
        "method": "ordered" if is_truncated else method,
        "boundary": RULES[mode],
        "cval": cval.real if isinstance(cval, complex) else cval,
        "cval_imag": cval.imag if isinstance(cval, complex) else 0.0,
    }
    arrays = (kind.constant(x), kind.constant(h)) if is_truncated else (x, h)
    own_out = out if dtype == summed else None
    try:
        sums = filtered(
            FILTER_WITH_BOUNDARY, kind, arrays, weights, parameters, device, own_out, summed
        )
    except (TypeError, ValueError) as error:
        raise renamed(error, x="input", h="weights", out="output") from None
    return delivered(
        kind, truncated(kind, sums, dtype) if is_truncated else kind.cast(sums, dtype), out
    )


def convolve1d(
    input: object,
    weights: object,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
    *,
    method: Method = "direct",
    device: object = None,
) -> Any:
    """Convolves along `axis` as `scipy.ndimage.convolve1d` does, with an output for each sample.

    `mode` says what lies beyond the ends: "reflect", "constant" (`cval`), "nearest", "mirror" or
    "wrap". Tap `len(weights) // 2 + origin` lies on the output's own sample.

    `output` is an array or a dtype. By default the result has the dtype of `input`, and an integer
    one is truncated. The sums are direct, as SciPy's are, unless `method` is "fft" or "auto". `device`
    is as for `convolve`.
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
    method: Method = "direct",
    device: object = None,
) -> Any:
    """`convolve1d` for cross-correlation, as `scipy.ndimage.correlate1d`."""
    return _filter(False, input, weights, axis, output, mode, cval, origin, method, device)
