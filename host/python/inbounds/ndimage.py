"""Filters of `scipy.ndimage`, with its answers, for NumPy, CuPy and PyTorch arrays.

They sum directly unless `method` is "fft" or "auto". `device` is as for `inbounds.convolve`.
"""

from inbounds._ops.convolve.nd.ndimage import convolve, correlate
from inbounds._ops.convolve.nd.separable import (
    gaussian_filter,
    gaussian_filter1d,
    sobel,
    uniform_filter,
    uniform_filter1d,
)
from inbounds._ops.convolve.ndimage import convolve1d, correlate1d

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
]
