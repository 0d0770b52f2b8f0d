"""The other parts of flow and stereo networks that need an extension, or that are slow without."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from inbounds._arguments import check_shape, integer_of
from inbounds._ops.cost_volume.layer import LIMIT, layer_of
from inbounds.torch import _conventions
from inbounds.torch._modules import volume


def build_gwc_volume(
    refimg_fea: Tensor, targetimg_fea: Tensor, maxdisp: int, num_groups: int
) -> Tensor:
    """The group-wise volume of GwcNet and IGEV, of shape (N, `num_groups`, `maxdisp`, H, W).

    It is the mean, over the channels of each group, of the reference at x times the target at
    x - d, and zero where x < d.
    """
    depth = integer_of("maxdisp", maxdisp, 1, LIMIT)
    groups, shape = integer_of("num_groups", num_groups, 1, 1 << 30), refimg_fea.shape
    if not torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        check_shape("targetimg_fea", targetimg_fea.shape, "`refimg_fea`", shape)
        if len(shape) != 4 or shape[1] % groups != 0:
            raise ValueError(
                f"`refimg_fea` has shape {tuple(shape)}, but must be (N, C, H, W) with C a multiple "
                f"of the {groups} groups"
            )
    batch, channels, height, width = shape
    a, b = (
        each.reshape(batch * groups, channels // groups, height, width)
        for each in (refimg_fea, targetimg_fea)
    )
    layer = layer_of((1, depth), 0, (1, -1), is_flownet=True)
    return volume(a, b, layer, "refimg_fea", "targetimg_fea").reshape(
        batch, groups, depth, height, width
    )


def FunctionCorrelation(tenOne: Tensor, tenTwo: Tensor, intStride: int | None = None) -> Tensor:
    """The correlation of pytorch-pwc, or with `intStride` that of pytorch-liteflownet."""
    stride = 1 if intStride is None else integer_of("intStride", intStride, 1, LIMIT // 3)
    reach = 4 if intStride is None else 3 * stride
    return volume(
        tenOne, tenTwo, _conventions.flownet(reach, 1, reach, stride, stride, 1), "tenOne", "tenTwo"
    )


class Resample2d(nn.Module):
    """FlowNet2's warp: `input1` at each pixel plus the flow `input2`, clamped at the border.

    The flow has shape (N, 2, H, W), with x first. Without `bilinear` the nearest pixel is taken.
    """

    def __init__(self, kernel_size: int = 1, bilinear: bool = True) -> None:
        super().__init__()
        if kernel_size != 1:
            raise ValueError(f"`kernel_size` is {kernel_size}, but only 1 is defined")
        self.kernel_size, self.bilinear = kernel_size, bilinear

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        if input1.dim() != 4 or input2.dim() != 4 or len(input2.unbind(1)) != 2:
            raise ValueError("the image must have shape (N, C, H, W), and the flow (N, 2, H, W)")
        if not input1.is_floating_point():
            raise TypeError("the image must have a floating dtype")
        # A half type could not tell the pixels of a wide image apart.
        dtype = torch.promote_types(input1.dtype, torch.float32)
        x, y = input2.to(dtype).unbind(1)
        x = x + torch.arange(x.shape[2], device=x.device)
        y = y + torch.arange(y.shape[1], device=y.device).unsqueeze(1)
        if not self.bilinear:
            x, y = (x + 0.5).floor(), (y + 0.5).floor()
        grid = torch.stack([(2 * x + 1) / input1.shape[3], (2 * y + 1) / input1.shape[2]], 3) - 1
        mode = "bilinear" if self.bilinear else "nearest"
        warped = functional.grid_sample(input1.to(dtype), grid, mode, "border", align_corners=False)
        return warped.masked_fill((x.isnan() | y.isnan()).unsqueeze(1), float("nan")).to(
            input1.dtype
        )


class ChannelNorm(nn.Module):
    """FlowNet2's Euclidean norm over the channels, of shape (N, 1, H, W). Its gradient at 0 is 0."""

    def __init__(self, norm_deg: int = 2) -> None:
        super().__init__()
        if norm_deg != 2:
            raise ValueError(f"`norm_deg` is {norm_deg}, but only 2 is defined")
        self.norm_deg = norm_deg

    def forward(self, input1: Tensor) -> Tensor:
        norm: Tensor = torch.linalg.vector_norm(input1, 2.0, [1], keepdim=True)
        return norm
