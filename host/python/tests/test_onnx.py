"""Exports to standard ONNX operators, and runs the result at other sizes."""

import pytest
import torch
from blocks import CASES, inputs
from torch import nn
from torch.testing import assert_close

import inbounds
import inbounds.torch as layers

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.flownet, self.mmcv = layers.Correlation(1, 1, 2, 2, 2), layers.MmcvCorrelation()
        self.sampler = layers.SpatialCorrelationSampler((1, 2), (2, 3), (1, 2), 1, 2, (2, 1))
        self.warp, self.norm = layers.Resample2d(), layers.ChannelNorm()

    def forward(self, a, b, coords):
        stereo = inbounds.cost_volume(a, b, (1, 4), first_displacement=0, step=(1, -1), scale=0.5)
        return (
            inbounds.row_lookup(a, b[..., 1:], coords, 1, 1),
            self.flownet(a, b),
            self.mmcv(a, b),
            self.sampler(a, b),
            stereo,
            self.norm(self.warp(a, coords)),
        )


class Filters(nn.Module):
    def __init__(self):
        super().__init__()
        self.taps, self.bank = nn.Parameter(torch.randn(4)), nn.Parameter(torch.randn(6, 1, 12))

    def forward(self, a, b, coords):
        return (
            inbounds.convolve(a, self.taps, "same"),
            inbounds.correlate(a, self.taps, "full", axis=2),
            inbounds.convolve(a, self.bank, "valid"),
            inbounds.correlate(a, b, lags=range(-2, 3)),
            inbounds.convolve(a, coords[:, :1], "valid"),
            inbounds.convolve(a.double(), [1, -1], lags=range(1, 4)),
            inbounds.convolve1d(a, self.taps, axis=2, origin=1),
            inbounds.correlate1d(a, self.taps, mode="constant", cval=2.0),
        )


NETWORKS = {"layers": Layers, "filters": Filters}
NETWORKS |= {name: CASES[name].network for name in ("torchvision", "igev", "group-wise")}


@pytest.mark.parametrize("is_dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize("name", NETWORKS)
def test_export(name, is_dynamo, tmp_path):
    torch.manual_seed(0)
    network, path, names = (
        NETWORKS[name]().eval(),
        str(tmp_path / "model.onnx"),
        ["a", "b", "coords"],
    )
    if is_dynamo:
        free = {"dynamic_shapes": [dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)] * 3}
    else:
        free = {
            "dynamic_axes": {name: {0: "n", 2: "h", 3: "w"} for name in names},
            "opset_version": 17,
        }
    torch.onnx.export(
        network, inputs(torch.randn, 3, 7, 9), path, input_names=names, dynamo=is_dynamo, **free
    )
    assert {node.domain for node in onnx.load(path).graph.node} == {""}

    session = onnxruntime.InferenceSession(path)
    for sizes in [(1, 10, 21), (4, 6, 8)]:
        given = dict(zip(names, inputs(torch.randn, *sizes), strict=True))
        if name not in ("layers", "filters"):
            given["coords"][0, 0, 0, :3] = torch.tensor([1e30, -torch.inf, torch.nan])
        got, want = (
            session.run(None, {key: each.numpy() for key, each in given.items()}),
            network(**given),
        )
        want = want if isinstance(want, tuple) else (want,)
        assert_close(tuple(map(torch.from_numpy, got)), want, rtol=1e-4, atol=1e-4, equal_nan=True)
