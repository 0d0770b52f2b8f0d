"""`upfirdn` and `resample_poly`, as in `scipy.signal`."""

from functools import lru_cache
from math import gcd
from typing import Any, SupportsIndex

import numpy as np

from inbounds._arguments import check_choice, renamed
from inbounds._arrays import kind_of
from inbounds._arrays.base import Kind
from inbounds._arrays.dtypes import INTEGERS, PROMOTED, check_name
from inbounds._arrays.lists import as_numpy_reads
from inbounds._call import call
from inbounds._ops.convolve.ndimage_rules import checked_axis, checked_cval
from inbounds._ops.convolve.resampling.declarations import UPFIRDN
from inbounds._ops.convolve.resampling.extension import MODES, extended
from inbounds._ops.convolve.taps import adopted, result_dtype

BACKGROUNDS = ("mean", "median", "minimum", "maximum")
MAX_FACTOR = 1 << 30


def checked_factors(up: Any, down: Any) -> tuple[int, int]:
    if not (1 <= int(up) <= MAX_FACTOR and 1 <= int(down) <= MAX_FACTOR):
        raise ValueError(f"up and down must be >= 1 and at most 2^30, but are {up} and {down}")
    return int(up), int(down)


def checked_inputs(x: object, h: object, name: str, device: object) -> tuple[Kind, Any, Any]:
    """The signal and the filter in the dtype of the result."""
    kind, signal, taps = adopted(("x", name), x, h, device)
    if taps.ndim != 1 or taps.shape[0] == 0:
        raise ValueError(
            f"{name} must be 1-D with non-zero length, not of shape {tuple(taps.shape)}"
        )
    kind.check_all(("x", name), (signal, taps))
    dtype = PROMOTED[result_dtype(kind, (signal, taps), (x, h)), "float32"]
    return kind, kind.cast(signal, dtype), kind.cast(taps, dtype)


def resampled(
    kind: Kind,
    arrays: tuple[Any, Any],
    how: dict[str, int],
    beyond: tuple[str, Any],
    device: object,
) -> Any:
    (x, h), (mode, cval) = arrays, (beyond[0], checked_cval(beyond[1]))
    if isinstance(cval, complex):
        raise TypeError(f"`cval` is {cval}, but must be real")
    if (mode != "constant" or cval != 0) and x.shape[how["axis"]] > 0:
        reach = h.shape[0] // how["up"] + 1
        x = extended(kind, x, how["axis"], reach, mode, cval)
        how = {**how, "first": how["first"] + reach * how["up"]}
    return call(UPFIRDN, kind, (x, h), how, device)


def upfirdn(
    h: object,
    x: object,
    up: int = 1,
    down: int = 1,
    axis: SupportsIndex = -1,
    mode: str = "constant",
    cval: float = 0,
    *,
    device: object = None,
) -> Any:
    """Puts `up - 1` zeros between the samples of `x`, convolves with `h`, and keeps every `down`-th output.

    It is `scipy.signal.upfirdn`. `mode` says what lies beyond the ends: "constant" (`cval`), "symmetric",
    "reflect", "edge", "wrap", "antisymmetric", "antireflect", "smooth" or "line". `device` is as for
    `inbounds.convolve`.
    """
    (kind, signal, taps), (up, down) = checked_inputs(x, h, "h", device), checked_factors(up, down)
    along = checked_axis(axis, signal.ndim, "x")
    check_choice("mode", mode.lower() if isinstance(mode, str) else mode, MODES)
    count = max(((signal.shape[along] - 1) * up + taps.shape[0] - 1) // down + 1, 0)
    how = {"up": up, "down": down, "axis": along, "first": 0, "count": count}
    return resampled(kind, (signal, taps), how, (mode.lower(), cval), device)


def low_pass(rate: int, window: Any) -> Any:
    """A windowed sinc of 20 zero crossings that keeps 1 / `rate` of the band, with a gain of one."""
    taps = 20 * rate + 1
    if isinstance(window, tuple) and len(window) == 2 and window[0] == "kaiser":
        shape = np.kaiser(taps, window[1])
    else:
        # Only the other windows need SciPy.
        from scipy.signal import get_window

        shape = get_window(window, taps, fftbins=False)
    weights = np.sinc(np.arange(-10 * rate, 10 * rate + 1).astype(np.float64) / rate) * shape
    return weights / weights.sum()


remembered_low_pass = lru_cache(maxsize=4)(low_pass)


def background(kind: Kind, x: Any, axis: int, statistic: str) -> Any:
    if hasattr(x, "amin"):
        if statistic != "mean" and x.is_complex():
            raise TypeError(f"`x` is a complex tensor, which has no {statistic}")
        if statistic != "median":
            return getattr(x, {"mean": "mean", "minimum": "amin", "maximum": "amax"}[statistic])(
                axis, True
            )
        # PyTorch's median is the lower of the middle two.
        return (x.median(axis, True).values - (-x).median(axis, True).values) / 2
    function: Any = {"mean": np.mean, "median": np.median, "minimum": np.min, "maximum": np.max}
    with kind.device_of(x):
        return function[statistic](x, axis=axis, keepdims=True)


def resample_poly(
    x: object,
    up: int,
    down: int,
    axis: SupportsIndex = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: float | None = None,
    *,
    device: object = None,
) -> Any:
    """Changes the rate along `axis` by `up / down`, as `scipy.signal.resample_poly` does.

    `window` is the low-pass filter itself as a list or an array, or else names the window to design one
    with. A window other than `("kaiser", beta)` needs SciPy. `padtype` is a mode of `upfirdn`, or the
    "mean", "median", "minimum" or "maximum" of each row.
    """
    for name, factor in (("up", up), ("down", down)):
        if factor != int(factor):
            raise ValueError(f"{name} must be an integer, but is {factor}")
    up, down = checked_factors(up, down)
    up, down = up // gcd(up, down), down // gcd(up, down)
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval has no effect when padtype is {padtype!r}")
    kind = kind_of(x)
    (signal,) = kind.adopt(("x",), (x,), device, as_numpy_reads)
    kind.check("x", signal)
    if up == down:
        return kind.copy(signal)
    check_choice("padtype", padtype, (*MODES, *BACKGROUNDS))
    along, own = checked_axis(axis, signal.ndim, "x"), check_name("x", kind.name_of(signal.dtype))
    if not (isinstance(window, list) or getattr(window, "ndim", 0) > 0):
        is_default = isinstance(window, tuple) and window[0] == "kaiser" and not kind.is_recording()
        is_default = is_default and all(isinstance(beta, (int, float)) for beta in window[1:])
        window = (remembered_low_pass if is_default else low_pass)(max(up, down), window)
        window = window.astype("float64" if own in INTEGERS else own.replace("bfloat16", "float32"))
    if isinstance(window, list):
        window = np.asarray(window) if kind.is_recording() else as_numpy_reads("window", window)
    with kind_of(window).device_of(window):
        window = window * up
    kind, signal, taps = checked_inputs(signal, window, "window", device)
    count = -(-signal.shape[along] * up // down)
    how = {"up": up, "down": down, "axis": along, "first": (taps.shape[0] - 1) // 2, "count": count}
    try:
        if padtype not in BACKGROUNDS or count == 0:
            return resampled(kind, (signal, taps), how, (padtype, cval or 0), device)
        level = background(kind, signal, along, padtype)
        with kind.device_of(signal):
            return resampled(kind, (signal - level, taps), how, ("constant", 0), device) + level
    except (TypeError, ValueError) as error:
        raise renamed(error, h="window") from None
