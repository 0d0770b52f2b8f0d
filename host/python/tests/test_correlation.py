"""The correlation layer against its formula, in every dtype and layout."""

import itertools
import random
from functools import partial

import formulas
import pytest
import torch
from torch.nn.functional import avg_pool2d
from torch.testing import assert_close

import inbounds
from inbounds._declaration import DECLARED
from inbounds.torch import Correlation, SpatialCorrelationSampler

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: str(dtype)[6:])

# What real networks use, and so what has kernels of its own.
COMMON = {
    "7x7": {"window": (7, 7)},
    "9x9": {"window": (9, 9), "scale": 0.125},
    "21x21": {"window": (21, 21), "step": (2, 2)},
    "strided": {"window": (7, 7), "step": (2, 2), "stride": (2, 2)},
    "stereo": {"window": (1, 21), "first_displacement": (0, 0), "step": (1, -1)},
}
every_common_layer = pytest.mark.parametrize("layer", COMMON.values(), ids=COMMON)


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def sliced(tensor):
    """The same values, at an odd address and with NaN between the rows."""
    canvas = tensor.new_full([length + 3 for length in tensor.shape], torch.nan)
    return canvas[tuple(slice(1, 1 + length) for length in tensor.shape)].copy_(tensor)


def repeated(tensor):
    """The first value everywhere, with strides of zero."""
    return tensor.flatten()[0].expand(tensor.shape)


def flat_channels_last(volume):
    return channels_last(volume.flatten(1, 2)).unflatten(1, volume.shape[1:3])


LAYOUTS = [torch.clone, channels_last, sliced]
UPSTREAM_LAYOUTS = [torch.clone, flat_channels_last, sliced, repeated]


def random_problem(randn, shape, layer, dtype):
    meta = torch.empty(shape, device="meta")
    volume_shape = inbounds.cost_volume(meta, meta, **layer).shape
    return [randn(each, dtype) for each in (shape, shape, volume_shape)]


def passes(function, a, b, upstream):
    """The volume and both gradients."""
    inputs = a.detach().requires_grad_(), b.detach().requires_grad_()
    volume = function(*inputs)
    return volume.detach(), *torch.autograd.grad(volume, inputs, upstream)


def our_passes(layer, *tensors):
    return passes(partial(inbounds.cost_volume, **layer), *tensors)


def exact_passes(layer, *tensors):
    return passes(partial(formulas.cost_volume, **layer), *(t.cpu().double() for t in tensors))


def checker(layer, *tensors):
    """Allows one rounding to the dtype, and the error of a sum in float32 or float64."""
    dtype, exact = tensors[0].dtype, exact_passes(layer, *tensors)
    magnitudes = exact_passes(layer, *(tensor.abs() for tensor in tensors))
    own, of_sums = torch.finfo(dtype), torch.finfo(torch.promote_types(dtype, torch.float32))

    def check(results):
        for i, (got, want, magnitude) in enumerate(zip(results, exact, magnitudes, strict=True)):
            assert (got.dtype, got.shape) == (dtype, want.shape)
            allowed = own.eps * (want.abs() / 2 + own.tiny) + 16 * of_sums.eps * magnitude.abs()
            is_wrong = ~((got.cpu().double() - want).abs() <= allowed)
            assert not is_wrong.any(), f"result {i} at {is_wrong.nonzero()[0]} of {layer}"

    return check


@every_dtype
@pytest.mark.parametrize("seed", range(40))
def test_a_sweep_of_all_parameters(randn, dtype, seed):
    choice = random.Random(seed).choice

    def pair(*values):
        return choice(values), choice(values)

    layer = {
        "window": pair(1, 2, 3, 4, 5),
        "first_displacement": choice([None, pair(*range(-6, 4))]),
        "step": pair(1, 1, 2, 3, -1, -2),
        "kernel_size": pair(1, 1, 2, 3),
        "stride": pair(1, 1, 2, 3),
        "padding": pair(0, 0, 1, 3, -1),
        "dilation": pair(1, 2),
        "scale": choice([1.0, 0.1, -3.0]),
    }
    shape = (choice([1, 2, 3]), choice([1, 3, 8, 17]), *pair(*range(7, 21)))
    a, b, upstream = random_problem(randn, shape, layer, dtype)
    tensors = choice(LAYOUTS)(a), choice(LAYOUTS)(b), choice(UPSTREAM_LAYOUTS)(upstream)
    checker(layer, *tensors)(our_passes(layer, *tensors))


@every_dtype
@every_common_layer
@pytest.mark.parametrize("shape", [(1, 16, 12, 40), (2, 19, 9, 35)], ids=["round", "awkward"])
def test_common_layers_in_every_layout(randn, dtype, layer, shape):
    a, b, upstream = random_problem(randn, shape, layer, dtype)
    check = checker(layer, a, b, upstream)
    for images, weights in itertools.product(LAYOUTS, UPSTREAM_LAYOUTS[:3]):
        check(our_passes(layer, images(a), images(b), weights(upstream)))
    for images in LAYOUTS[:2]:
        volume = inbounds.cost_volume(images(a), images(b), **layer)
        learnt_a, learnt_b = (images(each).requires_grad_() for each in (a, b))
        inbounds.cost_volume(learnt_a, images(b), **layer).backward(upstream)
        inbounds.cost_volume(images(a), learnt_b, **layer).backward(upstream)
        check([volume, learnt_a.grad, learnt_b.grad])


@every_dtype
def test_a_row_of_192_disparities(randn, dtype):
    layer = COMMON["stereo"] | {"window": (1, 192)}
    a, b, upstream = random_problem(randn, (1, 8, 2, 210), layer, dtype)
    tensors = a, b, repeated(upstream)
    checker(layer, *tensors)(our_passes(layer, *tensors))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_are_summed_in_float32(device, dtype):
    # A sum in either half type would stop growing by 2048.
    ones = torch.ones(1, 4096, 2, 2, dtype=dtype, device=device)
    assert (inbounds.cost_volume(ones, ones, 9)[0, 4, 4] == 4096).all()


def test_float64_keeps_a_scale_that_float32_cannot(device):
    one = torch.ones(1, 1, 1, 1, dtype=torch.float64, device=device)
    for scale in (0.1, 1e-50, 1e300):
        assert inbounds.cost_volume(one, one, 1, scale=scale).item() == scale


@pytest.mark.parametrize(
    "layer",
    [
        Correlation(1, 1, 1, 1, 1),
        Correlation(3, 3, 2, 2, 2),
        SpatialCorrelationSampler((2, 1), (2, 3), (1, 2), 1, 2, (2, 1)),
        partial(inbounds.cost_volume, window=(1, 3), first_displacement=0, step=-1, scale=0.3),
    ],
    ids=["flownet", "stride1=2", "sampler", "stereo"],
)
@pytest.mark.parametrize("learnt", ["ab", "a", "b"])
def test_numerical_derivatives(randn, layer, learnt):
    inputs = [randn((1, 2, 3, 4), torch.float64).requires_grad_(name in learnt) for name in "ab"]
    assert torch.autograd.gradcheck(layer, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(layer, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("learnt", ["abu", "au", "b"])
def test_numerical_derivatives_of_the_backward_function(randn, learnt):
    layer = {"window": (2, 3), "scale": 0.3}
    tensors = random_problem(randn, (1, 2, 3, 4), layer, torch.float64)
    inputs = [t.requires_grad_(name in learnt) for name, t in zip("abu", tensors, strict=True)]
    backward = partial(inbounds.cost_volume_backward, **layer)
    assert torch.autograd.gradcheck(backward, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(backward, inputs, fast_mode=True)


def test_the_flownet_kernel_is_not_displaced(device):
    ones = torch.ones(1, 1, 3, 3, device=device)
    assert Correlation(0, 3, 0, 1, 1)(ones, ones).tolist() == [[[[1.0]]]]


@pytest.mark.parametrize("shape", [(16, 64, 64, 64), (16, 8, 128, 128)])
def test_the_gradient_of_a_sum(randn, device, shape):
    # One image is enough work for the CPU.
    shape = shape if device == "cuda" else (1, *shape[1:])
    a, b = (randn(shape).requires_grad_() for _ in range(2))
    Correlation(4, 1, 4, 1, 1)(a, b).sum().backward()
    for own, other in [(a, b), (b, a)]:
        assert_close(own.grad, avg_pool2d(other, 9, 1, 4, divisor_override=shape[1]))


def test_an_even_patch_with_a_step(device):
    b = torch.arange(1.0, 10.0, device=device).view(1, 1, 1, 9)
    layer = SpatialCorrelationSampler(patch_size=(1, 4), dilation_patch=2)
    assert layer(torch.ones_like(b), b)[0, 0, :, 0, 4].tolist() == [3, 5, 7, 9]


@every_dtype
def test_a_map_smaller_than_the_window(device, dtype):
    ones = torch.ones(1, 1, 5, 7, dtype=dtype, device=device)
    u, v, y, x = torch.meshgrid(*map(torch.arange, (9, 9, 5, 7)), indexing="ij")
    is_inside = (0 <= y + u - 4) & (y + u - 4 < 5) & (0 <= x + v - 4) & (x + v - 4 < 7)
    assert torch.equal(inbounds.cost_volume(ones, ones, 9)[0].cpu(), is_inside.to(dtype))


@pytest.mark.parametrize("shape", [(0, 2, 4, 5), (2, 0, 4, 5), (2, 3, 0, 5)])
def test_empty_images(randn, shape):
    upstream = randn((shape[0], 9, *shape[2:]))
    volume, *gradients = passes(Correlation(1, 1, 1, 1, 1), randn(shape), randn(shape), upstream)
    assert torch.equal(volume, torch.zeros_like(upstream))
    assert [gradient.shape for gradient in gradients] == [shape] * 2


@every_dtype
@every_common_layer
def test_nan_and_infinity_spoil_only_their_windows(randn, dtype, layer):
    # The window of the middle pixel lies within the image.
    side = 44 if layer["window"][1] == 21 else 16
    clean = random_problem(randn, (1, 3, side, side + 4), layer, dtype)
    ones = [torch.ones_like(tensor) for tensor in clean]
    unspoiled = {each: our_passes(layer, *map(each, clean[:2]), clean[2]) for each in LAYOUTS[:2]}
    for which, readers in [(0, (0, 2)), (1, (0, 1)), (2, (1, 2))]:
        marks = torch.zeros_like(clean[which], dtype=torch.bool)
        marks[tuple(length // 2 for length in marks.shape)] = True
        # How many terms of each result hold the marked value.
        counts = exact_passes(layer, *ones[:which], marks, *ones[which + 1 :])
        for (layout, before), bad in itertools.product(unspoiled.items(), [torch.nan, torch.inf]):
            tensors = [layout(clean[0]), layout(clean[1]), clean[2].clone()]
            tensors[which].masked_fill_(marks, bad)
            for i, got in enumerate(our_passes(layer, *tensors)):
                is_spoiled = (counts[i] != 0).to(got.device) & (i in readers)
                assert torch.equal(~got.isfinite(), is_spoiled), (which, layout, bad, i)
                ulp = torch.finfo(dtype).eps
                assert_close(got[~is_spoiled], before[i][~is_spoiled], rtol=ulp, atol=1e-3)


@every_dtype
@every_common_layer
def test_results_repeat_bit_for_bit(randn, dtype, layer):
    tensors = random_problem(randn, (2, 70, 10, 14), layer, dtype)
    first = our_passes(layer, *tensors)
    for _ in range(3):
        assert all(map(torch.equal, our_passes(layer, *tensors), first))


@pytest.fixture
def native_calls(monkeypatch):
    """The native operations for gradients that have run."""
    calls = []

    class Recorder:
        def __init__(self, operation):
            self.name, self.native = operation.name, operation.native

        def __getattr__(self, name):
            return getattr(self.native, name)

        def shortcut(self, *arguments):
            result = self.native.shortcut(*arguments)
            calls.extend([self.name] * (result is not None))
            return result

        def launch(self, *arguments):
            calls.append(self.name)
            self.native.launch(*arguments)

    for operation in DECLARED:
        if operation.name.startswith("cost_volume_gradient"):
            monkeypatch.setattr(operation, "native", Recorder(operation))
    return calls


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("learnt", ["ab", "a", "b"])
def test_one_call_gives_each_gradient_in_the_layout_of_its_input(
    randn, native_calls, is_compiled, learnt
):
    layer = Correlation(1, 1, 1, 1, 1)
    if is_compiled:
        torch.compiler.reset()
        layer = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for layouts in itertools.permutations(LAYOUTS[:2]):
        images = {name: each(randn((2, 3, 4, 5))) for name, each in zip("ab", layouts, strict=True)}
        inputs = [images[name].requires_grad_() for name in learnt]
        volume = layer(*images.values())
        native_calls.clear()
        gradients = torch.autograd.grad(volume.sum(), inputs)
        assert native_calls == [
            "cost_volume_gradients" if learnt == "ab" else "cost_volume_gradient"
        ]
        assert volume.is_contiguous()
        assert [each.stride() for each in gradients] == [each.stride() for each in inputs]


def test_the_backward_function_makes_one_call(backend, native_calls):
    a = backend(torch.ones(2, 3, 3, 3).numpy())
    b, upstream = a.swapaxes(1, 3), a[:, None, :1]
    gradients = inbounds.cost_volume_backward(a, b, upstream, 1, **backend.options)
    assert native_calls == ["cost_volume_gradients"]
    strides = [getattr(each, "strides", None) or each.stride() for each in gradients]
    assert [each.index(min(each)) for each in strides] == [3, 1]


@every_dtype
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("upstream_layout", [*LAYOUTS, repeated])
def test_only_the_results_are_allocated(cuda, dtype, layout, upstream_layout):
    ones = partial(torch.ones, dtype=dtype, device=cuda)
    # Each result is a whole number of the allocator's small blocks.
    a, b = layout(ones(2, 16, 16, 32)), layout(ones(2, 16, 16, 32))
    upstream = upstream_layout(ones(2, 81, 16, 32))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()["allocated_bytes.all.allocated"]
    held = torch.cuda.memory_allocated()
    size = sum(each.nbytes for each in passes(Correlation(4, 1, 4, 1, 1), a, b, upstream))
    assert torch.cuda.max_memory_allocated() - held <= size
    assert torch.cuda.memory_stats()["allocated_bytes.all.allocated"] - before == size
