"""Arrays as people pass them give the result of a clean one, bit for bit."""

import gc

import numpy as np
import pytest
import torch
from assertions import assert_array_equal

import inbounds

SHAPE = (2, 4, 8, 12)


def results(x, to_numpy, **options):
    """Every operation, with `x` in every place where it fits."""
    volume = inbounds.cost_volume(x, x, (2, 2), **options)
    outputs = [
        inbounds.convolve(x, x[1, 2, 3], "same", **options),
        inbounds.depth_mask(x, **options),
        volume,
        *inbounds.cost_volume_backward(x, x, x[:, :, None], (4, 1), **options),
    ]
    return [to_numpy(output) for output in outputs]


def assert_like_clean(x, to_numpy, **options):
    clean = np.array(to_numpy(x), np.float32, order="C")
    assert clean.shape == SHAPE
    wanted = results(clean, np.asarray, device="cpu")
    for got, want in zip(results(x, to_numpy, **options), wanted, strict=True):
        assert_array_equal(got, want, strict=True)


@pytest.fixture
def values(rng):
    values = rng.standard_normal((4, 8, 16, 25), np.float32)
    values[:, :, 1, 2] = -np.inf
    return values


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def corner(array):
    return array[:2, :4, :8, :12]


VIEWS = {
    "sliced": lambda xp, x: x[2:, 1:5, 1:9, 1:13],
    "stepped": lambda xp, x: x[::2, ::2, ::2, 1::2],
    "transposed": lambda xp, x: x[:2, :4, :12, :8].swapaxes(2, 3),
    "broadcast": lambda xp, x: xp.broadcast_to(x[:1, :4, :8, :1], SHAPE),
}
NUMPY_VIEWS = VIEWS | {"reversed": lambda xp, x: corner(x)[::-1, :, ::-1, ::-1]}
HOST_FORMS = {
    "fortran": lambda xp, x: np.asfortranarray(corner(x)),
    "read-only": lambda xp, x: read_only(corner(x).copy()),
    "byte-swapped": lambda xp, x: corner(x).astype(x.dtype.newbyteorder()),
    "unaligned": lambda xp, x: unaligned(corner(x)),
    "field": lambda xp, x: field_of_records(corner(x)),
    "subclass": lambda xp, x: corner(x).view(np.recarray),
}
TENSOR_FORMS = {
    "channels_last": lambda xp, x: corner(x).contiguous(memory_format=torch.channels_last),
    "lazily negated": lambda xp, x: torch.complex(corner(x), corner(x)).conj().imag,
    "parameter": lambda xp, x: torch.nn.Parameter(corner(x), requires_grad=False),
}


@pytest.mark.parametrize("form", NUMPY_VIEWS | HOST_FORMS)
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_numpy(request, values, form, place):
    if place == "cuda":
        request.getfixturevalue("gpu")
    assert_like_clean((NUMPY_VIEWS | HOST_FORMS)[form](np, values), np.asarray, device=place)


@pytest.mark.parametrize("form", VIEWS | TENSOR_FORMS)
def test_torch(values, form, device):
    x = (VIEWS | TENSOR_FORMS)[form](torch, torch.tensor(values, device=device))
    assert_like_clean(x, lambda tensor: tensor.numpy(force=True))


@pytest.mark.parametrize("form", NUMPY_VIEWS)
def test_cupy(values, form, cupy):
    assert_like_clean(NUMPY_VIEWS[form](cupy, cupy.asarray(values)), cupy.asnumpy)


def test_unaligned_gpu_tensor(values, cuda, cupy):
    memory = cupy.asarray(np.frombuffer(b"\0" + corner(values).tobytes(), np.uint8))
    x = torch.from_dlpack(cupy.ndarray(SHAPE, cupy.float32, memory.data + 1))
    assert_array_equal(inbounds.convolve(x[1:, :, ::2], [1]).cpu(), corner(values)[1:, :, ::2])


def test_unaligned_tensor(values):
    memory = bytearray(b"\0" + corner(values).tobytes())
    x = torch.frombuffer(memory, dtype=torch.float32, offset=1).view(SHAPE)
    assert_like_clean(x, torch.Tensor.numpy)
    assert_array_equal(inbounds.depth_mask(x, out=x), corner(values) != -np.inf)


def test_unaligned_cupy_array(values, cupy):
    memory = cupy.asarray(np.frombuffer(b"\0" + corner(values).tobytes(), np.uint8))
    assert_like_clean(cupy.ndarray(SHAPE, cupy.float32, memory.data + 1), cupy.asnumpy)


@pytest.fixture(params=["float16", "float64"])
def integers(request, rng):
    """In the other sizes of element. Their sums are exact, whatever the kernel."""
    return rng.integers(-4, 5, (4, 8, 16, 25)).astype(request.param)


def assert_correlates_like(x, clean, to_numpy, **options):
    def correlated(x, **options):
        gradients = inbounds.cost_volume_backward(x, x, x[:, :, None], (4, 1), **options)
        return inbounds.cost_volume(x, x, 3, **options), *gradients

    for got, want in zip(correlated(x, **options), correlated(clean, device="cpu"), strict=True):
        assert_array_equal(to_numpy(got), want, strict=True)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_numpy_in_other_dtypes(request, integers, place):
    if place == "cuda":
        request.getfixturevalue("gpu")
    for form in (NUMPY_VIEWS | HOST_FORMS).values():
        x = form(np, integers)
        assert_correlates_like(x, np.array(x, integers.dtype, order="C"), np.asarray, device=place)


def test_cupy_in_other_dtypes(integers, cupy):
    for form in NUMPY_VIEWS.values():
        assert_correlates_like(form(cupy, cupy.asarray(integers)), form(np, integers), cupy.asnumpy)
    clean, shift = corner(integers), integers.itemsize // 2
    memory = cupy.asarray(np.frombuffer(bytes(shift) + clean.tobytes(), np.uint8))
    x = cupy.ndarray(SHAPE, clean.dtype, memory.data + shift)
    assert_correlates_like(x, clean, cupy.asnumpy)


def test_unaligned_tensors_in_other_dtypes(integers):
    clean, shift = corner(integers), integers.itemsize // 2
    memory = bytearray(bytes(shift) + clean.tobytes())
    x = torch.frombuffer(memory, dtype=getattr(torch, clean.dtype.name), offset=shift)
    assert_correlates_like(x.view(SHAPE), clean, torch.Tensor.numpy)


def test_a_strided_out_is_written_and_nothing_around_it(backend):
    canvas = backend(np.full((3, 4), 7))
    inbounds.depth_mask(backend([[-np.inf, 1]] * 2), out=canvas[::2, 1:3].T, **backend.options)
    assert_array_equal(backend.to_numpy(canvas), [[7, 0, 0, 7], [7] * 4, [7, 1, 1, 7]])


@pytest.mark.parametrize("form", ["byte-swapped", "field"])
def test_an_unusual_out(values, form):
    out = HOST_FORMS[form](np, values)
    assert inbounds.depth_mask(out, out=out) is out
    assert_array_equal(out, corner(values) != -np.inf)


def test_temporaries(backend):
    ones = backend(np.ones(100_000))
    outputs = [
        inbounds.convolve(ones * k, ones[:9] * 2, "valid", **backend.options) for k in range(50)
    ]
    gc.collect()
    for k, output in enumerate(outputs):
        assert_array_equal(backend.to_numpy(output), 18 * k)
