"""A convolution whose signal arrives in chunks."""

from copy import deepcopy
from typing import Any, SupportsIndex

from inbounds._filtering import length
from inbounds._filters import (
    Method,
    Mode,
    PreparedFilter,
    check_method,
    check_mode,
    checked_axis,
    convolve,
    lags_of,
    result_dtype,
    taps_of,
)
from inbounds._kinds import kind_of
from inbounds._kinds.base import UNTYPED, as_numpy_reads


class StreamingFilter:
    """`convolve` for a signal that arrives in chunks of any size, along `axis`.

    What `push` and `finish` return is, end to end, the result of one call on the whole signal. It
    keeps a copy of `h`, and as many samples as that has taps. No gradient flows back to those.
    """

    def __init__(
        self,
        h: object,
        mode: Mode = "full",
        method: Method = "auto",
        *,
        axis: SupportsIndex = -1,
        device: object = None,
    ) -> None:
        check_mode(mode)
        check_method(method)
        if not isinstance(h, PreparedFilter):
            kind = kind_of(h)
            (taps,) = kind.adopt(("h",), (h,), None, as_numpy_reads)
            if taps.ndim == 0 or 0 in taps.shape:
                raise ValueError(f"`h` has shape {tuple(taps.shape)}, but needs at least one tap")
            # A list stays one, to follow the chunks to their device.
            h = deepcopy(h) if isinstance(h, UNTYPED) else kind.copy(kind.constant(taps))
        self._h, self._mode, self._method, self._axis, self._device = h, mode, method, axis, device
        self._restart()

    def _restart(self) -> None:
        self._recent: Any = None
        self._seen = self._returned = self._taps = self._along = 0

    def push(self, chunk: object) -> Any:
        """Returns the outputs that no later sample can change. An error leaves the state as it was."""
        given = (chunk, taps_of(self._h), chunk if self._recent is None else self._recent)
        kind = kind_of(*given)
        x, h, recent = kind.adopt(
            ("chunk", "h", "the last chunk"), given, self._device, as_numpy_reads
        )
        axis = checked_axis(self._axis, x, h)
        taps, seen = length(h.shape, axis), self._seen + length(x.shape, axis)
        # An empty list has no dtype that could widen the result.
        is_blank = isinstance(chunk, UNTYPED) and seen == self._seen
        x = kind.cast(x, result_dtype(kind, (h if is_blank else x, h), (chunk, given[1])))
        along = 0 if x.ndim == 1 else x.ndim + axis
        if self._recent is not None:
            rows = [(*a.shape[:along], *a.shape[along + 1 :]) for a in (x, recent)]
            if x.ndim != recent.ndim or rows[0] != rows[1]:
                raise ValueError(f"`chunk` has rows of shape {rows[0]}, but the last had {rows[1]}")
            x = kind.join((recent, x), along)
        first = lags_of(self._mode, True, taps, taps)[0]
        output = self._outputs(x, seen - x.shape[along], first, max(seen - first, 0))
        kept = slice(max(x.shape[along] + 1 - taps, 0), None)
        self._recent = kind.copy(kind.constant(x)[(slice(None),) * along + (kept,)])
        self._seen, self._taps, self._along = seen, taps, along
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
