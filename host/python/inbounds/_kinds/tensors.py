"""PyTorch tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import _to_dlpack as to_dlpack

from inbounds._kinds.base import Kind, from_untyped

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether the tensor's memory holds its values, as aligned floats."""
    return not (tensor.data_ptr() % 4 or tensor.is_neg())


def capsule(tensor: torch.Tensor) -> object:
    # `__dlpack__` costs several microseconds more, and refuses a GPU that is not the current one.
    return to_dlpack(tensor if is_plain(tensor) else tensor.clone().resolve_neg())


class Tensors(Kind):
    array_type = torch.Tensor
    float32 = torch.float32

    def beside(self, leader: Any, name: str, values: object) -> Any:
        if torch.compiler.is_compiling():
            return torch.tensor(values, dtype=torch.float32, device=leader.device)
        return torch.from_numpy(from_untyped(name, values)).to(leader.device)

    def check_float32(self, name: str, array: Any) -> None:
        if array.dtype is not torch.float32:
            super().check_float32(name, array)
        if array.layout is not torch.strided:
            raise TypeError(f"`{name}` is {array.layout}, but only dense tensors are supported")

    def needs_dispatcher(self, first: Any, second: Any) -> bool:
        return bool(
            torch.compiler.is_compiling()
            or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())
            or type(first) not in PLAIN_TYPES
            or type(second) not in PLAIN_TYPES
            or first.dtype is not torch.float32
            or second.dtype is not torch.float32
            or first.is_meta
            or torch._C._len_torch_dispatch_stack()
            or torch._C._are_functorch_transforms_active()
            or torch._C._is_tracing()
        )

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
        leader = inputs[0]
        place: int | str = "cpu"
        if leader.is_cuda:
            place = torch._C._cuda_getCurrentRawStream(leader.get_device())
        elif not leader.is_cpu:
            raise ValueError(f"tensors on {leader.device} are not supported")
        result = out if out is not None and is_plain(out) else leader.new_empty(shape)
        kernel(place, *map(capsule, inputs), to_dlpack(result), *parameters)
        if result is out:
            torch.autograd.graph.increment_version(out)
        elif out is not None:
            return out.copy_(result)
        return result


TENSORS = Tensors()
