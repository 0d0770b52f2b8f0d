"""The shapes of each operation, for arrays of any kind that `Kind.adopt` has accepted."""

from collections.abc import Sequence
from math import prod
from typing import Any

from inbounds import _native
from inbounds._kinds import Kind
from inbounds._layer import Geometry, volume_shape

# Outputs whose products one thread adds up for a tap's gradient.
SEGMENT = 512


def check_shape(name: str, shape: Sequence[int], basis: str, expected: Sequence[int]) -> None:
    if tuple(shape) != tuple(expected):
        raise ValueError(
            f"`{name}` has shape {tuple(shape)}, but {basis} has shape {tuple(expected)}"
        )


def checked_mode(mode: str) -> str:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"`mode` is {mode!r}, but must be 'full', 'same' or 'valid'")
    return mode


def filter(
    kind: Kind, x: Any, h: Any, mode: str, is_convolution: bool, device: object = None
) -> Any:
    kind.check_float32("x", x)
    kind.check_float32("h", h)
    if x.ndim == 0:
        raise ValueError("`x` has no axis to filter along")
    if h.ndim != 1 or h.shape[0] == 0:
        raise ValueError(f"`h` has shape {tuple(h.shape)}, but must be 1-D with at least one tap")
    *batch, samples = x.shape
    taps = h.shape[0]
    if checked_mode(mode) == "same" or samples == 0:
        outputs = samples
    else:
        outputs = samples + taps - 1 if mode == "full" else abs(samples - taps) + 1
    terms = min(samples, taps)
    return kind.run(
        _native.filter, (x, h), (*batch, outputs), (mode, is_convolution), terms, device
    )


def lag_products(kind: Kind, x: Any, upstream: Any, taps: int, mode: str) -> Any:
    """The gradient of the filter of a correlation."""
    kind.check_float32("x", x)
    kind.check_float32("upstream", upstream)
    rows, outputs = prod(x.shape[:-1]), upstream.shape[-1]
    # A segment is no shorter than the filter, so the partial sums are no larger than the input.
    shape = (rows, outputs // max(SEGMENT, taps) + 1, taps)
    matrices = (x.reshape(rows, x.shape[-1]), upstream.reshape(rows, outputs))
    return kind.run(_native.lag_products, matrices, shape, (mode,), SEGMENT, None).sum((0, 1))


def depth_mask(kind: Kind, depth: Any, out: Any = None, device: object = None) -> Any:
    kind.check_float32("depth", depth)
    return kind.run(_native.depth_mask, (depth,), depth.shape, (), 0, device, out)


def check_images(a: Any, b: Any) -> None:
    if a.ndim != 4:
        raise ValueError(f"`a` has shape {tuple(a.shape)}, but must be (N, C, H, W)")
    check_shape("b", b.shape, "`a`", a.shape)


def cost_volume(
    kind: Kind,
    a: Any,
    b: Any,
    geometry: Geometry,
    scale: float,
    is_flat: bool,
    device: object = None,
) -> Any:
    """A flat volume has one axis for all the displacements."""
    kind.check_floats(a=a, b=b)
    check_images(a, b)
    shape = volume_shape(a.shape, geometry, scale, is_flat)
    terms = a.shape[1] * geometry[6] * geometry[7]
    return kind.run(_native.cost_volume, (a, b), shape, (geometry, scale), terms, device)


def check_upstream(
    upstream: Any, image: Any, geometry: Geometry, scale: float, is_flat: bool
) -> None:
    expected = volume_shape(image.shape, geometry, scale, is_flat)
    check_shape("upstream", upstream.shape, "the volume", expected)


def gradient_terms(geometry: Geometry) -> int:
    return geometry[0] * geometry[1] * geometry[6] * geometry[7]


def cost_volume_gradient(
    kind: Kind,
    upstream: Any,
    partner: Any,
    geometry: Geometry,
    scale: float,
    is_flat: bool,
    is_of_b: bool,
    is_channels_last: bool,
) -> Any:
    """The gradient of one input, which depends only on `partner`, the other."""
    kind.check_floats(**{"a" if is_of_b else "b": partner}, upstream=upstream)
    check_upstream(upstream, partner, geometry, scale, is_flat)
    gradient = kind.empty_image(partner, is_channels_last)
    inputs, parameters = (upstream, partner), (geometry, scale, is_of_b)
    terms = gradient_terms(geometry)
    kind.launch(_native.cost_volume_gradient, inputs, (gradient,), parameters, terms, None)
    return gradient


def cost_volume_gradients(
    kind: Kind,
    upstream: Any,
    a: Any,
    b: Any,
    geometry: Geometry,
    scale: float,
    is_flat: bool,
    device: object = None,
) -> tuple[Any, Any]:
    """The gradients of both inputs, in one launch."""
    kind.check_floats(a=a, b=b, upstream=upstream)
    check_images(a, b)
    check_upstream(upstream, a, geometry, scale, is_flat)
    of_a, of_b = (kind.empty_image(image, kind.is_channels_last(image)) for image in (a, b))
    inputs, terms = (upstream, a, b), gradient_terms(geometry)
    kind.launch(
        _native.cost_volume_gradients, inputs, (of_a, of_b), (geometry, scale), terms, device
    )
    return of_a, of_b
