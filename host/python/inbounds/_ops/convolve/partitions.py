"""Small chunks through a long filter, on the CPU.

The filter and the signal are cut into blocks of one length, and each block is transformed once. The taps
after the first block meet only earlier blocks of the signal, so their part of a block of outputs is known
before it starts: it is a sum of products of spectra. The caller adds the first block's part.
"""

from math import isqrt
from typing import Any

import numpy as np

DTYPES = ("float32", "float64", "complex64", "complex128")


def suit(taps: int, outputs: int) -> bool:
    """Whether partitions are quicker than one transform of the whole filter."""
    return taps >= 4096 and 1 <= outputs <= taps // 2


class Partitions:
    """For NumPy arrays whose last axis is filtered, and whose others broadcast."""

    def __init__(self, h: Any) -> None:
        self.dtype, self.is_real = h.dtype, h.dtype.kind == "f"
        #: It balances the first block's own convolution against the products of spectra.
        self.length = 1 << (2 * isqrt(h.shape[-1]) - 1).bit_length()
        starts = range(self.length, h.shape[-1], self.length)
        gains = [self.spectrum(h[..., start : start + self.length], 0) for start in starts]
        #: Twice over, so that a slice lines up with the ring at any turn.
        self.gains = np.stack(gains[::-1] * 2, axis=-2)
        #: The spectrum of each recent block with the one before it, in a ring.
        self.recent: Any = None
        self.next_block = 0
        #: The number of the last block of outputs, and their values.
        self.last: tuple[int, Any] = (-1, None)

    def spectrum(self, values: Any, lead: int) -> Any:
        points = np.zeros((*values.shape[:-1], 2 * self.length), float if self.is_real else complex)
        points[..., lead : lead + values.shape[-1]] = values
        return np.fft.rfft(points) if self.is_real else np.fft.fft(points)

    def outputs(self, block: int, x: Any, forgotten: int) -> Any:
        if self.last[0] == block:
            return self.last[1]
        count, bins = self.gains.shape[-2] // 2, self.gains.shape[-1]
        if self.recent is None:
            self.recent = np.zeros((*x.shape[:-1], count, bins), complex)
        for earlier in range(max(self.next_block, block - count), block):
            # What was forgotten is in no output that is still to come.
            end = max((earlier + 1) * self.length - forgotten, 0)
            start = max(end - 2 * self.length, 0)
            spectrum = self.spectrum(x[..., start:end], 2 * self.length - (end - start))
            self.recent[..., earlier % count, :] = spectrum
        self.next_block, turn = block, -block % count
        sums = np.einsum("...pk,...pk->...k", self.recent, self.gains[..., turn : turn + count, :])
        self.last = (
            block,
            (np.fft.irfft if self.is_real else np.fft.ifft)(sums)[..., self.length :],
        )
        return self.last[1]

    def tail(self, x: Any, forgotten: int, lags: range) -> Any:
        """The later taps' part of the outputs at `lags`, given the samples that follow `forgotten` ones.

        It is `None` if some is not finite, as a transform spreads that too far.
        """
        first, end = lags.start // self.length, -(-lags.stop // self.length)
        with np.errstate(all="ignore"):
            blocks = np.concatenate([self.outputs(i, x, forgotten) for i in range(first, end)], -1)
            tail = blocks[..., lags.start % self.length :][..., : len(lags)].astype(self.dtype)
        return tail if np.isfinite(tail).all() else None
