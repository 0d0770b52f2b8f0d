"""CuPy arrays."""

import threading
from collections import deque
from collections.abc import Sequence
from operator import methodcaller
from typing import Any

import cupy

from inbounds import _native
from inbounds._arrays.base import KINDS_BY_TYPE, Kind, check_storage
from inbounds._arrays.dtypes import check_name
from inbounds._arrays.lists import Reader

# A stream of -1 tells CuPy not to wait: the kernel runs on its current stream.
to_dlpack = methodcaller("__dlpack__", stream=-1)

#: CuPy only guesses the size of memory that another library has lent it.
OWN_MEMORY = {
    cupy.cuda.memory.PooledMemory,
    cupy.cuda.Memory,
    cupy.cuda.ManagedMemory,
    cupy.cuda.MemoryAsync,
}


def is_aligned(array: Any) -> bool:
    return not any(offset % array.itemsize for offset in (array.data.ptr, *array.strides))


def as_bytes(array: Any) -> Any:
    return cupy.ndarray((*array.shape, array.itemsize), cupy.uint8, array.data, (*array.strides, 1))


def aligned(array: Any) -> Any:
    # Copied byte by byte, because CuPy's own kernels would fault on these floats.
    return array if is_aligned(array) else as_bytes(array).copy().view(array.dtype)[..., 0]


def export_if_plain(array: Any, is_aligned: bool = False) -> Any:
    """DLPack would round strides that are no multiple of an element."""
    if not (is_aligned or array.flags.c_contiguous):
        return None
    memory, capsule = array.data.mem, to_dlpack(array)
    return (capsule, memory.ptr, memory.size) if type(memory) in OWN_MEMORY else (capsule,)


#: A graph writes its scratch memory at each replay. CuPy has no pool for graphs, and would reuse it.
CAPTURED_BYTES: list[Any] = []


def empty(like: Any, dtype: str, shape: Sequence[int], is_channels_last: bool = False) -> Any:
    with like.device:
        if is_channels_last:
            return cupy.empty([shape[axis] for axis in (0, 2, 3, 1)], dtype).transpose(0, 3, 1, 2)
        return cupy.empty(shape, dtype)


def scratch(like: Any, count: int) -> Any:
    with like.device:
        array = cupy.empty(count, "uint8")
        if cupy.cuda.get_current_stream().is_capturing():
            CAPTURED_BYTES.append(array)
        return array


def current_stream(gpu: int) -> int:
    return cupy.cuda.get_current_stream(gpu).ptr  # type: ignore[no-any-return]


class CupyArrays(Kind):
    array_type = cupy.ndarray
    framework = _native.Framework(
        export_if_plain,
        to_dlpack,
        lambda like, *shape: cupy.ndarray(shape, like.dtype),
        empty,
        scratch,
        current_stream,
        _native.cpu_threads,
    )
    empty = staticmethod(empty)
    scratch = staticmethod(scratch)

    def __init__(self) -> None:
        #: Arrays after the event that ends their use, oldest first.
        self.kept: deque[tuple[Any, Sequence[Any]]] = deque()
        self.lock = threading.RLock()

    def are_alike(self, first: Any, second: Any) -> bool:
        return (
            type(first) is type(second) and first.dtype is second.dtype and first.dtype.kind == "f"
        )

    def check(self, name: str, array: Any) -> None:
        memory = array.data.mem
        if type(memory) in OWN_MEMORY:
            check_storage(name, array, array.data.ptr, (memory.ptr, memory.size))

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

    def place(self, leader: Any, device: object, products: float, size: float) -> int | str:
        return current_stream(leader.device.id)

    def export(self, array: Any, place: int | str) -> Any:
        return export_if_plain(aligned(array), is_aligned=True)

    def keep_while_in_use(self, arrays: Sequence[Any]) -> None:
        with arrays[0].device:
            stream = cupy.cuda.get_current_stream()
            # A graph's arrays are its owner's to keep.
            if not stream.is_capturing():
                self.release_finished()
                self.kept.append((stream.record(), arrays))

    def release_finished(self) -> None:
        with self.lock:
            while self.kept and self.kept[0][0].done:
                self.kept.popleft()

    def check_out(self, name: str, out: Any, leader_name: str, leader: Any) -> None:
        super().check_out(name, out, leader_name, leader)
        if not is_aligned(out):
            raise ValueError(f"`{name}` is not aligned to its elements")


CUPY_ARRAYS = KINDS_BY_TYPE[cupy.ndarray] = CupyArrays()
