"""PyTorch tensors."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch._C import _has_storage as has_storage
from torch._C import _to_dlpack as to_dlpack
from torch.autograd import forward_ad

from inbounds._dtypes import NAMES, check_name
from inbounds._kinds.base import Kind, Reader, from_untyped
from inbounds._native import Shortcut

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
FLOAT32 = (torch.float32,)
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in NAMES}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def is_lazy(tensor: torch.Tensor) -> bool:
    return tensor.is_neg() or tensor.is_conj()


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether the tensor's memory holds its values, as aligned elements."""
    return not (tensor.data_ptr() % tensor.itemsize or is_lazy(tensor))


def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """PyTorch's own kernels would fault on unaligned floats."""
    return tensor.unsqueeze(-1).view(torch.uint8)


def plain(tensor: torch.Tensor) -> torch.Tensor:
    if is_plain(tensor):
        return tensor
    resolved = tensor.resolve_conj().resolve_neg()
    copy = as_bytes(resolved).clone(memory_format=torch.contiguous_format)
    return copy.view(tensor.dtype).squeeze(-1)


def uninitialised(like: Any, count: int, dtype: str = "uint8") -> Any:
    return like.new_empty(count, dtype=DTYPES[dtype])


def capsule(tensor: torch.Tensor) -> object:
    # `__dlpack__` costs several microseconds more, and refuses a GPU that is not the current one.
    return to_dlpack(plain(tensor))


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
    shortcut = Shortcut(to_dlpack, torch.Tensor.new_empty, uninitialised, current_stream)
    has_weak_lists = has_ops = True

    def is_direct(self, first: Any, second: Any) -> bool:
        # `needs_dispatcher`, less its calls and the tests that the shortcut makes itself.
        return not (
            torch.compiler.is_compiling()
            or type(first) not in PLAIN_TYPES
            or type(second) not in PLAIN_TYPES
            or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())
            or first.is_neg()
            or second.is_neg()
            or first.is_conj()
            or second.is_conj()
            or torch._C._len_torch_dispatch_stack()
            or torch._C._is_tracing()
            or is_transformed()
        )

    def constant(self, array: Any) -> Any:
        return array.detach() if array.requires_grad else array

    def beside(self, leader: Any, name: str, values: object, read: Reader) -> Any:
        if torch.compiler.is_compiling():
            dtype = torch.float32 if read is from_untyped else torch.tensor(values).dtype
            if read is not from_untyped and (dtype.is_floating_point or dtype.is_complex):
                dtype = torch.promote_types(dtype, torch.float64)
            return torch.tensor(values, dtype=dtype, device=leader.device)
        array = read(name, values)
        check_name(name, array.dtype.name)
        return torch.from_numpy(array).to(leader.device)

    def dtype_name(self, name: str, array: Any) -> str:
        return self.name_of(self.dtype_of(name, array))

    def name_of(self, dtype: Any) -> str:
        if not isinstance(dtype, torch.dtype):
            return super().name_of(dtype)
        return DTYPE_NAMES[dtype] if dtype in DTYPE_NAMES else str(dtype)

    def cast(self, array: Any, dtype: str) -> Any:
        return array if array.dtype is DTYPES[dtype] else array.to(DTYPES[dtype])

    def as_uint8(self, flags: Any) -> Any:
        return flags.view(torch.uint8)

    def copy(self, array: Any) -> Any:
        return array.clone()

    def assign(self, out: Any, values: Any) -> None:
        out.copy_(values)

    def join(self, arrays: Sequence[Any], axis: int) -> Any:
        return torch.cat(list(arrays), axis)

    def may_overlap(self, out: Any, other: Any) -> bool:
        own, theirs = out.untyped_storage(), other.untyped_storage()
        return bool(-own.nbytes() < own.data_ptr() - theirs.data_ptr() < theirs.nbytes())

    def export(self, array: Any) -> object:
        return capsule(array)

    def uninitialised(self, like: Any, count: int, dtype: str = "uint8") -> Any:
        return uninitialised(like, count, dtype)

    def dtype_of(self, name: str, array: Any) -> Any:
        if array.layout is not torch.strided:
            raise TypeError(f"`{name}` is {array.layout}, but only dense tensors are supported")
        return array.dtype

    def needs_dispatcher(self, first: Any, second: Any, takes_any_dtype: bool = False) -> bool:
        return bool(
            torch.compiler.is_compiling()
            or is_observed(first, second, DTYPE_NAMES if takes_any_dtype else FLOAT32)
            or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())
            or is_transformed()
        )

    def is_channels_last(self, image: Any) -> bool:
        return bool(image.stride(1) == 1)

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        return like.new_empty(shape, dtype=None if dtype is None else DTYPES[dtype])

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
            if is_lazy(out):
                return out.copy_(result)
            as_bytes(out).copy_(as_bytes(result))
            return out
        return result


TENSORS = Tensors()
