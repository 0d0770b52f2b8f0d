"""NumPy arrays, lists, and whatever else NumPy can read."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inbounds import _native
from inbounds._kinds.base import UNTYPED, Kind, from_untyped

# Rounded from `overhead.py` beside an H200. Both devices give the same values, so only time is at stake.
CPU_PRODUCTS_PER_SECOND_A_THREAD = 2e9
TRANSFER_BYTES_PER_SECOND = 6e9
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


def is_usable(array: Any, on_gpu: bool) -> bool:
    flags = array.flags
    return bool(flags.aligned and array.dtype.isnative and (flags.c_contiguous or not on_gpu))


class Host(Kind):
    array_type = np.ndarray

    def adopt(self, names: Sequence[str], values: Sequence[Any], device: object) -> Sequence[Any]:
        return [self.beside(None, *named) for named in zip(names, values, strict=True)]

    def beside(self, leader: Any, name: str, values: object) -> Any:
        if isinstance(values, UNTYPED) and not isinstance(values, np.generic):
            return from_untyped(name, values)
        if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):
            raise TypeError(f"`{name}` is a masked array: fill it first")
        return np.asarray(values)

    def check_float32(self, name: str, array: Any) -> None:
        if array.dtype.char != "f":
            raise TypeError(f"`{name}` is {array.dtype}, but only float32 is supported")

    def check_out(self, out: Any, depth: Any) -> None:
        super().check_out(out, depth)
        if not out.flags.writeable:
            raise ValueError("`out` is read-only")
        # Checked here as well, because the kernel may be given a copy of either.
        is_alike = out.squeeze().strides == depth.squeeze().strides
        is_depth = is_alike and out.ctypes.data == depth.ctypes.data
        if np.may_share_memory(out, depth) and not is_depth:
            raise ValueError("`out` overlaps `depth`")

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
        result = np.empty(shape, np.float32) if out is None else np.asarray(out)
        if device is None:
            transferred = result.nbytes + sum(array.nbytes for array in inputs)
            device = choose_device(result.size * terms, transferred)
        on_gpu = "cuda" in str(device).lower()
        arrays = [
            array if is_usable(array, on_gpu) else np.array(array, np.float32, order="C")
            for array in inputs
        ]
        target = result if is_usable(result, on_gpu) else np.empty(shape, np.float32)
        kernel(str(device), *arrays, target, *parameters)
        if target is not result:
            result[...] = target
        return result if out is None else out


HOST = Host()
