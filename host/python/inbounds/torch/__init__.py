"""The operations as PyTorch custom ops, the steps of rendering, and layers that replace extensions."""

from inbounds import _dispatch as _dispatch
from inbounds._kernels import torch_op as _torch_op  # noqa: F401
from inbounds._ops.convolve.signal import convolve, correlate
from inbounds._ops.cost_volume.functions import cost_volume
from inbounds._ops.depth_mask import depth_mask
from inbounds.torch._companions import (
    ChannelNorm,
    FunctionCorrelation,
    Resample2d,
    build_gwc_volume,
)
from inbounds.torch._lookups import (
    AlternateCorrBlock,
    CorrBlock,
    CorrBlock1D,
    GeoEncodingVolume,
    TorchvisionCorrBlock,
)
from inbounds.torch._modules import (
    Correlation,
    CorrelationFunction,
    MmcvCorrelation,
    SpatialCorrelationSampler,
    spatial_correlation_sample,
)
from inbounds.torch._rendering import barycentrics, interpolate, with_edge_gradients

__all__ = [
    "AlternateCorrBlock",
    "ChannelNorm",
    "CorrBlock",
    "CorrBlock1D",
    "Correlation",
    "CorrelationFunction",
    "FunctionCorrelation",
    "GeoEncodingVolume",
    "MmcvCorrelation",
    "Resample2d",
    "SpatialCorrelationSampler",
    "TorchvisionCorrBlock",
    "barycentrics",
    "build_gwc_volume",
    "convolve",
    "correlate",
    "cost_volume",
    "depth_mask",
    "interpolate",
    "spatial_correlation_sample",
    "with_edge_gradients",
]
