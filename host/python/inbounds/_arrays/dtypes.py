"""The dtypes that operations take, by NumPy's names, and how they promote."""

from typing import Any

import numpy as np

INTEGERS = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
COMPLEX = ("complex64", "complex128")
NAMES = (*INTEGERS, "float16", "bfloat16", "float32", "float64", *COMPLEX)


def _promote(one: str, other: str) -> str:
    """NumPy lacks bfloat16. It promotes as float16 does, and with float16 to float32."""
    names = {one, other}
    if "bfloat16" not in names:
        return np.promote_types(one, other).name
    if "float16" in names:
        return "float32"
    promoted = _promote(*(name.replace("bfloat", "float") for name in (one, other)))
    return "bfloat16" if promoted == "float16" else promoted


# A table, so that `torch.compile` can trace a promotion.
PROMOTED = {(one, other): _promote(one, other) for one in NAMES for other in NAMES}


# `dtype.name` takes microseconds.
_NUMPY_NAMES = {np.dtype(name): name for name in NAMES if name != "bfloat16"}


def numpy_name(dtype: Any) -> str:
    own = np.dtype(dtype)
    return _NUMPY_NAMES.get(own) or str(own.name)


def check_name(argument: str, dtype: str) -> str:
    if dtype not in NAMES:
        raise TypeError(
            f"`{argument}` is {dtype}, but must be boolean, integer, "
            "or floating point with at most 64 bits a part"
        )
    return dtype
