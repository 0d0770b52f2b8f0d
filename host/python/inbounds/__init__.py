"""GPU kernels in safe Rust for NumPy, CuPy and PyTorch arrays.

A result is the same kind of array as the input, on the same device. `inbounds.torch` has the layers.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from inbounds._api import (
    cost_volume,
    cost_volume_backward,
    depth_mask,
    devices,
    synchronize,
)
from inbounds._filters import PreparedFilter, convolve, correlate
from inbounds._meshes import Raster, RasterWithBarycentrics, rasterize, zbuffertri
from inbounds._native import VERSION as _VERSION
from inbounds._native import DeviceError, KernelError
from inbounds._ndimage import convolve1d, correlate1d
from inbounds._streaming import StreamingFilter

__version__ = _VERSION
__all__ = [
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
    "rasterize",
    "synchronize",
    "zbuffertri",
]

if TYPE_CHECKING:
    from inbounds import torch as torch
else:

    def __getattr__(name: str) -> object:
        if name == "torch":
            return import_module("inbounds.torch")
        raise AttributeError(f"module 'inbounds' has no attribute {name!r}")
