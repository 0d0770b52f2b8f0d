"""`torch.ops.inbounds.launch`, which is how PyTorch's compiler, tracers and modes see a launch.

An op takes only flat lists. So `layout` is a Python literal of the arguments, in which a letter in
brackets stands for the next item of one of the lists.
"""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from inbounds._arrays.tensors import TENSORS
from inbounds._dispatch import LIBRARY
from inbounds._kernels.launch import LOADED, Launch

LIBRARY.define(
    "launch(str kernel, SymInt blocks, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, "
    "float[] floats, str layout) -> ()",
    tags=(torch.Tag.pt2_compliant_tag,),
)
Lists = dict[str, list[Any]]


def refuse_lost_gradients(launch: Launch) -> None:
    for name, array, is_written in launch.found:
        if is_written and getattr(array, "requires_grad", False) and torch.is_grad_enabled():
            raise ValueError(
                f"`{name}` is written and requires a gradient, but autograd cannot see into a "
                "kernel. Launch it in a `torch.autograd.Function`, or under `torch.no_grad()`"
            )


def flatten(value: Any, launch: Launch, lists: Lists) -> str:
    if isinstance(value, (tuple, list)):
        return "(" + "".join([flatten(item, launch, lists) + "," for item in value]) + ")"
    if isinstance(value, Tensor):
        is_written = launch.found[len(lists["r"]) + len(lists["w"])][2]
        letter, parts = ("w", [value]) if is_written else ("r", [TENSORS.constant(value)])
    elif isinstance(value, complex):
        letter, parts = "c", [value.real, value.imag]
    elif isinstance(value, (float, torch.SymFloat)):
        letter, parts = "f", [value]
    elif isinstance(value, torch.SymInt) or (type(value) is int and -(2**63) <= value < 2**63):
        letter, parts = "i", [value]
    else:
        return repr(value)
    lists[letter].extend(parts)
    return f"['{letter}']"


def unflatten(layout: Any, lists: dict[str, Iterator[Any]]) -> Any:
    if isinstance(layout, tuple):
        return tuple([unflatten(part, lists) for part in layout])
    if layout == ["c"]:
        return complex(next(lists["f"]), next(lists["f"]))
    return next(lists[layout[0]]) if isinstance(layout, list) else layout


def call(key: str, launch: Launch) -> None:
    launch.check_arrays(TENSORS)
    floats: list[float] = []
    lists: Lists = {"r": [], "w": [], "i": [], "f": floats, "c": floats}
    layout = flatten((launch.values, launch.generics, launch.device), launch, lists)
    torch.ops.inbounds.launch(key, launch.blocks, *[lists[letter] for letter in "rwif"], layout)


parse = lru_cache(256)(ast.literal_eval)


def run(key: str, blocks: int, *rest: Any) -> None:
    lists: Sequence[Any] = rest[:-1]
    if key not in LOADED:
        name = key.partition("::")[2]
        raise RuntimeError(
            f"this program launches the kernel `{name}`. Call `inbounds.load` first, on the source "
            "that it was traced with or on a file that was built from that"
        )
    arguments = unflatten(parse(rest[-1]), dict(zip("rwif", map(iter, lists))))
    if not Launch(LOADED[key], blocks, *arguments).run(TENSORS):
        raise TypeError("a tensor of this launch has no memory of its own")


LIBRARY.impl("launch", run, "CompositeExplicitAutograd")
torch.library.register_fake("inbounds::launch", lambda *_: None, lib=LIBRARY)
