"""Checks of the arguments that are not arrays, which `torch.compile` must be able to trace."""

import operator
import re
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

#: One value for both axes, or one for rows and one for columns.
Pair = int | Sequence[int]
Error = TypeVar("Error", bound=Exception)


def pair_of(name: str, value: Any, least: int, most: int) -> tuple[int, int]:
    if type(value) is int and least <= value <= most:
        return value, value
    try:
        is_single = isinstance(value, int) or getattr(value, "ndim", 1) == 0
        is_single = is_single or not hasattr(value, "__len__")
        rows, columns = (value, value) if is_single else value
        # `index` would fix the sizes of a compiled graph.
        if type(rows) is not int or type(columns) is not int:
            rows, columns = operator.index(rows), operator.index(columns)
    except (TypeError, ValueError):
        raise TypeError(f"`{name}` is {value!r}, but must be one integer or two") from None
    if not (least <= rows <= most and least <= columns <= most):
        raise ValueError(f"`{name}` is {value!r}, but must lie between {least} and {most}")
    return rows, columns


def integer_of(name: str, value: Any, least: int, most: int) -> int:
    try:
        return pair_of(name, value if type(value) is int else operator.index(value), least, most)[0]
    except TypeError:
        raise TypeError(f"`{name}` is {value!r}, but must be one integer") from None


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(f"`{name}` is {value!r}, but must be {', '.join(others)} or {last}")


def check_shape(name: str, shape: Sequence[int], basis: str, expected: Sequence[int]) -> None:
    if tuple(shape) != tuple(expected):
        raise ValueError(
            f"`{name}` has shape {tuple(shape)}, but {basis} has shape {tuple(expected)}"
        )


def renamed(error: Error, **names: str) -> Error:
    """The error, with each argument under the name by which the caller knows it."""
    message = re.sub(r"`(\w+)`", lambda found: f"`{names.get(found[1], found[1])}`", str(error))
    return type(error)(message) if message != str(error) else error
