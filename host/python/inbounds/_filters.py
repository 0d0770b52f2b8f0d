"""`convolve` and `correlate`, as in `scipy.signal`."""

from collections.abc import Sequence
from operator import index
from typing import Any, Literal, SupportsIndex, TypeVar, overload

from inbounds import _filtering, _native
from inbounds._dtypes import COMPLEX, INTEGERS, PROMOTED, check_name
from inbounds._filtering import Task, length
from inbounds._kinds import Kind, kind_of
from inbounds._kinds.base import UNTYPED, as_numpy_reads
from inbounds._operations import check_shape

Mode = Literal["full", "same", "valid"]
Method = Literal["auto", "direct", "fft"]
Array = TypeVar("Array")

MODES = ("full", "same", "valid")
METHODS = ("auto", "direct", "fft")
MAX_LAG = 1 << 60


class PreparedFilter:
    """A copy of the 1-D filter `h`, with its spectrum. It stands for `h` in later calls.

    `h` is the same kind of array as the signals, on their device. The spectrum is used where it is
    the fastest way, on signals that need no wider dtype. No gradient flows back to `h`.
    """

    def __init__(self, h: object) -> None:
        kind = kind_of(h)
        (taps,) = kind.adopt(("h",), (h,), None, as_numpy_reads)
        if taps.ndim != 1 or taps.shape[0] == 0:
            shape = tuple(taps.shape)
            raise ValueError(f"`h` has shape {shape}, but must be 1-D with at least one tap")
        self._dtype = check_name("h", kind.dtype_name("h", taps))
        self._taps = kind.copy(kind.constant(taps))
        self._spectrum: Sequence[Any] = ()
        words = 0 if self._dtype in INTEGERS else _native.spectrum_words(kind.export(self._taps))
        if words:
            self._spectrum = [kind.uninitialised(taps, count, "int64") for count in (words, 1)]
            with kind.device_of(taps):
                self._spectrum[1][...] = 0
            kind.launch(_native.spectrum_into, (self._taps,), self._spectrum, (), 0, "cpu")

    def __repr__(self) -> str:
        return f"<PreparedFilter of {self._taps.shape[0]} {self._dtype} taps>"


def taps_of(h: object) -> Any:
    return h._taps if isinstance(h, PreparedFilter) else h


def check_mode(mode: object) -> None:
    if not isinstance(mode, str) or mode not in MODES:
        raise ValueError(f"`mode` is {mode!r}, but must be 'full', 'same' or 'valid'")


def check_method(method: object) -> None:
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"`method` is {method!r}, but must be 'auto', 'direct' or 'fft'")


def checked_axis(axis: SupportsIndex, x: Any, h: Any) -> int:
    """Counted from the end."""
    rank: int = max(x.ndim, h.ndim)
    axis = index(axis)
    for name, array in (("x", x), ("h", h)):
        if array.ndim == 0:
            raise ValueError(f"`{name}` has no axis to filter along")
    if not -rank <= axis < rank:
        raise ValueError(f"`axis` is {axis}, but the result has {rank} dimensions")
    axis = axis % rank - rank
    for name, array in (("x", x), ("h", h)):
        if 1 < array.ndim < -axis:
            raise ValueError(f"`{name}` has shape {tuple(array.shape)}, which lacks axis {axis}")
    if length(h.shape, axis) == 0:
        raise ValueError(f"`h` has shape {tuple(h.shape)}, but needs at least one tap")
    return axis


def lags_of(mode: str, is_convolution: bool, samples: int, taps: int) -> tuple[int, int]:
    """The first lag, and their number."""
    lowest = 0 if is_convolution else 1 - taps
    if samples == 0:
        return lowest, 0
    if mode == "full":
        return lowest, samples + taps - 1
    if mode == "same":
        return lowest + (taps - 1) // 2, samples
    return lowest + min(samples, taps) - 1, abs(samples - taps) + 1


def checked_lags(lags: range, mode: str) -> tuple[int, int]:
    if not isinstance(lags, range):
        raise TypeError(f"`lags` is a {type(lags).__name__}, but must be a range")
    if lags.step != 1 or max(abs(lags.start), abs(lags.stop)) > MAX_LAG:
        raise ValueError(f"`lags` is {lags}, but must have step 1 and lie within 2^60 of zero")
    if mode != "full":
        raise ValueError(f"`lags` and `mode={mode!r}` both choose the outputs: give only one")
    return lags.start, max(lags.stop - lags.start, 0)


def result_dtype(kind: Kind, arrays: Sequence[Any], originals: Sequence[object]) -> str:
    dtypes = [
        check_name(name, kind.dtype_name(name, a))
        for name, a in (("x", arrays[0]), ("h", arrays[1]))
    ]
    for own in (0, 1):
        other = dtypes[1 - own]
        if kind.has_weak_lists and isinstance(originals[own], UNTYPED) and other not in INTEGERS:
            dtypes[own] = "complex64" if dtypes[own] in COMPLEX else other
    return PROMOTED[dtypes[0], dtypes[1]]


def _usual(x: Any, h: Any, is_convolution: bool, mode: str, method: str) -> Any:
    """A framework's floats with one filter, whose small calls cannot afford every check. Else `None`."""
    kind = kind_of(x, h)
    if kind.is_direct(x, h):
        return kind.shortcut.filter(x, h, mode, is_convolution, method)
    if not kind.has_ops or not (isinstance(x, kind.array_type) and isinstance(h, kind.array_type)):
        return None
    shape, taps = x.shape, h.shape
    is_alike = x.dtype is h.dtype and x.dtype in kind.floats
    if not (is_alike and len(shape) > 0 and len(taps) == 1 and taps[0] > 0):
        return None
    if mode not in MODES or method not in METHODS:
        return None
    first, outputs = lags_of(mode, is_convolution, shape[-1], taps[0])
    from inbounds.torch._ops import filter

    return filter(x, h, first, outputs, -1, is_convolution, method)


def _filter(
    given_x: Any,
    given_h: Any,
    is_convolution: bool,
    mode: str,
    method: str,
    axis: SupportsIndex,
    lags: range | None,
    out: Any,
    device: object,
) -> Any:
    if axis == -1 and lags is None and out is None and device is None and type(mode) is str:
        result = _usual(given_x, given_h, is_convolution, mode, method)
        if result is not None:
            return result

    check_mode(mode)
    check_method(method)
    prepared = given_h if isinstance(given_h, PreparedFilter) else None
    given = (given_x, taps_of(given_h))
    kind = kind_of(*given)
    x, h = kind.adopt(("x", "h"), given, device, as_numpy_reads)
    dtype = result_dtype(kind, (x, h), given)
    if x.ndim == 0 and h.ndim == 0 and lags is None and out is None:
        return _filter(
            kind.cast(x, dtype)[None],
            kind.cast(h, dtype)[None],
            is_convolution,
            mode,
            method,
            axis,
            None,
            None,
            device,
        )[0]
    axis = checked_axis(axis, x, h)
    samples, taps = length(x.shape, axis), length(h.shape, axis)
    if lags is None:
        first, outputs = lags_of(mode, is_convolution, samples, taps)
    else:
        first, outputs = checked_lags(lags, mode)
    task = Task(first, outputs, axis, is_convolution, method)
    if out is not None:
        kind.check_out("out", out, "x", x)
        check_shape("out", out.shape, "the result", _filtering.result_shape(x, h, task))
        if kind.dtype_name("out", out) != dtype:
            raise TypeError(f"`out` is {out.dtype}, but the result is {dtype}")

    # The terms that are true are counted, in a type that cannot wrap back to zero.
    summed = dtype if dtype != "bool" else "int32" if taps < 1 << 32 else "int64"
    spectrum = prepared._spectrum if prepared is not None and prepared._dtype == dtype else ()
    x, h = kind.cast(x, summed), kind.cast(h, summed)
    result = _filtering.evaluate(kind, x, h, task, device, out, spectrum)
    return _filtering.delivered(kind, kind.cast(result, "bool") if dtype == "bool" else result, out)


@overload
def convolve(
    x: Sequence[Any],
    h: object,
    mode: Mode = ...,
    method: Method = ...,
    *,
    axis: SupportsIndex = ...,
    lags: range | None = ...,
    out: Any = ...,
    device: object = ...,
) -> Any: ...
@overload
def convolve(
    x: Array,
    h: object,
    mode: Mode = ...,
    method: Method = ...,
    *,
    axis: SupportsIndex = ...,
    lags: range | None = ...,
    out: Array | None = ...,
    device: object = ...,
) -> Array: ...
def convolve(
    x: object,
    h: object,
    mode: Mode = "full",
    method: Method = "auto",
    *,
    axis: SupportsIndex = -1,
    lags: range | None = None,
    out: Any = None,
    device: object = None,
) -> Any:
    """Convolves each row of `x`, along `axis`, with `h`. For 1-D input it is SciPy's `convolve`.

    With N samples and M taps, `mode` keeps all N + M - 1 outputs ("full"), the middle N ("same"),
    or the |N - M| + 1 that need no padding ("valid"). `lags` instead names the outputs, and no others
    are computed: the one at lag k is the sum of `h[j] * x[k - j]`.

    A 1-D array lies along `axis`. On the other axes `x` and `h` are broadcast, so there may be a
    filter for each row. Dtypes promote as in NumPy. Integer results are exact, and wrap.

    `method` forces "direct" or "fft". NaN and infinity reach the same outputs either way. For
    tensors the result is differentiable in `x` and `h`.

    `out` receives the result, and is returned. `device` ("cpu", "cuda" or "cuda:N") says where NumPy
    arrays and lists are processed. By default they go to the GPU if the work repays the transfer.
    """
    return _filter(x, h, True, mode, method, axis, lags, out, device)


@overload
def correlate(
    x: Sequence[Any],
    h: object,
    mode: Mode = ...,
    method: Method = ...,
    *,
    axis: SupportsIndex = ...,
    lags: range | None = ...,
    out: Any = ...,
    device: object = ...,
) -> Any: ...
@overload
def correlate(
    x: Array,
    h: object,
    mode: Mode = ...,
    method: Method = ...,
    *,
    axis: SupportsIndex = ...,
    lags: range | None = ...,
    out: Array | None = ...,
    device: object = ...,
) -> Array: ...
def correlate(
    x: object,
    h: object,
    mode: Mode = "full",
    method: Method = "auto",
    *,
    axis: SupportsIndex = -1,
    lags: range | None = None,
    out: Any = None,
    device: object = None,
) -> Any:
    """`convolve` with `h` reversed and conjugated. For 1-D input it is SciPy's `correlate`.

    The output at lag k is the sum of `conj(h[j]) * x[k + j]`, as `correlation_lags` counts them.
    """
    return _filter(x, h, False, mode, method, axis, lags, out, device)
