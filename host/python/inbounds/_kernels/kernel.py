"""A kernel as its user sees it: `kernel[blocks](arguments)`."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from inbounds import _native
from inbounds._arrays import kind_of
from inbounds._arrays.base import Route
from inbounds._kernels.arguments import as_block_count, as_generic
from inbounds._kernels.launch import LOADED, Launch, Loaded


class Kernel:
    # Python would otherwise iterate over every number of blocks.
    __iter__ = None

    def __init__(self, native: _native.Kernel, key: str) -> None:
        self.__name__ = key.rpartition("::")[2]
        self._key, self._loaded, self._generics = key, Loaded(native), native.generics
        self._names = [parameter[0] for parameter in native.parameters]
        self._heading = f"{self.__name__}[blocks]({native.heading})"
        generics = "".join(f"\n    {name} is {values}" for name, _, values in self._generics)
        self.__doc__ = f"{self._heading}{generics}\n\n{inspect.cleandoc(native.doc)}".strip()
        LOADED[key] = self._loaded

    def __repr__(self) -> str:
        return f"<kernel {self._heading}>"

    def __deepcopy__(self, _: object) -> "Kernel":
        return self

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(f"a launch needs its number of blocks: {self._heading}")

    def __getitem__(self, blocks: int | tuple[int]) -> Callable[..., None]:
        return partial(self._launch, blocks if type(blocks) is int else as_block_count(blocks))

    def _bind(self, given: Sequence[Any], keywords: dict[str, Any]) -> Sequence[Any]:
        """Takes the parameters out of `keywords`."""
        if len(given) > len(self._names):
            count = len(self._names)
            raise TypeError(f"{len(given)} arguments were given, but {self._heading} takes {count}")
        for name in self._names[: len(given)]:
            if name in keywords:
                raise TypeError(f"`{name}` is given twice in a launch of {self._heading}")
        for name in keywords:
            if name not in (*self._names, *(generic[0] for generic in self._generics), "device"):
                raise TypeError(f"`{name}` is no parameter of {self._heading}")
        for name in self._names[len(given) :]:
            if name not in keywords:
                raise TypeError(f"`{name}` is missing from a launch of {self._heading}")
        return [*given, *(keywords.pop(name) for name in self._names[len(given) :])]

    def _launch(self, blocks: int, /, *given: Any, **keywords: Any) -> None:
        if not keywords and self._loaded.ran_directly(blocks, given):
            return
        values: Sequence[Any] = given
        generics, device = [], None
        if keywords or len(given) != len(self._names):
            values = self._bind(given, keywords)
            for position, (name, is_type, _) in enumerate(self._generics):
                if name in keywords:
                    generics.append((position, as_generic(name, keywords[name], is_type)))
            if keywords.get("device") is not None:
                device = str(keywords["device"]).strip().lower()
        launch = Launch(self._loaded, blocks, values, generics, device)
        kind = kind_of(*launch.arrays)
        route = kind.route(None, launch.arrays)
        if route is None and launch.run(kind):
            return
        # PyTorch is loaded, as these are tensors.
        from inbounds._kernels import torch_op

        torch_op.refuse_lost_gradients(launch)
        if not (route is Route.DIFFERENTIATED and launch.run(kind)):
            torch_op.call(self._key, launch)
