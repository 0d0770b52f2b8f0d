"""Gradients, compilation and export of `inbounds.signal` and `inbounds.ndimage`."""

import io
from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from inbounds import ndimage, signal

IMAGES = [(5, 6), (2, 3)]
CASES = {
    "full": (signal.convolve, IMAGES),
    "same": (partial(signal.correlate, mode="same", method="fft"), [(4, 3, 5), (2, 4, 2)]),
    "swapped": (partial(signal.correlate, mode="valid"), IMAGES[::-1]),
    "broadcast": (partial(signal.fftconvolve, axes=(0, 2)), [(4, 1, 5), (2, 3, 2)]),
    "outer product": (signal.fftconvolve, [(4, 1), (1, 3)]),
    "many taps": (partial(signal.convolve, mode="valid"), [(34, 35), (33, 33)]),
    "symm": (partial(signal.correlate2d, boundary="symm"), IMAGES),
    "fill": (partial(signal.convolve2d, mode="same", fillvalue=2), IMAGES),
    "mirror": (
        partial(ndimage.convolve, mode="mirror", origin=(-1, 1), axes=(0, 1)),
        [(5, 6, 2), (2, 3)],
    ),
    "gaussian": (partial(ndimage.gaussian_filter, sigma=0.8, order=(0, 1)), [(5, 6)]),
    "uniform": (ndimage.uniform_filter, [(5, 6)]),
    "sobel": (ndimage.sobel, [(5, 6)]),
    "down": (partial(signal.upfirdn, down=3), [(11,), (2, 20)]),
    "up": (partial(signal.upfirdn, up=5, down=2, axis=0), [(3,), (6, 2)]),
    "common factor": (partial(signal.upfirdn, up=4, down=6, mode="antireflect"), [(29,), (7,)]),
    "few outputs": (partial(signal.upfirdn, up=7, down=9), [(4,), (2,)]),
    "window": (lambda x, h: signal.resample_poly(x, 3, 2, window=h, padtype="mean"), [(9,), (8,)]),
    "designed": (partial(signal.resample_poly, up=2, down=3), [(12,)]),
    "listed": (partial(signal.resample_poly, up=2, down=3, window=[1.0, 2, 1]), [(12,)]),
}


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("name", CASES)
def test_gradients(randn, name, dtype):
    function, shapes = CASES[name]
    inputs = [randn(shape, torch.float64) for shape in shapes]
    if dtype.is_complex:
        inputs = [torch.complex(own, randn(own.shape, own.dtype)) for own in inputs]
    inputs = [own.requires_grad_() for own in inputs]
    with torch.no_grad():
        expected = function(*inputs)
    assert_close(function(*inputs), expected)
    options = {"fast_mode": True, "nondet_tol": 1e-12}
    assert gradcheck(function, inputs, check_forward_ad=True, **options)
    assert gradgradcheck(function, inputs, **options)


@pytest.mark.parametrize(
    "name",
    ["full", "broadcast", "fill", "mirror", "gaussian", "uniform", "common factor", "designed"],
)
def test_compile(randn, name):
    function, shapes = CASES[name]
    inputs = [randn(shape).requires_grad_() for shape in shapes]
    torch.compiler.reset()
    compiled = torch.compile(lambda *own: function(*own), fullgraph=True, backend="aot_eager")
    results = [each(*inputs) for each in (compiled, function)]
    assert_close(*results)
    assert_close(*[torch.autograd.grad(result.square().sum(), inputs) for result in results])


def test_an_exported_program_serves_any_size(randn):
    class Model(torch.nn.Module):
        def forward(self, x, h):
            return signal.upfirdn(h[0], signal.convolve(x, h, "same"), 2, 3)

    h, sizes = randn((3, 3)), ({0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}, None)
    file = io.BytesIO()
    torch.export.save(torch.export.export(Model(), (randn((8, 9)), h), dynamic_shapes=sizes), file)
    file.seek(0)
    x = randn((20, 31))
    assert_close(torch.export.load(file).module()(x, h), Model()(x, h))


def test_vmap_and_half_types(randn):
    x, h = randn((3, 8, 9)), randn((3, 3))
    assert_close(torch.vmap(ndimage.convolve, (0, None))(x, h), ndimage.convolve(x, h, axes=(1, 2)))
    x, h = x[0].bfloat16(), h.bfloat16()
    assert_close(signal.convolve(x, h), signal.convolve(x.float(), h.float()).bfloat16())
