"""The correlation blocks of RAFT and its relatives, which TorchScript can compile."""

import torch
from torch import Tensor, nn
from torch.jit import is_scripting, is_tracing  # type: ignore[attr-defined]

from inbounds._arguments import renamed
from inbounds._arrays.tensors import TENSORS
from inbounds._call import call
from inbounds._ops.lookup.declarations import LOOKUP, PYRAMID, VOLUME
from inbounds._ops.lookup.functions import as_coordinates, checked_counts
from inbounds.torch._chain import linked


def wide(tensor: Tensor, features: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(features.dtype, torch.float32))


def check_tensors(names: list[str], values: list[Tensor]) -> None:
    for name, value in zip(names, values):
        if not isinstance(value, Tensor):
            raise TypeError(f"`{name}` is a {type(value).__name__}, but must be a tensor")


def pooled_by_name(name: str, features: Tensor, levels: int, is_rows: bool) -> Tensor:
    try:
        cells: Tensor = call(PYRAMID, TENSORS, (features,), {"levels": levels, "is_rows": is_rows})
    except (TypeError, ValueError) as error:
        raise renamed(error, features=name, levels="num_levels") from None
    return cells


def prepared(fmap1: Tensor, fmap2: Tensor, levels: int, is_rows: bool) -> list[Tensor]:
    """The first four inputs of a lookup. Autocast may have left the maps in different dtypes."""
    if not is_scripting():
        check_tensors(["fmap1", "fmap2"], [fmap1, fmap2])
    dtype = torch.promote_types(fmap1.dtype, fmap2.dtype)
    a, b = fmap1.to(dtype), fmap2.to(dtype)
    if is_scripting():
        cells = [
            torch.ops.inbounds.pyramid(a, 1, is_rows),
            torch.ops.inbounds.pyramid(b, levels, is_rows),
        ]
    else:
        cells = [
            pooled_by_name("fmap1", a, 1, is_rows),
            pooled_by_name("fmap2", b, levels, is_rows),
        ]
    return cells + [each.new_empty([0] + list(each.shape)) for each in (a, b)]


def look_up(
    features: list[Tensor],
    coords: Tensor,
    levels: int,
    radius: int,
    is_rows: bool = False,
    is_scaled: bool = True,
) -> Tensor:
    if is_scripting():
        cells, pyramid, a, b = features
        result: Tensor = torch.ops.inbounds.lookup(
            cells, pyramid, a, b, wide(coords, a), radius, levels, is_rows, is_scaled
        )
    else:
        check_tensors(["coords"], [coords])
        how = {"radius": radius, "levels": levels, "is_rows": is_rows, "is_scaled": is_scaled}
        result = linked(LOOKUP, features, as_coordinates(coords, features[0]), how)
    return result


def look_up_volume(features: list[Tensor], disp: Tensor, levels: int, radius: int) -> Tensor:
    volume = features[0]
    if is_scripting():
        result: Tensor = torch.ops.inbounds.volume_lookup(
            volume, wide(disp, volume), radius, levels
        )
    else:
        how = {"levels": levels, "radius": radius}
        result = linked(VOLUME, features, as_coordinates(disp, volume), how)
    return result


class CorrBlock:
    """RAFT's `CorrBlock`, in memory that is in proportion to the pixels.

    Calling it with coordinates gives `inbounds.pyramid_lookup` of the two maps, in float32.
    """

    def __init__(self, fmap1: Tensor, fmap2: Tensor, num_levels: int = 4, radius: int = 4) -> None:
        if not is_scripting():
            num_levels, radius = checked_counts(num_levels, radius, "num_levels")
        self.num_levels, self.radius = num_levels, radius
        self._features = prepared(fmap1, fmap2, num_levels, False)

    def __call__(self, coords: Tensor) -> Tensor:
        return look_up(self._features, coords, self.num_levels, self.radius).float()


#: RAFT's other block gives the same results.
AlternateCorrBlock = CorrBlock


class TorchvisionCorrBlock(nn.Module):
    """The `corr_block` of torchvision's RAFT: `model.corr_block = TorchvisionCorrBlock()`.

    `raft_small` needs `radius=3`. The result has the dtype of the coordinates.
    """

    def __init__(self, *, num_levels: int = 4, radius: int = 4) -> None:
        super().__init__()
        self.num_levels, self.radius = checked_counts(num_levels, radius, "num_levels")
        self.out_channels = self.num_levels * (2 * self.radius + 1) ** 2
        self._features = [torch.empty(0)]

    def build_pyramid(self, fmap1: Tensor, fmap2: Tensor) -> None:
        self._features = prepared(fmap1, fmap2, self.num_levels, False)

    def index_pyramid(self, centroids_coords: Tensor) -> Tensor:
        if len(self._features) == 1:
            raise RuntimeError("call `build_pyramid` before `index_pyramid`")
        coords = centroids_coords
        result = look_up(self._features, coords, self.num_levels, self.radius)
        return result.to(coords.dtype) if coords.is_floating_point() else result


class Rows:
    """The row lookup. Where all the pairs of each row take no more memory than the maps, it is
    faster to store them."""

    def __init__(
        self, fmap1: Tensor, fmap2: Tensor, levels: int, radius: int, is_scaled: bool
    ) -> None:
        if not is_scripting():
            levels, radius = checked_counts(levels, radius, "num_levels")
        self.levels, self.is_scaled = levels, is_scaled
        self.features: list[Tensor] = []
        if not is_scripting():
            self.features = stored_pairs(fmap1, fmap2, levels, is_scaled)
        if len(self.features) == 0:
            self.features = prepared(fmap1, fmap2, levels, True)

    def at(self, x: Tensor, radius: int) -> Tensor:
        if len(self.features) >= 4:
            return look_up(self.features, x, self.levels, radius, True, self.is_scaled)
        batch, height, width = [self.features[0].shape[axis] for axis in (0, 3, 4)]
        if list(x.shape) != [batch, 1, height, width]:
            raise ValueError(
                f"`coords` has shape {list(x.shape)}, but must fit {batch} maps of {height} x {width}"
            )
        return look_up_volume(self.features, x, self.levels, radius)


def stored_pairs(a: Tensor, b: Tensor, levels: int, is_scaled: bool) -> list[Tensor]:
    """Their volume, or nothing for a saved program, which must serve every width, or for bad input."""
    if is_tracing() or torch.compiler.is_exporting():
        return []
    check_tensors(["fmap1", "fmap2"], [a, b])
    TENSORS.check_all(("fmap1", "fmap2"), (a, b))
    is_valid = a.ndim == b.ndim == 4 and a.shape[:3] == b.shape[:3] and a.device == b.device
    if not (is_valid and a.dtype == b.dtype and a.is_floating_point()):
        return []
    if not 2 ** (levels - 1) <= b.shape[3] <= b.shape[1] * min(b.itemsize, 4) // 2:
        return []
    with torch.autocast(a.device.type, enabled=False):
        scaled = wide(a, a) * a.shape[1] ** -0.5 if is_scaled else wide(a, a)
        pairs = wide(b, b).permute(0, 2, 3, 1) @ scaled.permute(0, 2, 1, 3)
    return [pairs.transpose(1, 2).unsqueeze(1)]


class CorrBlock1D:
    """RAFT-Stereo's `CorrBlock1D`. Calling it gives `inbounds.row_lookup`, in float32."""

    def __init__(self, fmap1: Tensor, fmap2: Tensor, num_levels: int = 4, radius: int = 4) -> None:
        self.num_levels, self.radius = num_levels, radius
        self._rows = Rows(fmap1, fmap2, num_levels, radius, True)

    def __call__(self, coords: Tensor) -> Tensor:
        if not is_scripting():
            check_tensors(["coords"], [coords])
        if coords.dim() != 4:
            raise ValueError(f"`coords` has shape {list(coords.shape)}, but must be (N, 2, H, W)")
        return self._rows.at(coords[:, :1], self.radius).float()


class GeoEncodingVolume:
    """IGEV's `Combined_Geo_Encoding_Volume`.

    Call it with `disp` of shape (N, 1, H, W) and `coords` of shape (N, H, W, 1). Each level of the
    float32 result has the `inbounds.volume_lookup` of `geo_volume` at `disp`, and then the
    `inbounds.row_lookup` at `coords - disp` without its division.
    """

    def __init__(
        self,
        init_fmap1: Tensor,
        init_fmap2: Tensor,
        geo_volume: Tensor,
        num_levels: int = 2,
        radius: int = 4,
    ) -> None:
        self.num_levels, self.radius, self._volume = num_levels, radius, [geo_volume]
        self._rows = Rows(init_fmap1, init_fmap2, num_levels, radius, False)

    def __call__(self, disp: Tensor, coords: Tensor) -> Tensor:
        geometry = look_up_volume(self._volume, disp, self._rows.levels, self.radius)
        if not is_tracing() and list(coords.shape) != list(disp.movedim(1, 3).shape):
            raise ValueError(f"`coords` has shape {list(coords.shape)}, but must be (N, H, W, 1)")
        matches = self._rows.at(wide(coords, coords).permute(0, 3, 1, 2) - disp, self.radius)
        parts = [part.float().unflatten(1, [self.num_levels, -1]) for part in (geometry, matches)]
        return torch.cat(parts, 2).flatten(1, 2)
