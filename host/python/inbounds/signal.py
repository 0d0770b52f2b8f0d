"""Functions of `scipy.signal`, with its answers, for NumPy, CuPy and PyTorch arrays."""

from inbounds._ops.convolve.nd.signal import (
    convolve,
    convolve2d,
    correlate,
    correlate2d,
    fftconvolve,
    oaconvolve,
)
from inbounds._ops.convolve.resampling.functions import resample_poly, upfirdn

__all__ = [
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "fftconvolve",
    "oaconvolve",
    "resample_poly",
    "upfirdn",
]
