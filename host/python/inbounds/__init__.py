"""GPU kernels in safe Rust for NumPy, CuPy and PyTorch arrays.

A result is the same kind of array as the input, on the same device. `inbounds.torch` has the layers.
`inbounds.signal` and `inbounds.ndimage` stand for SciPy's modules. `load` compiles kernels of your own.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from inbounds import _pickles as _pickles
from inbounds import ndimage as ndimage
from inbounds import signal as signal
from inbounds._devices import devices, synchronize
from inbounds._kernels.loading import load
from inbounds._native import VERSION as _VERSION
from inbounds._native import BuildError, DeviceError, KernelError
from inbounds._ops import rendering as _rendering  # noqa: F401
from inbounds._ops.convolve.ndimage import convolve1d, correlate1d
from inbounds._ops.convolve.signal import convolve, correlate
from inbounds._ops.convolve.streaming import StreamingFilter
from inbounds._ops.convolve.taps import PreparedFilter
from inbounds._ops.cost_volume.functions import cost_volume, cost_volume_backward
from inbounds._ops.depth_mask import depth_mask
from inbounds._ops.lookup.functions import pyramid_lookup, row_lookup, volume_lookup
from inbounds._ops.rasterize import Raster, RasterWithBarycentrics, rasterize, zbuffertri

__version__ = _VERSION
__all__ = [
    "BuildError",
    "DeviceError",
    "KernelError",
    "PreparedFilter",
    "Raster",
    "RasterWithBarycentrics",
    "StreamingFilter",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "cost_volume",
    "cost_volume_backward",
    "depth_mask",
    "devices",
    "load",
    "pyramid_lookup",
    "rasterize",
    "row_lookup",
    "synchronize",
    "volume_lookup",
    "zbuffertri",
]

if TYPE_CHECKING:
    from inbounds import torch as torch
else:

    def __getattr__(name: str) -> object:
        if name == "torch":
            return import_module("inbounds.torch")
        raise AttributeError(f"module 'inbounds' has no attribute {name!r}")
