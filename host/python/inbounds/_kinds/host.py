"""NumPy arrays, lists, and whatever else NumPy can read."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inbounds import _native
from inbounds._kinds.base import UNTYPED, Kind, Reader, from_untyped

# Rounded from `overhead.py` beside an H200.
# The devices differ by rounding at most, so only time is at stake.
CPU_PRODUCTS_PER_SECOND_A_THREAD = 2e9
TRANSFER_BYTES_PER_SECOND = 15e9
GPU_CALL_SECONDS = 100e-6


def choose_device(products: int, transferred_bytes: int) -> str:
    if os.environ.get("INBOUNDS_DEVICE"):
        return _native.default_device(True)
    gpu_seconds = GPU_CALL_SECONDS + transferred_bytes / TRANSFER_BYTES_PER_SECOND
    thread_seconds = products / CPU_PRODUCTS_PER_SECOND_A_THREAD
    # The first test spares small calls the start of the CPU's threads.
    if thread_seconds > gpu_seconds and thread_seconds / _native.cpu_threads() > gpu_seconds:
        return _native.default_device(False)
    return "cpu"


def native(dtype: Any) -> Any:
    return dtype if dtype.isnative else dtype.newbyteorder()


def is_usable(array: Any, on_gpu: bool) -> bool:
    flags = array.flags
    # NumPy aligns a complex number only to its parts.
    offsets = (array.ctypes.data, *array.strides) if array.dtype.kind == "c" else ()
    is_aligned = flags.aligned and not any(offset % array.itemsize for offset in offsets)
    return bool(is_aligned and array.dtype.isnative and (flags.c_contiguous or not on_gpu))


def usable(array: Any, on_gpu: bool) -> Any:
    return array if is_usable(array, on_gpu) else np.array(array, native(array.dtype), order="C")


class Host(Kind):
    array_type = np.ndarray
    float32 = np.dtype("float32")
    floats = tuple(map(np.dtype, ("float16", "float32", "float64")))

    def adopt(
        self,
        names: Sequence[str],
        values: Sequence[Any],
        device: object,
        read: Reader = from_untyped,
    ) -> Sequence[Any]:
        return [self.beside(None, *named, read) for named in zip(names, values, strict=True)]

    def beside(self, leader: Any, name: str, values: object, read: Reader) -> Any:
        if isinstance(values, UNTYPED) and not isinstance(values, np.generic):
            return read(name, values)
        if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):
            raise TypeError(f"`{name}` is a masked array: fill it first")
        return np.asarray(values)

    def dtype_of(self, name: str, array: Any) -> Any:
        return native(array.dtype)

    def assign(self, out: Any, values: Any) -> None:
        np.asarray(out)[...] = values

    def join(self, arrays: Sequence[Any], axis: int) -> Any:
        return np.concatenate(arrays, axis)

    def may_overlap(self, out: Any, other: Any) -> bool:
        return np.may_share_memory(out, other)

    def export(self, array: Any) -> object:
        return usable(array, False)

    def uninitialised(self, like: Any, count: int, dtype: str = "uint8") -> Any:
        return np.empty(count, dtype)

    def check_out(self, name: str, out: Any, leader_name: str, leader: Any) -> None:
        super().check_out(name, out, leader_name, leader)
        if not out.flags.writeable:
            raise ValueError(f"`{name}` is read-only")

    def check_is_apart_or_same(self, out: Any, depth: Any) -> None:
        is_alike = out.squeeze().strides == depth.squeeze().strides
        is_depth = is_alike and out.ctypes.data == depth.ctypes.data
        if np.may_share_memory(out, depth) and not is_depth:
            raise ValueError("`out` overlaps `depth`")

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        return np.empty(shape, dtype or native(like.dtype))

    def launch(
        self,
        kernel: Callable[..., None],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        parameters: Sequence[object],
        terms: int,
        device: object,
    ) -> None:
        if device is None:
            transferred = sum(array.nbytes for array in (*inputs, *outputs))
            device = choose_device(sum(array.size for array in outputs) * terms, transferred)
        on_gpu = "cuda" in str(device).lower()
        arrays = [usable(array, on_gpu) for array in inputs]
        targets = [out if is_usable(out, on_gpu) else self.empty(out, out.shape) for out in outputs]
        kernel(str(device), *arrays, *targets, *parameters)
        for out, target in zip(outputs, targets, strict=True):
            if target is not out:
                self.assign(out, target)


HOST = Host()
