"""Python's own numbers and lists, as arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
        array = np.asarray(values)
        # NumPy 1.23 makes an array of the rows.
        if array.dtype == object and any(np.ndim(row) for row in array.flat):
            raise ValueError("the rows differ in length")
    except ValueError as error:
        raise ValueError(f"`{name}` is not a rectangular array") from error
    return array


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
