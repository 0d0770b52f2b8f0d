"""Rasterising and interpolation in nvdiffrast's conventions: `import inbounds.torch.nvdiffrast as dr`."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import torch
from torch import Tensor

from inbounds._arguments import pair_of
from inbounds._ops import rasterize as _z_buffer
from inbounds.torch import _rendering

__all__ = ["RasterizeCudaContext", "RasterizeGLContext", "interpolate", "rasterize", "to_pixels"]

#: A float32 counts no further.
_MAX_TRIANGLES = 1 << 24
_EDGES = (
    "pass the finished image to `inbounds.torch.with_edge_gradients`, with `dr.to_pixels(pos, "
    "resolution)` and `rast[..., 3].int() - 1`. For smooth edges, draw larger and average"
)
_TEXTURES = "use `torch.nn.functional.grid_sample` on the interpolated coordinates, with no mipmaps"
_INSTEAD = {
    "antialias": _EDGES,
    "antialias_construct_topology_hash": _EDGES,
    "texture": _TEXTURES,
    "texture_construct_mip": _TEXTURES,
    "DepthPeeler": "use `inbounds.rasterize` with `visible` or `depth_range` to draw what is hidden",
    "get_log_level": "remove the call, as nothing is logged",
    "set_log_level": "remove the call, as nothing is logged",
}
_NO_DERIVATIVES = (
    f"inbounds has no image-space derivatives: leave out `diff_attrs`, and {_TEXTURES}"
)
_NO_RANGES = (
    "inbounds has no range mode: give `pos` a batch axis, or use `inbounds.rasterize` with "
    "triangles or `visible` flags for each view"
)


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name not in _INSTEAD:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def refuse(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"inbounds has no `{name}`: {_INSTEAD[name]}")

    return refuse


class RasterizeCudaContext:
    """It holds nothing. A call runs where its tensors are, which may be the CPU."""

    def __init__(self, device: object = None) -> None:
        self.output_db = False


class RasterizeGLContext(RasterizeCudaContext):
    """The same, as no OpenGL is used."""

    def __init__(
        self, output_db: bool = True, mode: str = "automatic", device: object = None
    ) -> None:
        super().__init__(device)

    def set_context(self) -> None:
        """Does nothing."""

    def release_context(self) -> None:
        """Does nothing."""


def to_pixels(pos: Tensor, resolution: Sequence[int]) -> Tensor:
    """Clip-space positions as the homogeneous vertices that the rest of inbounds takes."""
    height, width = pair_of("resolution", resolution, 0, _z_buffer.MAX_SIDE)
    x, y, z, w = pos.to(torch.promote_types(pos.dtype, torch.float32)).unbind(-1)
    return torch.stack(
        [(x * width + w * (width - 1)) / 2, (y * height + w * (height - 1)) / 2, z, w], -1
    )


def rasterize(
    glctx: RasterizeCudaContext,
    pos: Tensor,
    tri: Tensor,
    resolution: Sequence[int],
    ranges: Tensor | None = None,
    grad_db: bool = True,
) -> tuple[Tensor, Tensor]:
    """`pos` is (B, V, 4) in clip space, and `resolution` is (height, width).

    The first result is (B, height, width, 4): the weights of vertices 0 and 1, z/w, and the triangle's
    index plus 1, with zeros as background. Only the weights have a gradient. The second has no channels.
    """
    if ranges is not None or pos.ndim == 2:
        raise NotImplementedError(_NO_RANGES)
    if pos.ndim != 3 or pos.shape[2] != 4:
        raise ValueError(f"`pos` has shape {tuple(pos.shape)}, but must be (B, V, 4)")
    if tri.numel() > 3 * _MAX_TRIANGLES:
        raise ValueError(f"`tri` has over {_MAX_TRIANGLES} triangles: use `inbounds.rasterize`")
    size = pair_of("resolution", resolution, 0, _z_buffer.MAX_SIDE)
    vertices = to_pixels(pos, size)
    shown, depth, mask = _z_buffer.rasterize(vertices, tri, size, depth_range=(-1.0, 1.0))
    weights, _ = _rendering.barycentrics(vertices, tri, shown, validate=False)
    rest = torch.stack([torch.where(mask, depth, 0), (shown + 1).to(depth.dtype)], -1)
    # As in nvdiffrast, the weights are clamped, and their gradient is not.
    kept = weights[..., :2]
    rast = torch.cat([kept + (kept.clamp(0, 1) - kept).detach(), rest], -1)
    return rast, rast.new_empty((*shown.shape, 0))


def interpolate(
    attr: Tensor,
    rast: Tensor,
    tri: Tensor,
    rast_db: Tensor | None = None,
    diff_attrs: str | Sequence[int] | None = None,
) -> tuple[Tensor, Tensor]:
    """`attr` is (V, C), (1, V, C) or (B, V, C).

    The first result is (B, height, width, C). The second has no channels.
    """
    if diff_attrs is not None and len(diff_attrs) > 0:
        raise NotImplementedError(_NO_DERIVATIVES)
    if rast.ndim != 4 or rast.shape[3] != 4:
        raise ValueError(f"`rast` has shape {tuple(rast.shape)}, but must be (B, height, width, 4)")
    first, second, _, triangle = rast.unbind(3)
    weights = torch.stack([first, second, 1 - first - second], 3)
    image = _rendering.interpolate(attr, tri, triangle.int() - 1, weights)
    return image, image.new_empty((*triangle.shape, 0))
