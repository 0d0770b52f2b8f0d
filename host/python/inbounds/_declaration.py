"""What Python adds to an operation's declaration in Rust: its PyTorch op, and its gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from inbounds import _native

Arrays = tuple[Any, ...]
Parameters = dict[str, Any]


def deferred(module: str, name: str) -> Callable[[Arrays, Parameters], Any]:
    """A function whose module imports PyTorch, which must wait until the caller has."""
    return lambda *arguments: getattr(import_module(module), name)(*arguments)


@dataclass(eq=False)
class Operation:
    """Rust has the rules for dtypes and shapes, the plan and the run, under `name`."""

    name: str
    #: That of the op in `torch.ops.inbounds`. Saved programs name it, so it never changes.
    schema: str | None = None
    #: From the context and the outputs' gradients to the inputs'. `None` for a constant result.
    backward: Callable[..., Arrays] | None = None
    #: Whether it is linear in each of two inputs. The gradient of each then needs only the other.
    is_bilinear: bool = False
    #: What `backward` must know of an input even when that is not saved, as `context.traits`.
    trait: Callable[[Any], object] = lambda _: None
    #: The same result from other operations: for `torch.func`, or if there is no schema.
    decomposition: Callable[[Arrays, Parameters], Any] | None = None
    #: The same result from PyTorch's own operations, for ONNX.
    formula: Callable[[Arrays, Parameters], Any] | None = None
    #: Whether autocast gives the inputs one dtype.
    is_autocast: bool = True
    #: The dtypes that autocast may leave. `None` stands for all.
    autocast_dtypes: Sequence[str] | None = None
    #: Between the parameters and the schema's, where they differ.
    pack: Callable[[Parameters], Parameters] = dict
    unpack: Callable[[Parameters], Parameters] = dict
    #: Whether Rust decides what to do with an `out` that overlaps an input. Else it gets a copy.
    handles_overlap: bool = False

    native: _native.Operation = field(init=False)
    inputs: Sequence[str] = field(init=False)

    def __post_init__(self) -> None:
        self.native = _native.Operation(self.name)
        self.inputs = tuple(self.native.inputs)
        DECLARED.append(self)


DECLARED: list[Operation] = []
