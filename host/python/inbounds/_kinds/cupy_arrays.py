"""CuPy arrays."""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

import cupy

from inbounds._kinds.base import Kind, from_untyped
from inbounds._native import Shortcut

# A stream of -1 tells CuPy not to wait: the kernel runs on its current stream.
export = methodcaller("__dlpack__", stream=-1)


def is_aligned(array: Any) -> bool:
    return not (array.data.ptr % 4 or any(stride % 4 for stride in array.strides))


def capsule(array: Any) -> object:
    if not is_aligned(array):
        # Copied byte by byte, because CuPy's own kernels would fault on these floats.
        as_bytes = cupy.ndarray((*array.shape, 4), cupy.uint8, array.data, (*array.strides, 1))
        array = as_bytes.copy().view(cupy.float32)[..., 0]
    return export(array)


class CupyArrays(Kind):
    array_type = cupy.ndarray
    float32 = cupy.dtype("float32")
    shortcut = Shortcut(
        export,
        lambda like, shape: cupy.ndarray(shape, like.dtype),
        lambda gpu: cupy.cuda.get_current_stream(gpu).ptr,
    )

    def is_direct(self, first: Any, second: Any) -> bool:
        is_same = type(first) is type(second)
        return bool(is_same and first.flags.c_contiguous and second.flags.c_contiguous)

    def beside(self, leader: Any, name: str, values: object) -> Any:
        with leader.device:
            return cupy.asarray(from_untyped(name, values))

    def check_out(self, out: Any, depth: Any) -> None:
        super().check_out(out, depth)
        if not is_aligned(out):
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
