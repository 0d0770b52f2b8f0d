"""Every private name of PyTorch that the package uses. `test_torch_private.py` tries each."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import torch
from torch.autograd import forward_ad


def find(path: str) -> Any:
    try:
        return reduce(getattr, path.split("."), torch)
    except AttributeError as error:
        lack = f"inbounds needs torch.{path}, which PyTorch {torch.__version__} lacks"
        raise ImportError(lack) from error


#: `__dlpack__` costs several microseconds more, and refuses a GPU that is not the current one.
to_dlpack = find("_C._to_dlpack")
increment_versions = find("_C._increment_version")
has_storage = find("_C._has_storage")
is_zero_tensor = find("Tensor._is_zerotensor")
is_functional_tensor = find("_is_functional_tensor")
is_batched = find("_C._functorch.is_batchedtensor")
is_wrapper = find("_C._functorch.is_functorch_wrapped_tensor")
dispatch_modes = find("_C._len_torch_dispatch_stack")
is_tracing = find("_C._is_tracing")
is_any_autocast_enabled = find("_C._is_any_autocast_enabled")
are_transforms_active = find("_C._are_functorch_transforms_active")
#: A build of PyTorch for the CPU lacks this, and never needs it.
current_stream: Any = find("_C._cuda_getCurrentRawStream") if torch.version.cuda else None


def is_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def is_functionalizing() -> bool:
    """Whether the innermost transform is `torch.func.functionalize`."""
    innermost = find("_C._functorch.peek_interpreter_stack")()
    kinds = find("_C._functorch.TransformType")
    return innermost is not None and bool(innermost.key() == kinds.Functionalize)


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor inside all the wrappers of `torch.func`."""
    while is_wrapper(tensor):
        tensor = find("_C._functorch.get_unwrapped")(tensor)
    return tensor


@contextmanager
def without_tracing() -> Iterator[None]:
    """Under `torch.jit.trace`, lengths are otherwise tensors."""
    state, set_state = find("_C._get_tracing_state")(), find("_C._set_tracing_state")
    set_state(None)
    try:
        yield
    finally:
        set_state(state)


def without_dispatch_key(name: str) -> Any:
    keys = find("_C.DispatchKeySet")(find(f"_C.DispatchKey.{name}"))
    return find("_C._ExcludeDispatchKeyGuard")(keys)


def plain_apply(function: type[torch.autograd.Function]) -> Any:
    """`function.apply`, without its part that serves `torch.func`."""
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def keep_at_exit(library: torch.library.Library) -> None:
    """A library takes its ops away at exit, under daemon threads and handlers that may call them."""
    for finalizer in list(vars(weakref.finalize)["_registry"]):
        if (finalizer.peek() or [None])[0] is library:
            finalizer.atexit = False
