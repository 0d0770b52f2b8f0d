"""The operations as PyTorch custom ops, and layers that replace the correlation extensions."""

from inbounds._api import cost_volume, depth_mask
from inbounds._filters import convolve, correlate
from inbounds.torch import _ops as _ops
from inbounds.torch._modules import (
    Correlation,
    CorrelationFunction,
    MmcvCorrelation,
    SpatialCorrelationSampler,
    spatial_correlation_sample,
)

__all__ = [
    "Correlation",
    "CorrelationFunction",
    "MmcvCorrelation",
    "SpatialCorrelationSampler",
    "convolve",
    "correlate",
    "cost_volume",
    "depth_mask",
    "spatial_correlation_sample",
]
