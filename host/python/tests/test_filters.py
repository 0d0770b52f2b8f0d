"""`convolve` and `correlate` against SciPy, on every kind of array."""

import copy
import itertools
import re

import numpy as np
import pytest
import scipy.signal
import torch
from assertions import assert_allclose, assert_array_equal

import inbounds

NAMES, MODES = ["convolve", "correlate"], ["full", "same", "valid"]
METHODS = ["auto", "direct", "fft"]
TOLERANCES = {"float32": 2e-4, "float64": 1e-12, "complex64": 4e-4, "complex128": 2e-12}
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def normal(rng, shape, dtype):
    real, imaginary = rng.standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def call(backend, name, x, h, *arguments, **options):
    arrays = backend.make(x), backend.make(h)
    result = getattr(inbounds, name)(*arrays, *arguments, **options, **backend.options)
    assert type(result) is type(arrays[0])
    return backend.to_numpy(result)


def exactly(name, x, h, mode="full"):
    wide = np.result_type(x, h, np.float64)
    return getattr(scipy.signal, name)(x.astype(wide), h.astype(wide), mode, "direct")


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_random_sizes(backend, rng, dtype):
    for name, mode, method, _ in itertools.product(NAMES, MODES, METHODS, range(3)):
        x, h = (normal(rng, int(2 ** rng.uniform(0, 13)), dtype) for _ in range(2))
        got = call(backend, name, x, h, mode, method)
        assert got.dtype == dtype
        scale = max(1, min(len(x), len(h)) / 1000)
        assert_allclose(got, exactly(name, x, h, mode), rtol=0, atol=scale * TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
@pytest.mark.parametrize("method", METHODS)
def test_integers_are_exact_and_wrap(backend, rng, dtype, method):
    for samples, taps in [(50, 7), (1500, 1200)]:
        x, h = (rng.integers(-(2**63), 2**63, n).astype(dtype) for n in (samples, taps))
        if dtype == "bool":
            x, h = rng.random(samples) < 0.1, rng.random(taps) < 0.1
        assert_array_equal(
            call(backend, "convolve", x, h, "full", method), np.convolve(x, h), strict=True
        )


def test_a_count_of_true_terms_does_not_wrap(backend):
    ones = np.ones(256, bool)
    assert call(backend, "correlate", ones, ones, "valid").tolist() == [True]


def test_mixed_dtypes_promote_as_in_numpy(backend):
    for one, other in itertools.product(
        [*TOLERANCES, "float16", "bool", "int8", "uint8", "int64"], repeat=2
    ):
        x, h = np.array([3, 0, 100]).astype(one), np.array([2, 1]).astype(other)
        want = np.convolve(x.astype(np.result_type(x, h)), h.astype(np.result_type(x, h)))
        assert_array_equal(call(backend, "convolve", x, h), want, strict=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("method", METHODS)
def test_halves_are_summed_in_float32(device, dtype, method):
    ones = torch.ones(8192, dtype=dtype, device=device)
    got = inbounds.convolve(ones, ones[:4096], "valid", method)
    assert got.dtype == dtype and (got == 4096).all()
    assert inbounds.convolve(ones.half(), ones[:1].bfloat16()).dtype == torch.float32


def test_lists_are_read_as_scipy_reads_them_but_beside_a_floating_tensor():
    for x, h in [([1, 2], (3, 2**40)), (np.ones(2, np.float32), [0.1]), (range(3), [1j]), (3, 4)]:
        assert_array_equal(inbounds.convolve(x, h), scipy.signal.convolve(x, h), strict=True)
    ones = torch.ones(2)
    assert inbounds.convolve(ones, [0.1]).dtype == inbounds.convolve([1], ones).dtype == ones.dtype
    assert inbounds.convolve(ones, [1j]).dtype == torch.complex64
    assert inbounds.convolve(ones.byte(), [-300]).tolist() == [-300, -300]


@pytest.mark.parametrize("method", METHODS)
def test_nan_and_infinity_reach_only_their_own_outputs(backend, rng, method):
    assert_array_equal(
        call(backend, "convolve", *np.array([[1, np.nan]] * 2), "full", method), [1, np.nan, np.nan]
    )
    x = np.ones(1000, np.float32)
    x[500] = np.nan
    assert np.isnan(call(backend, "convolve", x, x[:200], "full", method)).sum() == 200
    for samples, taps in [(30_000, 300), (30_000, 6000), (700, 9000)]:
        x, h = normal(rng, samples, "float64"), normal(rng, taps, "float64")
        x[rng.integers(samples, size=4)] = [np.inf, np.inf, -np.inf, np.nan]
        h[rng.integers(taps)] = 0
        assert_allclose(
            call(backend, "convolve", x, h, "full", method), np.convolve(x, h), atol=1e-10
        )


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize(
    ("x_shape", "h_shape", "axis"),
    [
        ((40, 3), (5,), 0),
        ((3, 40, 2), (5,), -2),
        ((3, 40), (3, 5), 1),
        ((40,), (3, 5), -1),
        ((40,), (5, 3), 0),
        ((2, 1, 40), (3, 5), 2),
        ((2, 3, 4, 9), (3, 50, 1), 2),
        ((2, 3, 4, 2, 9), (2, 1, 4, 1, 3), 4),
        ((0, 9), (3,), 1),
    ],
)
def test_rows_and_filters_broadcast(backend, rng, method, x_shape, h_shape, axis):
    x, h = normal(rng, x_shape, "complex128"), normal(rng, h_shape, "complex128")
    got = call(backend, "correlate", x, h, "same", method, axis=axis)
    axis = axis % got.ndim - got.ndim
    rows = [a if a.ndim == 1 else np.moveaxis(a, axis, -1) for a in (x, h)]
    batch = np.broadcast_shapes(*(a.shape[:-1] for a in rows))
    x, h = (np.broadcast_to(a, (*batch, a.shape[-1])) for a in rows)
    got = np.moveaxis(got, axis, -1)
    assert got.shape == x.shape
    for row in np.ndindex(batch):
        assert_allclose(got[row], exactly("correlate", x[row], h[row], "same"), atol=1e-12)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("method", METHODS)
def test_a_range_of_lags(backend, rng, name, method):
    x, h = normal(rng, 5000, "float64"), normal(rng, 4000, "float64")
    first = scipy.signal.correlation_lags(5000, 4000)[0] if name == "correlate" else 0
    padded = np.pad(exactly(name, x, h), 10_000)
    for lags in [range(-20, 21), range(4990, 9100), range(-4005, -3990), range(7, 7), range(7, 3)]:
        want = padded[np.array(lags, int) - first + 10_000]
        assert_allclose(call(backend, name, x, h, method=method, lags=lags), want, atol=1e-11)


def test_out_receives_the_result_even_over_an_input(backend):
    x, h, out = backend([1, 2, 3, 4]), backend([1, 10]), backend([[0, 7]] * 4)
    column = out[:, 0]
    assert inbounds.convolve(x, h, "same", out=column, **backend.options) is column
    assert inbounds.convolve(x, h, "same", out=x, **backend.options) is x
    assert_array_equal(backend.to_numpy(out), [[1, 7], [12, 7], [23, 7], [34, 7]])
    assert_array_equal(backend.to_numpy(x), [1, 12, 23, 34])


def test_complex_numbers_in_unusual_forms(device):
    z = torch.tensor([1 + 2j, 3 - 1j], device=device)
    assert torch.equal(
        inbounds.convolve(z.conj(), z), inbounds.convolve(z.conj().resolve_conj(), z)
    )
    half_aligned = np.arange(9, dtype=np.float32)[1:].view(np.complex64)
    got = inbounds.convolve(half_aligned, np.complex64([1]), device=device)
    assert_array_equal(got, half_aligned, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "complex128", "float16", "int32"])
@pytest.mark.parametrize("taps", [3, 700, 6000])
def test_a_prepared_filter_stands_for_its_taps(backend, rng, dtype, taps):
    x, h = (normal(rng, n, dtype) for n in (200_000, taps))
    given = backend.make(h.copy())
    prepared = inbounds.PreparedFilter(given)
    given[...] = 0
    for name, mode in [("convolve", "same"), ("correlate", "full")]:
        got = getattr(inbounds, name)(backend.make(x), prepared, mode, "fft", **backend.options)
        want = getattr(scipy.signal, name)(x.astype(complex), h.astype(complex), mode, "fft")
        assert backend.to_numpy(got).dtype == dtype
        assert_allclose(backend.to_numpy(got), want, rtol=1e-3 * (dtype == "float16"), atol=4e-4)
    wider = inbounds.convolve(backend.make(np.ones(1, complex)), prepared, **backend.options)
    assert_array_equal(backend.to_numpy(wider), h)


def test_a_prepared_spectrum_is_what_the_call_uses(cuda):
    x, h = torch.randn(1 << 20, device=cuda), torch.randn(1000, device=cuda)
    prepared = inbounds.PreparedFilter(h)
    prepared._spectrum[0].zero_()
    assert not inbounds.convolve(x, prepared).any()
    assert inbounds.convolve(x, prepared, method="direct").all()


@pytest.mark.parametrize(("shape", "axis"), [((3, 700), -1), ((700, 3), 0), ((2, 700, 3), 1)])
def test_a_prepared_filter_for_each_channel(randn, shape, axis):
    x, h = randn([20_000 if length == 700 else length for length in shape]), randn(shape)
    prepared, options = inbounds.PreparedFilter(h, axis=axis), {"method": "fft", "axis": axis}
    for signal in (x, torch.stack([x, -x]).flip(-1)):
        options["axis"] = axis % x.ndim - x.ndim
        want = inbounds.convolve(signal, h, **options)
        torch.testing.assert_close(
            inbounds.convolve(signal, prepared, **options), want, rtol=0, atol=1e-3
        )
    if h.is_cuda:
        prepared._spectrum[0].zero_()
        assert not inbounds.convolve(x, prepared, **options).any()
    across = inbounds.convolve(h, prepared, method="fft", axis=axis + 1)
    torch.testing.assert_close(across, inbounds.convolve(h, h, method="fft", axis=axis + 1))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    ("rows", "filters", "axis"), [((), (), -1), ((2,), (2,), 0), ((), (3,), -1)]
)
def test_small_chunks_through_a_long_filter(backend, rng, dtype, rows, filters, axis):
    x, h = (
        normal(rng, (*own, n), dtype).swapaxes(axis, -1)
        for own, n in ((rows, 14_000), (filters, 4500))
    )
    x[(3000, 1) if rows else 3000] = np.nan
    streaming = inbounds.StreamingFilter(backend.make(h / 70), "same", axis=axis, **backend.options)
    parts = []
    for chunk in np.split(x, np.sort([*rng.integers(9000, size=20), 12_000, 12_001, 13_000]), axis):
        parts.append(backend.to_numpy(streaming.push(backend.make(chunk.copy()))))
        if len(parts) == 19:
            streaming = copy.deepcopy(streaming)
    is_on_cpu = backend.options != {"device": "cuda"} and "cpu" in str(
        getattr(backend([0]), "device", "cpu")
    )
    assert (streaming._partitions is not None) == is_on_cpu
    got = np.concatenate([*parts, backend.to_numpy(streaming.finish())], axis)
    want = inbounds.convolve(x, h / 70, "same", axis=axis)
    assert_allclose(got, want, rtol=0, atol=1e-5 if dtype == "float32" else 1e-13, strict=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("shape", "axis"), [((900,), -1), ((900, 2), 0), ((2, 30), 1), ((0,), 0)])
def test_chunks_give_the_result_of_one_call(backend, rng, mode, shape, axis):
    x, h = normal(rng, shape, "float32"), backend.make(normal(rng, 64, "float32"))
    streaming = inbounds.StreamingFilter(h, mode, "direct", axis=axis, **backend.options)
    want = inbounds.convolve(backend.make(x), h, mode, "direct", axis=axis, **backend.options)
    for cuts in (12, 0):
        parts = []
        for chunk in np.split(x, np.sort(rng.integers(shape[axis] + 1, size=cuts)), axis):
            reused = backend.make(chunk.copy())
            parts.append(backend.to_numpy(streaming.push(reused)))
            reused[...] = np.nan
        got = np.concatenate([*parts, backend.to_numpy(streaming.finish())], axis)
        assert_allclose(got, backend.to_numpy(want), rtol=0, atol=1e-5, strict=True)


def test_a_stream_keeps_its_own_taps_and_its_dtype():
    h, weight = torch.tensor([1.0, 10.0]), torch.ones(2, requires_grad=True)
    streaming = inbounds.StreamingFilter(h)
    h.zero_()
    parts = [streaming.push(chunk) for chunk in ([], [1.0], 2 * weight, 3 * weight)]
    torch.cat(parts).sum().backward()
    assert weight.grad.tolist() == [55, 25]
    assert torch.equal(torch.cat(parts), torch.tensor([1.0, 12, 22, 23, 33]))
    on_host = inbounds.StreamingFilter(np.float32([1, 10]))
    assert {on_host.push(chunk).dtype.name for chunk in ([], np.float32([1]), [])} == {"float32"}
    with pytest.raises(ValueError, match="needs at least one tap"):
        inbounds.StreamingFilter([])


def test_a_bad_chunk_loses_nothing():
    streaming = inbounds.StreamingFilter([1, 10])
    with pytest.raises(ValueError, match="no chunk was pushed"):
        streaming.finish()
    assert streaming.push([[1, 2]]).tolist() == [[1, 12]]
    with pytest.raises(ValueError, match=re.escape("rows of shape (2,), but the last had (1,)")):
        streaming.push([[1], [2]])
    assert streaming.push([[3]]).tolist() == [[23]] and streaming.finish().tolist() == [[30]]


def test_a_long_host_signal_passes_through_the_gpu_in_pieces(gpu, rng):
    x, h = normal(rng, (3_000_001, 2), "float32"), normal(rng, 300, "float32")
    want = scipy.signal.oaconvolve(x.astype(float), h[:, None], "same", axes=0)
    assert_allclose(inbounds.convolve(x, h, "same", axis=0, device="cuda"), want, atol=2e-4)


def test_bad_arguments(backend):
    x, rows = backend([1, 2]), backend(np.ones((3, 2)))
    for kind, message, given, options in [
        (ValueError, "`h` has shape (0,), but needs at least one tap", (x, []), {}),
        (ValueError, "`h` has shape (2, 2), which does not broadcast", (rows, rows[:2]), {}),
        (ValueError, "`h` has shape (3, 2), which lacks axis", (rows[None], rows), {"axis": 0}),
        (ValueError, "`x` has no axis", (backend(1), x), {}),
        (ValueError, "`axis` is 1, but the result has 1 dim", (x, x), {"axis": 1}),
        (ValueError, "`mode` is 'wrap'", (x, x, "wrap"), {}),
        (ValueError, "`mode` is (0, 1)", (x, x, (0, 1)), {}),
        (ValueError, "`method` is 'fast'", (x, x, "full", "fast"), {}),
        (ValueError, "`lags` is range(0, 4, 2)", (x, x), {"lags": range(0, 4, 2)}),
        (ValueError, "`lags` and `mode='same'`", (x, x, "same"), {"lags": range(2)}),
        (TypeError, "`lags` is a int", (x, x), {"lags": 2}),
        (ValueError, "`out` has shape (2,), but the result has shape (3,)", (x, x), {"out": x}),
        (TypeError, "but the result is complex", (x, [1j]), {"out": x}),
        (TypeError, "`h` is object, but must be", (x, [2**70]), {}),
    ]:
        with pytest.raises(kind, match=re.escape(message)):
            inbounds.convolve(*given, **options)
    with pytest.raises(TypeError, match="`x` is float128"):
        inbounds.convolve(np.ones(2, np.longdouble), [1])
    with pytest.raises(
        ValueError, match=re.escape("`h` has shape (3, 0), but needs at least one tap")
    ):
        inbounds.PreparedFilter(rows[:, :0])
