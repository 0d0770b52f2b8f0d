"""The layers that replace the correlation extensions."""

import copy
import inspect
import pickle
import random
import re

import formulas
import pytest
import torch
from test_correlation import passes
from test_torch import assert_same_derivatives
from torch.testing import assert_close

from inbounds.torch import (
    Correlation,
    CorrelationFunction,
    MmcvCorrelation,
    SpatialCorrelationSampler,
    spatial_correlation_sample,
)

FLOWNET = "pad_size={} kernel_size={} max_displacement={} stride1=1 stride2=2 corr_multiply=1"
SAMPLER = "kernel_size=1 {}=1 stride=1 padding=0 dilation=1 dilation_patch=1"


def test_the_signatures_are_those_of_the_originals():
    for function, want in {
        Correlation: FLOWNET.format(0, 0, 0),
        CorrelationFunction: FLOWNET.format(3, 3, 20),
        CorrelationFunction.apply: "input1 input2 " + FLOWNET.format(3, 3, 20),
        SpatialCorrelationSampler: SAMPLER.format("patch_size"),
        spatial_correlation_sample: "input1 input2 " + SAMPLER.format("patch_size"),
        MmcvCorrelation: SAMPLER.format("max_displacement"),
        MmcvCorrelation().forward: "input1 input2",
    }.items():
        parameters = inspect.signature(function).parameters.values()
        assert " ".join(str(each.replace(annotation=each.empty)) for each in parameters) == want


@pytest.mark.parametrize(
    ("layer", "parameters", "is_flat"),
    [
        (Correlation(4, 1, 4, 1, 1), {"window": (9, 9), "scale": 1 / 3}, True),
        (
            Correlation(pad_size=3, kernel_size=3, max_displacement=5, stride1=2, stride2=2),
            {"window": (5, 5), "step": (2, 2), "kernel_size": (3, 3), "stride": (2, 2)}
            | {"padding": (-2, -2), "scale": 1 / 27},
            True,
        ),
        (SpatialCorrelationSampler(), {"window": (1, 1)}, False),
        (
            SpatialCorrelationSampler((1, 2), (4, 3), (2, 1), 1, (1, 2), 2),
            {"window": (4, 3), "step": (2, 2), "kernel_size": (1, 2), "stride": (2, 1)}
            | {"padding": (1, 1), "dilation": (1, 2)},
            False,
        ),
        (MmcvCorrelation(), {"window": (3, 3)}, False),
        (
            MmcvCorrelation(2, 2, (1, 2), 1, 3, (2, 1)),
            {"window": (5, 5), "step": (2, 1), "kernel_size": (2, 2), "stride": (1, 2)}
            | {"padding": (1, 1), "dilation": (3, 3)},
            False,
        ),
    ],
)
def test_layers_and_their_copies(randn, layer, parameters, is_flat):
    def formula(a, b):
        volume = formulas.cost_volume(a, b, **parameters)
        return volume.flatten(1, 2) if is_flat else volume

    a, b = (randn((2, 3, 11, 12)).requires_grad_() for _ in range(2))
    assert_same_derivatives(layer, formula, a, b)
    for twin in [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))]:
        assert repr(twin) == repr(layer) and not twin.state_dict()
        assert torch.equal(twin(a, b), layer(a, b))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_functions_agree_with_the_layers(randn, is_compiled):
    flownet, sampler = (3, 3, 4, 1, 2, 1), (2, (3, 2), 1, 1, 2, 3)
    a, b = randn((2, 3, 8, 9)), randn((2, 3, 8, 9))
    for function, layer in [
        (lambda a, b: CorrelationFunction.apply(a, b, *flownet), Correlation(*flownet)),
        (lambda a, b: CorrelationFunction(*flownet)(a, b), Correlation(*flownet)),
        (
            lambda a, b: spatial_correlation_sample(a, b, *sampler),
            SpatialCorrelationSampler(*sampler),
        ),
    ]:
        if is_compiled:
            torch.compiler.reset()
            function = torch.compile(function, fullgraph=True, backend="aot_eager")
        tensors = a, b, randn(layer(a, b).shape)
        assert_close(passes(function, *tensors), passes(layer, *tensors), rtol=0, atol=0)


def test_an_argument_can_be_changed_later(randn):
    layer, a = MmcvCorrelation(), randn((1, 2, 4, 5))
    layer.max_displacement = 2
    with pytest.raises(ValueError, match="`stride` is 0"):
        layer.stride = 0
    assert repr(layer) == repr(MmcvCorrelation(max_displacement=2))
    assert layer(a, a).shape == (1, 5, 5, 4, 5)


def test_an_activation_in_place_needs_no_copy(randn):
    a = randn((1, 2, 4, 5)).requires_grad_()
    volume = torch.nn.functional.leaky_relu_(Correlation(1, 1, 1, 1, 1)(a, a))
    assert volume.grad_fn.name().startswith("LeakyRelu")


def test_bad_layers():
    for message, make in {
        "`kernel_size` is 0": Correlation,
        "`kernel_size` is 2, but must be odd": lambda: Correlation(kernel_size=2),
        "`kernel_size` is 4, but must be odd": lambda: CorrelationFunction(kernel_size=4),
        "`corr_multiply` is 0": lambda: Correlation(kernel_size=1, corr_multiply=0),
        "`stride2` is 0": lambda: Correlation(kernel_size=1, stride2=0),
        "`patch_size` is 0": lambda: SpatialCorrelationSampler(patch_size=0),
        "`dilation_patch` is -1": lambda: SpatialCorrelationSampler(dilation_patch=-1),
        "`max_displacement` is -1": lambda: MmcvCorrelation(max_displacement=-1),
    }.items():
        with pytest.raises(ValueError, match=re.escape(message)):
            make()
    with pytest.raises(TypeError, match=r"`max_displacement` is \(1, 2\), but must be one integer"):
        MmcvCorrelation(max_displacement=(1, 2))


def sampler_arguments(seed):
    choice = random.Random(seed).choice
    kernel_size, patch_size, stride, padding, dilation, step = (
        (choice(values), choice(values))
        for values in [(1, 2, 3), (1, 2, 3, 4, 5), (1, 2), (0, 1, 2), (1, 2), (1, 2, 3)]
    )
    return kernel_size, patch_size, stride, padding, dilation, step


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_against_spatial_correlation_sampler(randn, dtype):
    original = pytest.importorskip(
        "spatial_correlation_sampler", reason="needs spatial-correlation-sampler from PyPI"
    )
    common = [(1, 9, 1, 0, 1, 1), (1, 21, 1, 0, 1, 2), (1, 7, 2, 0, 1, 2), (1, (1, 33), 1, 0, 1, 1)]
    for arguments in [*common, *map(sampler_arguments, range(20))]:
        ours = SpatialCorrelationSampler(*arguments)
        tensors = [randn((2, 12, 13, 24), dtype) for _ in range(2)]
        tensors.append(randn(ours(*tensors).shape, dtype))
        got = passes(ours, *tensors)
        # Its CUDA forward pass centres an even patch with a step unlike all its other code.
        sides, steps = (torch.tensor(arguments[i]) for i in (1, 5))
        if ((sides % 2 == 0) & (steps > 1)).any():
            tensors = [tensor.cpu() for tensor in tensors]
        want = passes(original.SpatialCorrelationSampler(*arguments), *tensors)
        tolerance = 2000 * torch.finfo(dtype).eps
        assert_close(got, want, rtol=0, atol=tolerance, check_device=False)
