"""The kinds of array. A framework is imported here only once the caller has imported it."""

import sys

from inbounds._arrays.base import KINDS_BY_TYPE, Kind
from inbounds._arrays.host import HOST


def kind_of(*values: object) -> Kind:
    """The kind of the first tensor or CuPy array among `values`, else that of host arrays."""
    torch = sys.modules.get("torch")
    # The imports below would cost a small call a microsecond. The compiler must not see them fill this.
    is_eager = torch is None or not torch.compiler.is_dynamo_compiling()
    if is_eager and (known := KINDS_BY_TYPE.get(type(values[0]))):
        return known
    cupy = sys.modules.get("cupy")
    for value in values:
        if torch is not None and isinstance(value, torch.Tensor):
            from inbounds._arrays import tensors

            return tensors.TENSORS
        if cupy is not None and isinstance(value, cupy.ndarray):
            from inbounds._arrays import cupy_arrays

            return cupy_arrays.CUPY_ARRAYS
    return HOST
