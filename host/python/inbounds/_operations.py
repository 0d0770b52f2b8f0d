"""The shapes of the mask and the correlation layer, for arrays of any kind that `Kind.adopt` has accepted."""

from collections.abc import Sequence
from typing import Any

from inbounds import _native
from inbounds._kinds import Kind
from inbounds._layer import Geometry, volume_shape


def check_shape(name: str, shape: Sequence[int], basis: str, expected: Sequence[int]) -> None:
    if tuple(shape) != tuple(expected):
        raise ValueError(
            f"`{name}` has shape {tuple(shape)}, but {basis} has shape {tuple(expected)}"
        )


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
