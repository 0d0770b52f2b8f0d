"""Makes a custom op of a bilinear operation, and a faster way to call it outside the compiler."""

import weakref
from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from inbounds._kinds import Kind
from inbounds._kinds.base import mismatch
from inbounds._kinds.tensors import TENSORS, Tensors, is_lazy, is_observed, is_transformed

Gradients = tuple[Tensor | None, ...]
Op = Callable[..., Tensor]
Dtypes = Collection[torch.dtype]

# `custom_op` would add several microseconds to every call.
LIBRARY = torch.library.Library("inbounds", "DEF")

# A library takes its ops away at exit, under daemon threads and handlers that may still call them.
for _finalizer in list(vars(weakref.finalize)["_registry"]):
    if (_finalizer.peek() or [None])[0] is LIBRARY:
        _finalizer.atexit = False


class FakeTensors(Tensors):
    """Makes the same checks, and a result with no values."""

    def launch(self, *_: Any, **__: Any) -> None:
        pass


class Leaf(list[Any]):
    """A list that `torch.func` takes for one argument. It would look for a tangent for each item."""


def autocast(arguments: Sequence[Any], dtypes: Dtypes) -> Sequence[Any]:
    """Casts the tensors to the widest of their dtypes, or to float32 if the op lacks that one."""
    found = [each.dtype for each in arguments if isinstance(each, Tensor)]
    widest = reduce(torch.promote_types, found)
    if widest not in dtypes:
        widest = torch.promote_types(widest, torch.float32)
    # The op then refuses the argument as it was given.
    if widest not in dtypes or not all(dtype.is_floating_point for dtype in found):
        return arguments
    return [each.to(widest) if isinstance(each, Tensor) else each for each in arguments]


def define(
    schema: str,
    operation: Callable[..., Any],
    backward: Callable[..., Gradients],
    setup_context: Callable[..., None],
    dtypes: Dtypes,
) -> Callable[..., Any]:
    """Registers `operation(kind, *arguments)` with its fake, autograd and autocast rules."""
    name = schema.partition("(")[0]
    LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op: Callable[..., Any] = getattr(torch.ops.inbounds, name).default
    LIBRARY.impl(name, partial(operation, TENSORS), "CompositeExplicitAutograd")
    torch.library.register_fake(f"inbounds::{name}", partial(operation, FakeTensors()), lib=LIBRARY)
    torch.library.register_autograd(
        f"inbounds::{name}", backward, setup_context=setup_context, lib=LIBRARY
    )

    # `register_autocast` can only cast to one fixed dtype.
    def cast_and_call(key: Any, *arguments: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key)):
            return op(*autocast(arguments, dtypes))

    for key in ("AutocastCPU", "AutocastCUDA"):
        LIBRARY.impl(name, partial(cast_and_call, getattr(torch._C.DispatchKey, key)), key)
    return op


def bilinear(
    schema: str,
    operation: Callable[..., Any],
    backward: Callable[..., Gradients],
    traits: Callable[[Tensor, Tensor], object],
    dtypes: Dtypes,
    shortcut: Callable[..., Any] = lambda *_: None,
) -> Op:
    """Defines an op that is linear in each of its first two arguments. Returns its caller.

    `ctx.traits` keeps what `backward` must know of those two even when they are not saved.
    """
    names = [argument.split()[-1] for argument in schema.split(",")[:2]]

    def checked(kind: Kind, first: Tensor, second: Tensor, *parameters: Any) -> Any:
        if kind is TENSORS and not (is_lazy(first) or is_lazy(second)):
            result = shortcut(first, second, *parameters)
            if result is not None:
                return result
        if second.device != first.device:
            raise mismatch(names[1], second, names[0], first)
        return operation(kind, first, second, *parameters)

    def save_inputs(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        first, second, *ctx.parameters = inputs
        # The gradient of each input needs only the other.
        needs_first, needs_second = ctx.needs_input_grad[:2]
        ctx.save_for_backward(first if needs_second else None, second if needs_first else None)
        ctx.traits = traits(first, second)

    op: Op = define(f"{schema} -> Tensor", checked, backward, save_inputs, dtypes)

    class Eager(torch.autograd.Function):
        """The op's own rules, without two trips through the dispatcher."""

        @staticmethod
        def forward(ctx: Any, *inputs: Any) -> Any:
            output = checked(TENSORS, *inputs)
            save_inputs(ctx, inputs, output)
            return output

        @staticmethod
        def backward(ctx: Any, *upstream: Any) -> Gradients:
            return backward(ctx, *upstream)

    class Transformed(Eager):
        """For forward mode and `torch.func`. A custom op would silently give a zero tangent."""

        generate_vmap_rule = True

        @staticmethod
        def forward(*inputs: Any) -> Any:
            return op(*inputs)

        @staticmethod
        def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
            first, second, *ctx.parameters = inputs
            ctx.save_for_backward(first, second)
            ctx.save_for_forward(first, second)
            ctx.traits = traits(first, second)

        @staticmethod
        def jvp(ctx: Any, *tangents: Any) -> Tensor:
            (first, second), rest = ctx.saved_tensors, ctx.parameters
            return call(tangents[0], second, *rest) + call(first, tangents[1], *rest)

    apply_transformed: Any = Transformed.apply
    # Skips the part of `apply` that serves `torch.func`.
    apply_eager: Any = super(torch.autograd.Function, Eager).apply

    def call(first: Tensor, second: Tensor, *parameters: Any) -> Tensor:
        result: Tensor
        if torch.compiler.is_compiling():
            if forward_ad._current_level >= 0:
                raise NotImplementedError("inbounds has no forward mode under torch.compile")
            result = op(first, second, *parameters)
        elif is_transformed():
            # The inputs are saved as they are here, and `backward` may run outside autocast.
            if torch._C._is_any_autocast_enabled():
                first, second = autocast((first, second), dtypes)
            leaves = (Leaf(each) if isinstance(each, list) else each for each in parameters)
            result = apply_transformed(first, second, *leaves)
        elif is_observed(first, second, dtypes):
            result = op(first, second, *parameters)
        elif (first.requires_grad or second.requires_grad) and torch.is_grad_enabled():
            result = apply_eager(first, second, *parameters)
        else:
            result = checked(TENSORS, first, second, *parameters)
        return result

    return call
