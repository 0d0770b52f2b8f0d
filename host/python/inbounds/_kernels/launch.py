"""Runs a user's kernel on arrays that have memory."""

import math
import os
from collections.abc import Sequence
from typing import Any

from inbounds import _native
from inbounds._arrays import kind_of
from inbounds._arrays.base import Kind, check_device, location, mismatch
from inbounds._arrays.host import HOST, is_gpu
from inbounds._kernels.arguments import Found, as_argument

CHECKING_DEVICE = "cpu:check"
MOST_BLOCKS = 2**31 - 1


def are_own(kind: Kind, arrays: Sequence[Any]) -> bool:
    """Whether the native shortcut can take them."""
    for array in arrays:
        if not isinstance(array, kind.array_type):
            return False
    return kind.framework is not None


def place_of(kind: Kind, leader: Any, device: str | None = None) -> int | str:
    """For a framework's arrays, which stay where they are."""
    asked = device or os.environ.get("INBOUNDS_DEVICE", "").strip().lower()
    if asked == CHECKING_DEVICE and location(leader) == "cpu":
        return asked
    return kind.place(leader, None, 0, 0)


class Loaded:
    """A kernel, with its parameters where PyTorch's compiler can read them."""

    def __init__(self, native: _native.Kernel) -> None:
        self.native, self.parameters = native, native.parameters
        self.has_lists = any(form in ("list", "records") for _, form, _, _ in self.parameters)
        self.arrays = [i for i, each in enumerate(self.parameters) if each[1] == "array"]
        self.written = [i for i in self.arrays if self.parameters[i][2]]
        #: The number of arguments of a direct launch, where there can be one.
        self.count = len(self.parameters) if self.arrays and not self.has_lists else None

    def ran_directly(self, blocks: int, values: tuple[Any, ...]) -> bool:
        """Runs a launch that needs nothing converted. To make a `Launch` would add a quarter to it."""
        if len(values) != self.count:
            return False
        arrays = tuple([values[i] for i in self.arrays])
        kind = kind_of(arrays[0])
        if kind.route(None, arrays) or not are_own(kind, arrays) or not 0 <= blocks <= MOST_BLOCKS:
            return False
        written, on_cpu = [values[i] for i in self.written], lambda: place_of(kind, arrays[0])
        try:
            has_run = self.native.shortcut(kind.framework, blocks, values, (), on_cpu, None)
        except (_native.KernelError, KeyboardInterrupt):
            kind.mark_written(written)
            raise
        if has_run:
            kind.mark_written(written)
        return has_run


#: By the name that a traced program has for each.
LOADED: dict[str, Loaded] = {}


class Launch:
    """One call of a kernel. `values` has an argument for each parameter."""

    def __init__(
        self,
        kernel: Loaded,
        blocks: int,
        values: Sequence[Any],
        generics: Sequence[tuple[int, object]],
        device: str | None,
    ) -> None:
        self.kernel, self.blocks, self.generics, self.device = kernel, blocks, generics, device
        found: list[Found] = []
        named = zip(kernel.parameters, values)
        self.values = tuple([as_argument(each[0], each, value, found) for each, value in named])
        self.found, self.arrays = found, tuple([array for _, array, _ in found])
        self.written = [array for _, array, is_written in found if is_written]
        self.kind: Kind = HOST

    def check_arrays(self, kind: Kind) -> None:
        """For a framework's arrays: they are all its own, on one device, and within their storage."""
        leader_name, leader, _ = next(f for f in self.found if isinstance(f[1], kind.array_type))
        for name, array, _ in self.found:
            if not isinstance(array, kind.array_type) or array.device != leader.device:
                raise mismatch(name, array, leader_name, leader)
            kind.check(name, array)
        is_checked = self.device == CHECKING_DEVICE and location(leader) == "cpu"
        if self.device is not None and not is_checked:
            check_device(leader_name, leader, self.device)

    def run(self, kind: Kind) -> bool:
        """`False` if the arrays turn out to have no memory of their own."""
        if not 0 <= self.blocks <= MOST_BLOCKS:
            raise ValueError(f"`blocks` is {self.blocks}, but must lie between 0 and {MOST_BLOCKS}")
        self.kind = kind
        if kind is HOST:
            self.run_on_numpy()
            return True
        try:
            if not (self.device is None and self.took_shortcut()):
                self.check_arrays(kind)
                if not kind.have_memory(self.arrays):
                    return False
                self.check_written()
                self.run_at(self.place())
        except (_native.KernelError, KeyboardInterrupt):
            kind.mark_written(self.written)
            raise
        kind.mark_written(self.written)
        if self.kernel.has_lists:
            kind.keep_while_in_use(self.arrays)
        return True

    def took_shortcut(self) -> bool:
        return are_own(self.kind, self.arrays) and self.kernel.native.shortcut(
            self.kind.framework, self.blocks, self.values, self.generics, self.place, self.allocate
        )

    def place(self) -> int | str:
        return place_of(self.kind, self.arrays[0], self.device)

    def allocate(self, count: int) -> Any:
        return self.kind.export(self.kind.scratch(self.arrays[0], count), 0)

    def check_written(self) -> None:
        for (name, _, is_written), array in zip(self.found, self.arrays):
            if is_written:
                self.kind.check_out(name, array, name, array)
                if not self.kind.is_writable(array, "cpu"):
                    raise ValueError(
                        f"`{name}` cannot be written in place: its elements are unaligned, "
                        "byte-swapped, or lazily negated or conjugated"
                    )

    def run_at(self, place: int | str, blocks: int | None = None) -> list[Any]:
        """Returns the exports."""
        exports = [self.kind.export(array, place) for array in self.arrays]
        count, native = self.blocks if blocks is None else blocks, self.kernel.native
        native.launch(count, self.values, self.generics, exports, place, self.allocate)
        return exports

    def run_on_numpy(self) -> None:
        for name, array, is_written in self.found:
            if is_written and not isinstance(array, HOST.array_type):
                raise TypeError(
                    f"`{name}` is written, so it must be a NumPy or CuPy array, or a tensor"
                )
        names = [name for name, _, _ in self.found]
        self.arrays = tuple(HOST.adopt(names, self.arrays, self.device))
        HOST.check_all(names, self.arrays)
        self.check_written()
        # Nothing says how much work a kernel is, so it is taken to repay the transfer.
        place = HOST.place(None, self.device, math.inf, 0)
        if is_gpu(place):
            # A GPU gets row-major copies, which would hide an overlap.
            self.run_at("cpu", blocks=0)
        try:
            exports = self.run_at(place)
        except MemoryError:
            if not HOST.may_leave_gpu(place, self.device):
                raise
            exports = self.run_at("cpu")
        for (_, _, is_written), array, (used,) in zip(self.found, self.arrays, exports):
            if is_written and used is not array:
                HOST.assign(array, used)
