"""The one way in which a public function calls an operation."""

from typing import Any

from inbounds._arguments import check_shape
from inbounds._arrays.base import Kind, Route
from inbounds._declaration import Arrays, Operation, Parameters


def call(
    operation: Operation,
    kind: Kind,
    arrays: Arrays,
    parameters: Parameters,
    device: object = None,
    out: Any = None,
    dtype: str | None = None,
    hints: Arrays = (),
) -> Any:
    """The operation's output, or a tuple of several.

    `arrays` are first cast to `dtype`, once the call is known to be within the limits. `out` receives
    a single output. `hints` are further inputs that only save time, and that PyTorch's op lacks.
    """
    if dtype is not None:
        arrays = kind.cast_inputs(operation, arrays, parameters, device, dtype)
    if operation.backward is None and operation.decomposition is None:
        arrays = tuple(map(kind.constant, arrays))
    given = arrays if out is None else (*arrays, out)
    route = kind.route(operation, given)
    if route is None and out is None and kind.framework is not None:
        result = operation.native.shortcut(kind.framework, arrays + hints, parameters)
        if result is not None:
            return result
    if route is None and not kind.have_storage(given):
        route = Route.OBSERVED
    if route is None:
        result = kind.run_in_steps(operation, arrays + hints, parameters, device, out)
    else:
        # PyTorch is loaded, as these are tensors.
        import inbounds._dispatch as dispatch

        result = dispatch.call(operation, route, arrays, parameters)
    return result if out is None else delivered(kind, result, out)


def delivered(kind: Kind, result: Any, out: Any) -> Any:
    if out is None or result is out:
        return result
    check_shape("out", out.shape, "the result", result.shape)
    kind.assign(out, result)
    return out
