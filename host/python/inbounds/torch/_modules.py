"""Layers and functions with the arguments of the extensions that they replace."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.jit import is_scripting  # type: ignore[attr-defined]

from inbounds._arguments import Pair, renamed
from inbounds._arrays.tensors import TENSORS
from inbounds._call import call
from inbounds._declaration import Parameters
from inbounds._ops.cost_volume.declarations import VOLUME
from inbounds._ops.cost_volume.layer import pack, unpack
from inbounds.torch import _conventions


def volume(
    input1: Tensor, input2: Tensor, layer: Parameters, a: str = "input1", b: str = "input2"
) -> Tensor:
    """`a` and `b` are what an error calls the inputs."""
    try:
        result: Tensor = call(VOLUME, TENSORS, (input1, input2), layer)
    except (TypeError, ValueError) as error:
        raise renamed(error, a=a, b=b) from None
    return result


def upgraded(state: dict[str, Any], is_flownet: bool) -> dict[str, Any]:
    """Release 0.1.0 pickled the parameters as a list."""
    if isinstance(state["_geometry"], list):
        packed = {"geometry": state["_geometry"], "scale": 1.0, "is_flownet": is_flownet}
        return state | {"_geometry": unpack(packed)}
    return state


class Layer(nn.Module):
    """Keeps its arguments as attributes, and converts them when one is set, not at each call."""

    def __init__(self, convention: Callable[..., Parameters], **arguments: Any) -> None:
        super().__init__()
        self._convention, self._names = convention, tuple(arguments)
        self._configure(convention(**arguments))
        vars(self).update(arguments)

    def _configure(self, layer: Parameters) -> None:
        """TorchScript can read only the last two."""
        self._geometry = layer
        self._packed, self._is_flownet = pack(layer)["geometry"], layer["is_flownet"]

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_names", ()):
            self._configure(self._convention(**self._arguments() | {name: value}))
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(state, state["_convention"] is _conventions.flownet)
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._configure(self._geometry)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        if is_scripting():
            result: Tensor = torch.ops.inbounds.cost_volume(
                input1, input2, self._packed, 1.0, self._is_flownet
            )
        else:
            result = volume(input1, input2, self._geometry)
        return result

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._arguments().items())


class Correlation(Layer):
    """The correlation layer of FlowNet2, PWC-Net and ARFlow.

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
        super().__init__(
            _conventions.flownet,
            pad_size=pad_size,
            kernel_size=kernel_size,
            max_displacement=max_displacement,
            stride1=stride1,
            stride2=stride2,
            corr_multiply=corr_multiply,
        )


class CorrelationFunction:
    """`Correlation` as a function, in both of the forms that the extensions have.

    They are `CorrelationFunction.apply(input1, input2, pad_size, ...)` and
    `CorrelationFunction(pad_size, ...)(input1, input2)`. It is not a `torch.autograd.Function`,
    since PyTorch refuses the second form for those.
    """

    def __init__(
        self,
        pad_size: int = 3,
        kernel_size: int = 3,
        max_displacement: int = 20,
        stride1: int = 1,
        stride2: int = 2,
        corr_multiply: int = 1,
    ) -> None:
        self._geometry = _conventions.flownet(
            pad_size, kernel_size, max_displacement, stride1, stride2, corr_multiply
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(state, True))

    def __call__(self, input1: Tensor, input2: Tensor) -> Tensor:
        return volume(input1, input2, self._geometry)

    @staticmethod
    def apply(
        input1: Tensor,
        input2: Tensor,
        pad_size: int = 3,
        kernel_size: int = 3,
        max_displacement: int = 20,
        stride1: int = 1,
        stride2: int = 2,
        corr_multiply: int = 1,
    ) -> Tensor:
        geometry = _conventions.flownet(
            pad_size, kernel_size, max_displacement, stride1, stride2, corr_multiply
        )
        return volume(input1, input2, geometry)


class SpatialCorrelationSampler(Layer):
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
        super().__init__(
            _conventions.sampler,
            kernel_size=kernel_size,
            patch_size=patch_size,
            stride=stride,
            padding=padding,
            dilation=dilation,
            dilation_patch=dilation_patch,
        )


def spatial_correlation_sample(
    input1: Tensor,
    input2: Tensor,
    kernel_size: Pair = 1,
    patch_size: Pair = 1,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    dilation_patch: Pair = 1,
) -> Tensor:
    """`SpatialCorrelationSampler` as a function."""
    geometry = _conventions.sampler(
        kernel_size, patch_size, stride, padding, dilation, dilation_patch
    )
    return volume(input1, input2, geometry)


class MmcvCorrelation(Layer):
    """`mmcv.ops.Correlation`: `SpatialCorrelationSampler` with a patch of 2 * `max_displacement` + 1."""

    def __init__(
        self,
        kernel_size: Pair = 1,
        max_displacement: int = 1,
        stride: Pair = 1,
        padding: Pair = 0,
        dilation: Pair = 1,
        dilation_patch: Pair = 1,
    ) -> None:
        super().__init__(
            _conventions.mmcv,
            kernel_size=kernel_size,
            max_displacement=max_displacement,
            stride=stride,
            padding=padding,
            dilation=dilation,
            dilation_patch=dilation_patch,
        )
