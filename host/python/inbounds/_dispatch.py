"""Makes a PyTorch op of each declared operation, and takes the calls that PyTorch must see."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from inbounds._arrays import torch_private
from inbounds._arrays.base import Route
from inbounds._arrays.tensors import DTYPE_NAMES, TENSORS, Tensors
from inbounds._declaration import DECLARED, Arrays, Operation, Parameters

# `custom_op` would add several microseconds to every call.
LIBRARY = torch.library.Library("inbounds", "DEF")
torch_private.keep_at_exit(LIBRARY)


class FakeTensors(Tensors):
    """Makes the same checks, and results with no values."""

    framework = None

    def check_limits(self, *_: Any) -> None:
        """Lengths may be symbolic, so the real call does this."""

    def launch(self, *_: Any, **__: Any) -> None:
        pass


class Leaf(dict[str, Any]):
    """Parameters that `torch.func` takes for one argument. It would look for a tangent for each."""


def autocast(operation: Operation, arrays: Arrays) -> Arrays:
    """Casts to the widest of the dtypes, or to float32 if the operation lacks that one."""
    taken, found = operation.autocast_dtypes or DTYPE_NAMES.values(), [a.dtype for a in arrays]
    # Otherwise the operation takes or refuses the arguments as they were given.
    if not all(dtype.is_floating_point and dtype in DTYPE_NAMES for dtype in found):
        return arrays
    widest = reduce(torch.promote_types, found)
    if DTYPE_NAMES[widest] not in taken:
        widest = torch.promote_types(widest, torch.float32)
    if DTYPE_NAMES[widest] not in taken:
        return arrays
    TENSORS.check_all(operation.inputs, arrays)
    return tuple(array.to(widest) for array in arrays)


class Op:
    """An operation in `torch.ops.inbounds`, with its fake, autograd and autocast rules."""

    def __init__(self, operation: Operation, schema: str) -> None:
        LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        name, _, rest = schema.partition("(")
        arguments = [each.split() for each in rest.partition(")")[0].split(",")]
        self.operation, self.overload = operation, getattr(torch.ops.inbounds, name).default
        self.names = [own for kind, own in arguments if not kind.startswith("Tensor")]
        self.tensors = len(arguments) - len(self.names)

        LIBRARY.impl(name, partial(self.run, TENSORS), "CompositeExplicitAutograd")
        qualified = f"inbounds::{name}"
        torch.library.register_fake(qualified, partial(self.run, FakeTensors()), lib=LIBRARY)
        torch.library.register_autograd(
            qualified, self.backward, setup_context=self.setup_context, lib=LIBRARY
        )
        # `register_autocast` can only cast to one fixed dtype.
        for key in ("AutocastCPU", "AutocastCUDA") if operation.is_autocast else ():
            LIBRARY.impl(name, partial(self.cast_and_call, key), key)
        self.apply_eager = torch_private.plain_apply(eager_function(operation))
        self.apply_transformed = transformed_function(self).apply

    def call(self, arrays: Arrays, parameters: Parameters) -> Any:
        packed, absent = self.operation.pack(parameters), [None] * (self.tensors - len(arrays))
        return self.overload(*arrays, *absent, *[packed[name] for name in self.names])

    def split(self, arguments: Sequence[Any]) -> tuple[Arrays, Parameters]:
        named = dict(zip(self.names, arguments[self.tensors :]))
        arrays = tuple(array for array in arguments[: self.tensors] if array is not None)
        return arrays, self.operation.unpack(named)

    def run(self, kind: Tensors, *arguments: Any) -> Any:
        return kind.run(self.operation, *self.split(arguments))

    def cast_and_call(self, key: str, *arguments: Any) -> Any:
        arrays, parameters = self.split(arguments)
        with torch_private.without_dispatch_key(key):
            return self.call(autocast(self.operation, arrays), parameters)

    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        if self.operation.backward is None:
            ctx.mark_non_differentiable(*([output] if isinstance(output, Tensor) else output))
        else:
            save(ctx, self.operation, *self.split(inputs))

    def backward(self, ctx: Any, *upstream: Tensor) -> Arrays:
        if self.operation.backward is None:
            return (None,) * len(ctx.needs_input_grad)
        return *self.operation.backward(ctx, *upstream), *[None] * len(self.names)


def save(ctx: Any, operation: Operation, arrays: Arrays, parameters: Parameters) -> None:
    ctx.parameters, trait = parameters, operation.trait
    if operation.is_bilinear:
        (first, second), needs = arrays, ctx.needs_input_grad
        ctx.traits = trait(first), trait(second)
        ctx.save_for_backward(first if needs[1] else None, second if needs[0] else None)
    else:
        ctx.traits = tuple(map(trait, arrays))
        ctx.save_for_backward(*arrays)


def eager_function(operation: Operation) -> type[torch.autograd.Function]:
    class Eager(torch.autograd.Function):
        """The op's own rules, without two trips through the dispatcher."""

        @staticmethod
        def forward(ctx: Any, *inputs: Any) -> Any:
            arrays, parameters = inputs[:-1], inputs[-1]
            output = TENSORS.run(operation, arrays, parameters)
            save(ctx, operation, arrays, parameters)
            return output

        @staticmethod
        def backward(ctx: Any, *upstream: Any) -> Arrays:
            assert operation.backward is not None
            return *operation.backward(ctx, *upstream), None

    return Eager


def transformed_function(op: Op) -> Any:
    operation = op.operation

    class Transformed(eager_function(operation)):  # type: ignore[misc]
        """For forward mode and `torch.func`. A custom op would silently give a zero tangent."""

        generate_vmap_rule = True

        @staticmethod
        def forward(first: Tensor, second: Tensor, parameters: Parameters) -> Any:
            return op.call((first, second), parameters)

        @staticmethod
        def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
            *arrays, ctx.parameters = inputs
            ctx.save_for_backward(*arrays)
            ctx.save_for_forward(*arrays)
            ctx.traits = tuple(map(operation.trait, arrays))

        @staticmethod
        def jvp(ctx: Any, of_first: Tensor, of_second: Tensor, _: None) -> Any:
            def term(*arrays: Tensor) -> Any:
                route = TENSORS.route(operation, arrays) or Route.OBSERVED
                return call(operation, route, arrays, ctx.parameters)

            first, second = ctx.saved_tensors
            return term(of_first, second) + term(first, of_second)

    return Transformed


OPS = {each.schema: Op(each, each.schema) for each in DECLARED if each.schema}


def call(operation: Operation, route: Route, arrays: Arrays, parameters: Parameters) -> Any:
    op = OPS[operation.schema] if operation.schema else None
    is_constant = operation.backward is None
    if route is Route.DIFFERENTIATED and op is not None and not is_constant:
        return op.apply_eager(*arrays, parameters)
    for name, array in zip(operation.inputs, arrays):
        if isinstance(array, Tensor):
            TENSORS.check(name, array)
            if route is Route.OBSERVED and torch_private.is_batched(array):
                raise TypeError(f"`{name}` has escaped from a `vmap` that has ended")
        elif not hasattr(array, "__torch_function__"):
            raise TypeError(f"`{name}` is a {type(array).__name__}, but must be a tensor")
    if operation.formula is not None and route is Route.OBSERVED and torch.onnx.is_in_onnx_export():
        return operation.formula(arrays, parameters)
    if operation.decomposition is not None and (op is None or route is Route.TRANSFORMED):
        return operation.decomposition(arrays, parameters)
    if op is None:
        raise TypeError(f"PyTorch cannot trace or transform the {operation.name}")
    if route is Route.COMPILED and not is_constant and torch_private.is_forward_mode():
        raise NotImplementedError("inbounds has no forward mode under torch.compile")
    if route is not Route.TRANSFORMED or is_constant or torch_private.is_functionalizing():
        return op.call(arrays, parameters)
    # The inputs are saved as they are here, and `backward` may run outside autocast.
    if torch_private.is_any_autocast_enabled():
        arrays = autocast(operation, arrays)
    return op.apply_transformed(*arrays, Leaf(parameters))
