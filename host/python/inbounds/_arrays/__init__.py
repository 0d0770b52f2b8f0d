"""The kinds of array. A framework is imported here only once the caller has imported it."""

import sys

from numpy import ndarray

from inbounds._arrays.base import KINDS_BY_TYPE, Kind
from inbounds._arrays.host import HOST


def kind_of(*values: object) -> Kind:
    """The kind of the first tensor or CuPy array among `values`, else that of host arrays."""
    # PyTorch's compiler traces this. It must see neither `sys.modules` nor `KINDS_BY_TYPE`, which
    # can change under it. The second saves the microsecond that an import of a kind takes.
    for value in values:
        # PyTorch 2.7 cannot trace the tests below on a NumPy array.
        if isinstance(value, ndarray):
            continue
        if hasattr(value, "__torch_function__"):
            import torch

            is_eager = not torch.compiler.is_dynamo_compiling()
            if is_eager and (known := KINDS_BY_TYPE.get(type(value))):
                return known
            if isinstance(value, torch.Tensor):
                from inbounds._arrays import tensors

                return tensors.TENSORS
        elif hasattr(type(value), "__cuda_array_interface__"):
            if known := KINDS_BY_TYPE.get(type(value)):
                return known
            if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
                from inbounds._arrays import cupy_arrays

                return cupy_arrays.CUPY_ARRAYS
    return HOST
