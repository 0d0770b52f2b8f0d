"""A convolution whose signal arrives in chunks."""

from operator import index
from typing import Any, SupportsIndex

import numpy as np

from inbounds._arguments import check_choice, renamed
from inbounds._arrays import kind_of
from inbounds._arrays.base import Kind, location
from inbounds._arrays.host import HOST, is_gpu
from inbounds._arrays.lists import UNTYPED, as_numpy_reads
from inbounds._declaration import Arrays
from inbounds._ops.convolve.declarations import FILTER_BY_MODE, lags_of, length
from inbounds._ops.convolve.partitions import DTYPES, Partitions, suit
from inbounds._ops.convolve.signal import convolve
from inbounds._ops.convolve.taps import (
    METHODS,
    MODES,
    Method,
    Mode,
    PreparedFilter,
    adopted,
    result_dtype,
    taps_of,
)


def tail(kind: Kind, x: Any, along: int, count: int) -> Any:
    """A copy of the last `count` samples."""
    return kind.copy(x[(slice(None),) * along + (slice(max(x.shape[along] - count, 0), None),)])


class StreamingFilter:
    """`convolve` for a signal that arrives in chunks of any size, along `axis`.

    What `push` and `finish` return is, end to end, the result of one call on the whole signal. It
    keeps a copy of `h`, and as many samples as that has taps. Gradients flow through both. `h` may have a
    filter for each channel, as for `convolve`.
    """

    #: The recent samples chunk by chunk, if they have gradients. One array would tie each chunk's
    #: graph to that of all before it.
    _pieces: tuple[Any, ...] = ()
    #: They only save time, and are made again when they are missing.
    _partitions: Partitions | None = None

    def __init__(
        self,
        h: object,
        mode: Mode = "full",
        method: Method = "auto",
        *,
        axis: SupportsIndex = -1,
        device: object = None,
    ) -> None:
        check_choice("mode", mode, MODES)
        check_choice("method", method, METHODS)
        if not isinstance(h, PreparedFilter):
            kind = kind_of(h)
            (taps,) = kind.adopt(("h",), (h,), None, as_numpy_reads)
            kind.check("h", taps)
            if taps.ndim == 0 or 0 in taps.shape:
                raise ValueError(f"`h` has shape {tuple(taps.shape)}, but needs at least one tap")
            h = kind.copy(taps)
        self._h, self._mode, self._method, self._axis, self._device = h, mode, method, axis, device
        self._restart()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_partitions"}

    def _restart(self) -> None:
        self._recent: Any = None
        self._pieces, self._partitions = (), None
        self._seen = self._returned = self._taps = self._along = 0

    def push(self, chunk: object) -> Any:
        """Returns the outputs that no later sample can change. An error leaves the state as it was."""
        try:
            return self._push(chunk)
        except BaseException as error:
            self._partitions = None
            if isinstance(error, (TypeError, ValueError)):
                raise renamed(error, x="chunk") from None
            raise

    def _push(self, chunk: Any) -> Any:
        recent = self._recent
        if recent is not None:
            names, given = ("chunk", "the last chunk"), (chunk, recent)
            x, recent = kind_of(*given).adopt(names, given, self._device, as_numpy_reads)
        kind, x, h = adopted(("chunk", "h"), chunk if recent is None else x, self._h, self._device)
        how = {
            "mode": "full",
            "axis": index(self._axis),
            "is_convolution": True,
            "method": "direct",
        }
        rank = len(kind.describe(FILTER_BY_MODE, (x, h), how, "cpu", "float32")[0][0][1])
        axis = index(self._axis) % rank - rank
        taps, seen = length(h.shape, axis), self._seen + length(x.shape, axis)
        # An empty list has no dtype that could widen the result.
        is_blank = isinstance(chunk, UNTYPED) and seen == self._seen
        new = x = kind.cast(
            x, result_dtype(kind, (h if is_blank else x, h), (chunk, taps_of(self._h)))
        )
        along = 0 if x.ndim == 1 else x.ndim + axis
        if recent is not None:
            rows = [(*a.shape[:along], *a.shape[along + 1 :]) for a in (x, recent)]
            if x.ndim != recent.ndim or rows[0] != rows[1]:
                raise ValueError(f"`chunk` has rows of shape {rows[0]}, but the last had {rows[1]}")
            x = kind.join((recent, x), along)
        first = lags_of(self._mode, True, taps, taps)[0]
        forgotten, lags = seen - x.shape[along], range(first + self._returned, seen)
        output = self._by_partitions(kind, (x, h), axis, forgotten, lags)
        if output is None:
            output = self._outputs(x, forgotten, first, max(seen - first, 0))
        if kind.is_differentiated(x):
            earlier = self._pieces or (() if recent is None else (recent,))
            pieces = [*earlier, tail(kind, new, along, taps - 1)]
            spare = sum(piece.shape[along] for piece in pieces) - (taps - 1)
            while len(pieces) > 1 and pieces[0].shape[along] <= spare:
                spare -= pieces.pop(0).shape[along]
            self._recent, self._pieces = kind.join(pieces, along), tuple(pieces)
        else:
            self._recent, self._pieces = tail(kind, x, along, taps - 1), ()
        self._seen, self._taps, self._along = seen, taps, along
        return output

    def _by_partitions(
        self, kind: Kind, arrays: Arrays, axis: int, forgotten: int, lags: range
    ) -> Any:
        """The outputs at `lags`, or `None` where they are better had in one call."""
        (x, h), dtype = arrays, kind.name_of(arrays[0].dtype)
        is_on_cpu = location(x) == "cpu" and not is_gpu(str(self._device))
        if not (is_on_cpu and self._method != "direct" and dtype in DTYPES):
            return None
        if not suit(length(h.shape, axis), len(lags)) or kind.route(None, arrays) is not None:
            return None

        def as_rows(array: Any) -> Any:
            own = np.asarray(array if kind is HOST else array.detach().resolve_conj().resolve_neg())
            return own if own.ndim == 1 else np.moveaxis(own, axis, -1)

        if self._partitions is None or self._partitions.dtype != dtype:
            self._partitions = Partitions(as_rows(kind.cast(h, dtype)))
        tail = self._partitions.tail(as_rows(x), forgotten, lags)
        if tail is None:
            return None
        along = 0 if h.ndim == 1 else h.ndim + axis
        head = kind.cast(h[(slice(None),) * along + (slice(self._partitions.length),)], dtype)
        own = range(lags.start - forgotten, lags.stop - forgotten)
        output = convolve(x, head, method="fft", axis=axis, lags=own, device=self._device)
        output += kind.beside(x, "h", np.moveaxis(tail, -1, axis), as_numpy_reads)
        self._returned += len(lags)
        return output

    def finish(self) -> Any:
        """Returns the remaining outputs. The next `push` starts a new signal."""
        if self._recent is None:
            raise ValueError("no chunk was pushed, so the result has no shape")
        forgotten = self._seen - self._recent.shape[self._along]
        output = self._outputs(
            self._recent, forgotten, *lags_of(self._mode, True, self._seen, self._taps)
        )
        self._restart()
        return output

    def _outputs(self, x: Any, forgotten: int, first: int, count: int) -> Any:
        """Those of the `count` outputs from lag `first` that were not returned yet."""
        lags = range(first + self._returned - forgotten, first + count - forgotten)
        output = convolve(
            x, self._h, "full", self._method, axis=self._axis, lags=lags, device=self._device
        )
        self._returned = count
        return output
