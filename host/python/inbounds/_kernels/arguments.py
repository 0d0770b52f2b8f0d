"""A launch's arguments as plain numbers, arrays and tuples. Rust checks them against the kernel."""

import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from inbounds._native import KernelParameter

#: An array of a launch: what an error calls it, the array, and whether the kernel writes it.
Found = tuple[str, Any, bool]

#: The names of PyTorch's types that stand for numbers while it traces.
SYMBOLS = ("SymInt", "SymFloat")


def wrong_type(name: str, value: object, wanted: str) -> TypeError:
    given = "None" if value is None else f"of type {type(value).__name__}"
    return TypeError(f"`{name}` is {given}, but must be {wanted}")


def as_block_count(blocks: Any) -> Any:
    # Triton's and Numba's grids are tuples.
    count = blocks[0] if isinstance(blocks, tuple) and len(blocks) == 1 else blocks
    if type(count).__name__ in ("int", "SymInt"):
        return count
    try:
        return operator.index(count)
    except TypeError:
        raise wrong_type("blocks", count, "one integer, the number of blocks") from None


def as_value(name: str, value: Any) -> Any:
    if type(value) in (float, int, bool, complex, bytes) or type(value).__name__ in SYMBOLS:
        return value
    if isinstance(value, (list, tuple, range)):
        return tuple(as_value(f"{name}[{i}]", item) for i, item in enumerate(value))
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Complex):
        return float(value) if isinstance(value, numbers.Real) else complex(value)
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tobytes() if value.dtype.names else as_value(name, value.tolist())
    try:
        return bytes(memoryview(value))
    except TypeError:
        wanted = (
            "a plain value, such as its `item()`" if hasattr(value, "item") else "a plain value"
        )
        raise wrong_type(name, value, wanted) from None


def as_generic(name: str, value: Any, is_type: bool) -> Any:
    if not is_type:
        return as_value(name, value)
    is_of_numpy = isinstance(value, (type, np.dtype))
    return np.dtype(value).name if is_of_numpy else str(value).removeprefix("torch.")


def items_of(name: str, value: Any) -> Iterable[tuple[str, Any]]:
    if not isinstance(value, (list, tuple)):
        is_other = isinstance(value, (str, bytes, Mapping, set)) or hasattr(value, "shape")
        if is_other or not isinstance(value, Iterable):
            raise wrong_type(name, value, "a list")
    return [(f"{name}[{i}]", item) for i, item in enumerate(value)]


def fields_of(name: str, record: Any, fields: Sequence[str]) -> Sequence[Any]:
    if type(record) is tuple:
        if len(record) != len(fields):
            raise TypeError(f"`{name}` has {len(record)} items, but must have {', '.join(fields)}")
        return record
    is_mapping = isinstance(record, Mapping)
    for field in fields:
        if not (field in record if is_mapping else hasattr(record, field)):
            raise TypeError(f"`{name}` has no field `{field}`")
    return [record[field] if is_mapping else getattr(record, field) for field in fields]


def as_argument(name: str, parameter: "KernelParameter", value: Any, found: list[Found]) -> Any:
    """Adds the arrays within `value` to `found`."""
    _, form, is_written, fields = parameter
    if form == "array":
        if not hasattr(value, "ndim"):
            raise wrong_type(name, value, "an array")
        found.append((name, value, is_written))
        return value
    if form == "value":
        return as_value(name, value)
    items = items_of(name, value)
    if form == "list":
        row: KernelParameter = (name, "array", is_written, fields)
        return tuple(as_argument(place, row, item, found) for place, item in items)
    names = [field[0] for field in fields]
    return tuple(
        tuple(
            as_argument(f"{place}.{field[0]}", field, part, found)
            for field, part in zip(fields, fields_of(place, record, names))
        )
        for place, record in items
    )
