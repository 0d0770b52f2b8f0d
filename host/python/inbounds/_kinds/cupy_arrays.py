"""CuPy arrays."""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

import cupy

from inbounds._dtypes import check_name
from inbounds._kinds.base import Kind, Reader
from inbounds._native import Shortcut

# A stream of -1 tells CuPy not to wait: the kernel runs on its current stream.
export = methodcaller("__dlpack__", stream=-1)


def is_aligned(array: Any) -> bool:
    return not any(offset % array.itemsize for offset in (array.data.ptr, *array.strides))


def aligned(array: Any) -> Any:
    if not is_aligned(array):
        # Copied byte by byte, because CuPy's own kernels would fault on these floats.
        shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
        as_bytes = cupy.ndarray(shape, cupy.uint8, array.data, strides)
        array = as_bytes.copy().view(array.dtype)[..., 0]
    return array


def capsule(array: Any) -> object:
    return export(aligned(array))


def uninitialised(like: Any, count: int, dtype: str = "uint8") -> Any:
    with like.device:
        return cupy.empty(count, dtype)


class CupyArrays(Kind):
    array_type = cupy.ndarray
    float32 = cupy.dtype("float32")
    floats = tuple(map(cupy.dtype, ("float16", "float32", "float64")))
    shortcut = Shortcut(
        export,
        lambda like, shape: cupy.ndarray(shape, like.dtype),
        uninitialised,
        lambda gpu: cupy.cuda.get_current_stream(gpu).ptr,
    )

    def is_direct(self, first: Any, second: Any) -> bool:
        is_same = type(first) is type(second)
        return bool(is_same and first.flags.c_contiguous and second.flags.c_contiguous)

    def beside(self, leader: Any, name: str, values: object, read: Reader) -> Any:
        array = read(name, values)
        check_name(name, array.dtype.name)
        with leader.device:
            return cupy.asarray(array)

    def device_of(self, array: Any) -> Any:
        return array.device

    def cast(self, array: Any, dtype: str) -> Any:
        if array.dtype == dtype:
            return array
        with array.device:
            return aligned(array).astype(dtype)

    def copy(self, array: Any) -> Any:
        with array.device:
            return aligned(array).copy()

    def assign(self, out: Any, values: Any) -> None:
        with out.device:
            out[...] = values

    def join(self, arrays: Sequence[Any], axis: int) -> Any:
        with arrays[0].device:
            return cupy.concatenate([aligned(array) for array in arrays], axis)

    def may_overlap(self, out: Any, other: Any) -> bool:
        return bool(cupy.may_share_memory(out, other))

    def export(self, array: Any) -> object:
        with array.device:
            return capsule(array)

    def uninitialised(self, like: Any, count: int, dtype: str = "uint8") -> Any:
        return uninitialised(like, count, dtype)

    def check_out(self, name: str, out: Any, leader_name: str, leader: Any) -> None:
        super().check_out(name, out, leader_name, leader)
        if not is_aligned(out):
            raise ValueError(f"`{name}` is not aligned to its elements")

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        with like.device:
            return cupy.empty(shape, dtype or like.dtype)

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
