import formulas
import numpy as np
import pytest
import torch
from assertions import assert_allclose, assert_array_equal

import inbounds

LAYERS = [
    {"window": (9, 9)},
    {"window": (4, 3), "step": (2, 3), "scale": 0.5},
    {"window": (1, 12), "first_displacement": (0, -11), "padding": (-1, 2)},
    {"window": (2, 5), "step": (-2, -1)},
    {"window": (3, 2), "kernel_size": (3, 2), "stride": (2, 1), "dilation": (1, 2)},
]


@pytest.mark.parametrize("shape", [(3, 7), (2, 1, 3, 7), (2,) * 8 + (7,), (0, 7)])
def test_leading_axes_are_a_batch(backend, rng, shape):
    x = backend(rng.integers(-9, 9, shape))
    got = backend.read(inbounds.convolve(x, backend([1, 10]), "valid", **backend.options), x)
    values = backend.to_numpy(x)
    assert_array_equal(got, values[..., 1:] + 10 * values[..., :-1], strict=True)


def test_an_empty_signal_gives_an_empty_result(backend):
    assert tuple(inbounds.convolve(backend([]), [1, 2], **backend.options).shape) == (0,)


def test_a_list_follows_the_other_argument(backend):
    h = backend([1, 10])
    got = inbounds.convolve([1, 2], h, **backend.options)
    assert_array_equal(backend.to_numpy(got), [1, 12, 20])
    assert type(got) is type(h)


def test_depth_mask(backend):
    values, want = [[-np.inf, np.inf], [np.nan, -1]], [[0, 1], [1, 1]]
    depth, out = backend(values), backend(np.full((2, 2), 7))
    assert_array_equal(backend.read(inbounds.depth_mask(depth, **backend.options), depth), want)
    assert inbounds.depth_mask(depth, out=out, **backend.options) is out
    assert inbounds.depth_mask(depth, out=depth, **backend.options) is depth
    assert_array_equal([backend.to_numpy(out), backend.to_numpy(depth)], [want, want])
    row = backend([-np.inf, 5])
    inbounds.depth_mask(row[None], out=row.reshape(1, 2), **backend.options)
    assert_array_equal(backend.to_numpy(row), [0, 1])
    assert inbounds.depth_mask(backend(-np.inf), **backend.options).shape == ()


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    ("dtype", "rtol", "atol"),
    [("float32", 0, 1e-4), ("float64", 0, 1e-12), ("float16", 5e-4, 1e-4)],
)
def test_cost_volume_and_its_gradients(backend, rng, layer, dtype, rtol, atol):
    images = rng.standard_normal((2, 2, 5, 11, 16)).astype(dtype)
    exact = [torch.tensor(image, dtype=torch.float64, requires_grad=True) for image in images]
    volume = formulas.cost_volume(*exact, **layer)
    upstream = rng.standard_normal(volume.shape).astype(dtype)
    wanted = [volume.detach(), *torch.autograd.grad(volume, exact, torch.tensor(upstream).double())]

    a, b, options = *map(backend.make, images), layer | backend.options
    gradients = inbounds.cost_volume_backward(a, b, backend.make(upstream), **options)
    for got, want in zip([inbounds.cost_volume(a, b, **options), *gradients], wanted, strict=True):
        assert_allclose(backend.read(got, a), want.numpy(), rtol, atol)
