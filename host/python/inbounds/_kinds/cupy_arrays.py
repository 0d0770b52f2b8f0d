"""CuPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import cupy

from inbounds._kinds.base import Kind, from_untyped

# Tells the exporter not to wait: the kernel runs on its current stream.
NO_SYNCHRONIZATION = -1


def capsule(array: Any) -> object:
    if array.data.ptr % 4:
        # A contiguous copy is a plain transfer of bytes. CuPy's own kernels would fault.
        if not array.flags.c_contiguous:
            raise ValueError("a CuPy array is neither aligned nor contiguous")
        array = array.copy()
    return array.__dlpack__(stream=NO_SYNCHRONIZATION)


class CupyArrays(Kind):
    array_type = cupy.ndarray
    float32 = cupy.dtype("float32")

    def beside(self, leader: Any, name: str, values: object) -> Any:
        with leader.device:
            return cupy.asarray(from_untyped(name, values))

    def check_out(self, out: Any, depth: Any) -> None:
        super().check_out(out, depth)
        if out.data.ptr % 4:
            raise ValueError("`out` is not aligned to its elements")

    def run(
        self,
        kernel: Callable[..., None],
        inputs: Sequence[Any],
        shape: Sequence[int],
        parameters: Sequence[object],
        terms: int,
        device: object,
        out: Any = None,
    ) -> Any:
        with inputs[0].device:
            result = cupy.empty(shape, self.float32) if out is None else out
            stream = cupy.cuda.get_current_stream().ptr
            kernel(stream, *map(capsule, inputs), capsule(result), *parameters)
        return result


CUPY_ARRAYS = CupyArrays()
