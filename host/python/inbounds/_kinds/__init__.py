"""The kinds of array. A framework is imported here only once the caller has imported it."""

import sys

from inbounds._kinds.base import Kind as Kind
from inbounds._kinds.host import HOST


def kind_of(*values: object) -> Kind:
    """The kind of the first tensor or CuPy array among `values`, else that of host arrays."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    for value in values:
        if torch is not None and isinstance(value, torch.Tensor):
            from inbounds._kinds.tensors import TENSORS

            return TENSORS
        if cupy is not None and isinstance(value, cupy.ndarray):
            from inbounds._kinds.cupy_arrays import CUPY_ARRAYS

            return CUPY_ARRAYS
    return HOST
