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
    return not any(offset % array.itemsize for offset in (array.data.ptr, *array.strides))


def capsule(array: Any) -> object:
    if not is_aligned(array):
        # Copied byte by byte, because CuPy's own kernels would fault on these floats.
        shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
        as_bytes = cupy.ndarray(shape, cupy.uint8, array.data, strides)
        array = as_bytes.copy().view(array.dtype)[..., 0]
    return export(array)


class CupyArrays(Kind):
    array_type = cupy.ndarray
    float32 = cupy.dtype("float32")
    floats = tuple(map(cupy.dtype, ("float16", "float32", "float64")))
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

    def empty(self, like: Any, shape: Sequence[int]) -> Any:
        with like.device:
            return cupy.empty(shape, like.dtype)

    def launch(
        self,
        kernel: Callable[..., None],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        parameters: Sequence[object],
        terms: int,
        device: object,
    ) -> None:
        with inputs[0].device:
            stream = cupy.cuda.get_current_stream().ptr
            kernel(stream, *map(capsule, (*inputs, *outputs)), *parameters)


CUPY_ARRAYS = CupyArrays()
