"""The forms in which a filter is given, and the dtype of its result."""

from collections.abc import Sequence
from operator import index
from typing import Any, Literal, SupportsIndex

import numpy as np

from inbounds._arrays import kind_of
from inbounds._arrays.base import Kind, location
from inbounds._arrays.dtypes import COMPLEX, INTEGERS, PROMOTED, check_name
from inbounds._arrays.host import HOST, native
from inbounds._arrays.lists import UNTYPED, as_numpy_reads
from inbounds._ops.convolve.declarations import SPECTRUM

Mode = Literal["full", "same", "valid"]
Method = Literal["auto", "direct", "fft"]

MODES = ("full", "same", "valid")
METHODS = ("auto", "direct", "fft")


class PreparedFilter:
    """A copy of the filter `h`, with its spectrum. It stands for `h` in later calls.

    With several axes, `h` is a filter for each channel, and its taps lie along `axis`.

    Only a filter on a GPU has a spectrum. It is used where it is the fastest way, on signals of the same
    kind as `h` that need no wider dtype. A tensor `h` gets its gradient, and a call that computes one uses no
    spectrum.
    """

    def __init__(self, h: object, *, axis: SupportsIndex = -1) -> None:
        kind = kind_of(h)
        (taps,) = kind.adopt(("h",), (h,), None, as_numpy_reads)
        self._dtype = check_name("h", kind.name_of(taps.dtype))
        kind.check("h", taps)
        if taps.ndim == 0 or 0 in taps.shape:
            raise ValueError(f"`h` has shape {tuple(taps.shape)}, but needs at least one tap")
        if not -taps.ndim <= index(axis) < taps.ndim:
            raise ValueError(f"`axis` is {axis}, but `h` has {taps.ndim} dimensions")
        # The spectra follow the order of the filters in memory.
        turned = taps.swapaxes(axis, -1)
        rows = kind.copy(turned.reshape(-1)).reshape(-1, turned.shape[-1])
        arrays, parameters = (kind.constant(rows),), {"is_gpu": location(taps) != "cpu"}
        self._spectrum: Sequence[Any] = ()
        if kind.route(SPECTRUM, arrays) is None and kind.have_storage(arrays):
            words, mark = kind.run(SPECTRUM, arrays, parameters, "cpu")
            self._spectrum = (words, mark) if words.shape[1] else ()
        else:
            kind.describe(SPECTRUM, arrays, parameters, "cpu")
        self._taps = rows.reshape(turned.shape).swapaxes(axis, -1)

    def __repr__(self) -> str:
        return f"<PreparedFilter of {' x '.join(map(str, self._taps.shape))} {self._dtype} taps>"


def taps_of(h: object) -> Any:
    return h._taps if isinstance(h, PreparedFilter) else h


def spectrum_of(h: object, taps: Any, dtype: str) -> tuple[Any, ...]:
    """That of `h`, if it is prepared, and if its own `taps` are used as they are."""
    is_usable = isinstance(h, PreparedFilter) and h._taps is taps and h._dtype == dtype
    return tuple(h._spectrum) if isinstance(h, PreparedFilter) and is_usable else ()


def host_copy(name: str, taps: Any) -> Any:
    array = HOST.beside(None, name, taps, as_numpy_reads)
    HOST.check(name, array)
    return np.array(array, native(array.dtype), order="C")


def adopted(names: Sequence[str], x: Any, h: Any, device: object) -> tuple[Kind, Any, Any]:
    """The signal and the filter as arrays of one kind. NumPy taps follow the signal, as a list does."""
    kind, taps = kind_of(x, taps_of(h)), taps_of(h)
    if kind is not HOST and isinstance(taps, np.ndarray):
        taps = kind.beside(x, names[1], taps, host_copy)
    x, taps = kind.adopt(names, (x, taps), device, as_numpy_reads)
    for name, array in zip(names, (x, taps)):
        kind.check_layout(name, array)
    return kind, x, taps


def result_dtype(kind: Kind, arrays: Sequence[Any], originals: Sequence[object]) -> str:
    dtypes = [check_name(name, kind.name_of(a.dtype)) for name, a in zip("xh", arrays)]
    for own in (0, 1):
        other, is_weak = dtypes[1 - own], isinstance(originals[own], (*UNTYPED, np.ndarray))
        if kind.has_weak_lists and is_weak and other not in INTEGERS:
            dtypes[own] = "complex64" if dtypes[own] in COMPLEX else other
    return PROMOTED[dtypes[0], dtypes[1]]
