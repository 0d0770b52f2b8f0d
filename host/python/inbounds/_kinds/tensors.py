"""PyTorch tensors."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch._C import _has_storage as has_storage
from torch._C import _to_dlpack as to_dlpack
from torch.autograd import forward_ad

from inbounds._kinds.base import Kind, from_untyped
from inbounds._native import Shortcut

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
FLOAT32 = (torch.float32,)
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether the tensor's memory holds its values, as aligned floats."""
    return not (tensor.data_ptr() % tensor.itemsize or tensor.is_neg())


def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """PyTorch's own kernels would fault on unaligned floats."""
    return tensor.unsqueeze(-1).view(torch.uint8)


def capsule(tensor: torch.Tensor) -> object:
    if not is_plain(tensor):
        copy = as_bytes(tensor.resolve_neg()).clone(memory_format=torch.contiguous_format)
        tensor = copy.view(tensor.dtype).squeeze(-1)
    # `__dlpack__` costs several microseconds more, and refuses a GPU that is not the current one.
    return to_dlpack(tensor)


# A build of PyTorch for the CPU lacks this, and never needs it.
current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)


def is_transformed() -> bool:
    """Whether forward mode or `torch.func` is at work."""
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def is_observed(first: Any, second: Any, dtypes: Collection[torch.dtype]) -> bool:
    """Whether the call must pass through the dispatcher: to be traced, faked or autocast."""
    return bool(
        type(first) not in PLAIN_TYPES
        or type(second) not in PLAIN_TYPES
        or (dtype := first.dtype) is not second.dtype
        or dtype not in dtypes
        or first.is_meta
        # Batched gradients, and the wrappers that outlive a transform, have no memory of their own.
        or not (has_storage(first) and has_storage(second))
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )


class Tensors(Kind):
    array_type = torch.Tensor
    float32 = torch.float32
    floats = FLOATS
    shortcut = Shortcut(to_dlpack, torch.Tensor.new_empty, current_stream)

    def is_direct(self, first: Any, second: Any) -> bool:
        # `needs_dispatcher`, less its calls and the tests that the shortcut makes itself.
        return not (
            torch.compiler.is_compiling()
            or type(first) not in PLAIN_TYPES
            or type(second) not in PLAIN_TYPES
            or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())
            or first.is_neg()
            or second.is_neg()
            or torch._C._len_torch_dispatch_stack()
            or torch._C._is_tracing()
            or is_transformed()
        )

    def constant(self, array: Any) -> Any:
        return array.detach() if array.requires_grad else array

    def beside(self, leader: Any, name: str, values: object) -> Any:
        if torch.compiler.is_compiling():
            return torch.tensor(values, dtype=torch.float32, device=leader.device)
        return torch.from_numpy(from_untyped(name, values)).to(leader.device)

    def dtype_of(self, name: str, array: Any) -> Any:
        if array.layout is not torch.strided:
            raise TypeError(f"`{name}` is {array.layout}, but only dense tensors are supported")
        return array.dtype

    def needs_dispatcher(self, first: Any, second: Any) -> bool:
        return bool(
            torch.compiler.is_compiling()
            or is_observed(first, second, FLOAT32)
            or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())
            or is_transformed()
        )

    def is_channels_last(self, image: Any) -> bool:
        return bool(image.stride(1) == 1)

    def empty(self, like: Any, shape: Sequence[int]) -> Any:
        return like.new_empty(shape)

    def empty_image(self, like: Any, is_channels_last: bool) -> Any:
        layout = torch.channels_last if is_channels_last else torch.contiguous_format
        return torch.empty_like(like, memory_format=layout)

    def launch(
        self,
        kernel: Callable[..., None],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        parameters: Sequence[object],
        terms: int,
        device: object,
    ) -> None:
        leader = inputs[0]
        place: int | str = "cpu"
        if leader.is_cuda:
            place = current_stream(leader.get_device())
        elif not leader.is_cpu:
            raise ValueError(f"tensors on {leader.device} are not supported")
        kernel(place, *map(capsule, inputs), *map(to_dlpack, outputs), *parameters)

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
        result = out if out is not None and is_plain(out) else inputs[0].new_empty(shape)
        self.launch(kernel, inputs, (result,), parameters, terms, device)
        if result is out:
            torch.autograd.graph.increment_version(out)
        elif out is not None:
            if out.is_neg():
                return out.copy_(result)
            as_bytes(out).copy_(as_bytes(result))
            return out
        return result


TENSORS = Tensors()
