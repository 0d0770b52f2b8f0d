"""Layers with the arguments of the extensions that they replace."""

from torch import Tensor, nn

from inbounds._layer import Pair, geometry_of, pair_of
from inbounds.torch import _ops


class Correlation(nn.Module):
    """The correlation layer of FlowNet2 and PWC-Net.

    It compares each pixel of `input1` with the pixels of `input2` up to `max_displacement` away, in
    steps of `stride2`, and averages over the channels and the kernel. Inputs of shape (N, C, H, W)
    give (N, displacements, height, width). As in the original, the default `kernel_size` is not
    usable: it must be odd.
    """

    def __init__(
        self,
        pad_size: int = 0,
        kernel_size: int = 0,
        max_displacement: int = 0,
        stride1: int = 1,
        stride2: int = 2,
        corr_multiply: int = 1,
    ) -> None:
        super().__init__()
        for name, value, least in [
            ("pad_size", pad_size, 0),
            ("kernel_size", kernel_size, 1),
            ("max_displacement", max_displacement, 0),
            ("stride1", stride1, 1),
            ("stride2", stride2, 1),
        ]:
            pair_of(name, value, least)
        if kernel_size % 2 == 0:
            raise ValueError(f"`kernel_size` is {kernel_size}, but must be odd")
        if corr_multiply != 1:
            raise ValueError(f"`corr_multiply` is {corr_multiply}, but only 1 is defined")
        self.pad_size, self.kernel_size = pad_size, kernel_size
        self.max_displacement, self.corr_multiply = max_displacement, corr_multiply
        self.stride1, self.stride2 = stride1, stride2

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        reach, step, size = self.max_displacement // self.stride2, self.stride2, self.kernel_size
        padding = self.pad_size - self.max_displacement
        # Built by hand: the constructor has checked the values, and the op checks them again.
        window, first, stride = 2 * reach + 1, -reach * step, self.stride1
        geometry = [window, window, first, first, step, step, size, size, stride, stride]
        geometry += [padding, padding, 1, 1]
        return _ops.cost_volume(input1, input2, geometry, 1 / (size * size), True).flatten(1, 2)

    def extra_repr(self) -> str:
        names = ("pad_size", "kernel_size", "max_displacement", "stride1", "stride2")
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class SpatialCorrelationSampler(nn.Module):
    """The layer of spatial-correlation-sampler.

    It compares each pixel of `input1` with a patch of `patch_size` pixels of `input2`, which lie
    `dilation_patch` apart, and sums over the channels and the kernel. Inputs of shape (N, C, H, W)
    give (N, patch rows, patch columns, height, width). Each argument is one integer or a pair.
    """

    def __init__(
        self,
        kernel_size: Pair = 1,
        patch_size: Pair = 1,
        stride: Pair = 1,
        padding: Pair = 0,
        dilation: Pair = 1,
        dilation_patch: Pair = 1,
    ) -> None:
        super().__init__()
        self.kernel_size, self.patch_size, self.stride = kernel_size, patch_size, stride
        self.padding, self.dilation, self.dilation_patch = padding, dilation, dilation_patch
        pair_of("patch_size", patch_size, 1)
        pair_of("dilation_patch", dilation_patch, 1)
        self._geometry()

    def _geometry(self) -> list[int]:
        return geometry_of(
            self.patch_size,
            None,
            self.dilation_patch,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
        )

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return _ops.cost_volume(input1, input2, self._geometry(), 1.0, False)

    def extra_repr(self) -> str:
        names = ("kernel_size", "patch_size", "stride", "padding", "dilation", "dilation_patch")
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)
