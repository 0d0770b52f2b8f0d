"""The operations as PyTorch custom ops, and layers that replace the correlation extensions."""

from inbounds._api import convolve, correlate, cost_volume, depth_mask
from inbounds.torch._modules import Correlation, SpatialCorrelationSampler

__all__ = [
    "Correlation",
    "SpatialCorrelationSampler",
    "convolve",
    "correlate",
    "cost_volume",
    "depth_mask",
]
