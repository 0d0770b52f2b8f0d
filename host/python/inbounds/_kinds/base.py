"""What every kind of array provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbounds._native import Shortcut

#: Python's own numbers and sequences, which have no dtype.
UNTYPED = (list, tuple, range, int, float, complex)
#: Makes an array of a named argument that has no dtype.
Reader = Callable[[str, object], NDArray[Any]]


def check_untyped(name: str, values: Sequence[Any]) -> None:
    """Refuses arrays within a list, and integers, that would lose something as float32."""
    for value in values:
        if isinstance(value, (list, tuple, range)):
            check_untyped(name, value)
        elif isinstance(value, (int, np.integer)):
            magnitude = abs(int(value))
            if magnitude >> 24 and magnitude // (magnitude & -magnitude) >> 24:
                raise ValueError(f"`{name}` holds {value}, which float32 cannot represent")
        elif isinstance(value, (float, np.generic)) or not hasattr(value, "dtype"):
            continue
        elif type(value) is not np.ndarray or value.dtype != np.float32:
            what = f"{type(value).__name__} of {value.dtype}"
            raise TypeError(f"`{name}` is a list that holds a {what}: stack it into one array")


def as_numpy_reads(name: str, values: object) -> NDArray[Any]:
    """With the dtype that SciPy would give them."""
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"`{name}` is not a rectangular array") from error


def from_untyped(name: str, values: object) -> NDArray[np.float32]:
    """Floats are rounded to float32, as literals. A value that would change more is refused."""
    check_untyped(name, [values])
    exact = as_numpy_reads(name, values)
    if exact.dtype.kind not in "biuf":
        raise TypeError(f"`{name}` must hold real numbers, not {exact.dtype}")
    with np.errstate(all="ignore"):
        rounded = exact.astype(np.float32)
    changed = (np.isinf(rounded) != np.isinf(exact)) | ((rounded == 0) != (exact == 0))
    if changed.any():
        raise ValueError(f"`{name}` holds {exact[changed].flat[0]}, which float32 cannot represent")
    return rounded


def location(value: Any) -> str:
    """Such as "cpu" or "cuda:0"."""
    device = getattr(value, "device", "cpu")
    return f"cuda:{device.id}" if hasattr(device, "id") else str(device)


def check_device(name: str, array: Any, device: object) -> None:
    """A framework's array stays where it is, so `device` can only agree with it."""
    found = location(array)
    if str(device) not in (found, found.partition(":")[0]):
        raise ValueError(f"`device` is {device}, but `{name}` is on {found}, and is not moved")


def mismatch(name: str, value: object, leader_name: str, leader: object) -> Exception:
    """The error for an argument that is not of the same kind and device as the leading one."""
    if hasattr(value, "shape") and location(value) != location(leader):
        return ValueError(
            f"`{name}` is on {location(value)}, but `{leader_name}` is on {location(leader)}"
        )
    kinds = [f"{type(each).__module__}.{type(each).__name__}" for each in (value, leader)]
    return TypeError(f"`{name}` is a {kinds[0]}, but `{leader_name}` is a {kinds[1]}")


class Kind(ABC):
    """NumPy arrays, CuPy arrays or PyTorch tensors."""

    array_type: Any
    float32: Any
    #: The dtypes of the correlation layer.
    floats: Collection[Any]
    shortcut: Shortcut
    #: Whether a list takes the precision of a floating array beside it.
    has_weak_lists = False
    #: Whether the operations are PyTorch's custom ops.
    has_ops = False

    def is_direct(self, first: Any, second: Any) -> bool:
        """Whether these unchecked arguments may be offered to `shortcut`."""
        return False

    def constant(self, array: Any) -> Any:
        """The array, with no derivative."""
        return array

    def adopt(
        self,
        names: Sequence[str],
        values: Sequence[Any],
        device: object,
        read: Reader = from_untyped,
    ) -> Sequence[Any]:
        """`values` as arrays of this kind on one device. Lists go where the arrays are."""
        first = 0
        while not isinstance(values[first], self.array_type):
            first += 1
            if first == len(values):
                raise TypeError(f"`{names[0]}` and `out` are different kinds of array")
        leader, adopted = values[first], list(values)
        if device is not None:
            check_device(names[first], leader, device)
        for i, value in enumerate(values):
            if i == first or (isinstance(value, self.array_type) and value.device == leader.device):
                continue
            if not isinstance(value, UNTYPED):
                raise mismatch(names[i], value, names[first], leader)
            adopted[i] = self.beside(leader, names[i], value, read)
        return adopted

    @abstractmethod
    def beside(self, leader: Any, name: str, values: object, read: Reader) -> Any:
        """Untyped `values` as an array on the device of `leader`."""

    def dtype_of(self, name: str, array: Any) -> Any:
        """The dtype that a kernel would be given."""
        return array.dtype

    def dtype_name(self, name: str, array: Any) -> str:
        """NumPy's name for the dtype."""
        return str(array.dtype.name)

    def name_of(self, dtype: Any) -> str:
        """NumPy's name for anything that stands for a dtype."""
        return str(np.dtype(dtype).name)

    def device_of(self, array: Any) -> AbstractContextManager[object]:
        """Within this, the framework's own operations run where `array` is."""
        return nullcontext()

    def cast(self, array: Any, dtype: str) -> Any:
        """The array itself if it has that dtype."""
        return array.astype(dtype, copy=False)

    def as_uint8(self, flags: Any) -> Any:
        """The memory of a boolean array."""
        return flags.view("uint8")

    def copy(self, array: Any) -> Any:
        return array.copy()

    def assign(self, out: Any, values: Any) -> None:
        out[...] = values

    @abstractmethod
    def join(self, arrays: Sequence[Any], axis: int) -> Any:
        """A new array of them all, end to end."""

    @abstractmethod
    def may_overlap(self, out: Any, other: Any) -> bool: ...

    @abstractmethod
    def export(self, array: Any) -> object:
        """An input as the native functions take it."""

    @abstractmethod
    def uninitialised(self, like: Any, count: int, dtype: str = "uint8") -> Any:
        """A line on the device of `like`."""

    def check_float32(self, name: str, array: Any) -> None:
        if self.dtype_of(name, array) != self.float32:
            raise TypeError(f"`{name}` is {array.dtype}, but only float32 is supported")

    def check_floats(self, **arrays: Any) -> None:
        """The first array has one of `floats`, and the others have the same."""
        (leader_name, leader), *others = arrays.items()
        dtype = self.dtype_of(leader_name, leader)
        if dtype not in self.floats:
            supported = ", ".join(map(str, self.floats))
            raise TypeError(f"`{leader_name}` is {dtype}, but must be one of {supported}")
        for name, array in others:
            if self.dtype_of(name, array) != dtype:
                raise TypeError(f"`{name}` is {array.dtype}, but `{leader_name}` is {dtype}")

    def check_out(self, name: str, out: Any, leader_name: str, leader: Any) -> None:
        if not isinstance(out, self.array_type) or location(out) != location(leader):
            raise mismatch(name, out, leader_name, leader)

    def check_is_apart_or_same(self, out: Any, depth: Any) -> None:
        """The native call checks this, unless it is given a copy of either."""
        return

    def needs_dispatcher(self, first: Any, second: Any, takes_any_dtype: bool = False) -> bool:
        """Whether PyTorch must see the call, to differentiate, trace or autocast it."""
        return False

    def is_channels_last(self, image: Any) -> bool:
        """Whether the channels of a pixel are adjacent. A slice of such an image is one too."""
        return bool(image.strides[1] == image.itemsize)

    @abstractmethod
    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        """A row-major array on the device of `like`, and by default with its dtype."""

    def empty_image(self, like: Any, is_channels_last: bool) -> Any:
        """An array with the shape (N, C, H, W) of `like` as well."""
        if not is_channels_last:
            return self.empty(like, like.shape)
        batch, channels, height, width = like.shape
        return self.empty(like, (batch, height, width, channels)).transpose(0, 3, 1, 2)

    @abstractmethod
    def launch(
        self,
        kernel: Callable[..., None],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        parameters: Sequence[object],
        terms: int,
        device: object,
    ) -> None:
        """Calls a native function. Each element of `outputs` is a sum of `terms`."""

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
        """`launch` for one result of `shape`, which is `out` if that is given."""
        result = self.empty(inputs[0], shape) if out is None else out
        self.launch(kernel, inputs, (result,), parameters, terms, device)
        return result
