"""`inbounds.signal` and `inbounds.ndimage` against SciPy, on seeded random calls."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import inbounds
from inbounds import ndimage, signal

BOUNDARIES = ["reflect", "constant", "nearest", "mirror", "wrap"]
EXTENSIONS = [
    *("constant", "wrap", "edge", "smooth", "line"),
    *("symmetric", "reflect", "antisymmetric", "antireflect"),
]


def values(rng, shape, dtype):
    if np.dtype(dtype).kind in "iu":
        return rng.integers(0, 100, shape).astype(dtype)
    parts = rng.standard_normal((2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0], dtype)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def compare(backend, module, name, *arguments, method=None, **options):
    theirs = getattr(getattr(scipy, module.__name__.split(".")[1]), name)
    expected = theirs(*arguments, **options)
    given = [backend.make(own.copy()) if isinstance(own, np.ndarray) else own for own in arguments]
    own = {**backend.options, **({"method": method} if method else {})}
    result = getattr(module, name)(*given, **options, **own)
    assert type(result) is type(given[0])
    result = backend.to_numpy(result)
    case = f"{name} of {[getattr(own, 'shape', own) for own in arguments]}, {options}, {method}"
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), case
    rounding = np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=10)
    np.testing.assert_allclose(result, expected, 0, 200 * rounding * scale, err_msg=case)


DTYPES = ["float32", "float64", "complex64", "uint8", "int16", "int64"]


def test_signal_along_every_axis(backend, rng):
    for _ in range(60):
        rank, dtype = rng.integers(1, 4), pick(rng, DTYPES)
        small = rng.integers(1, 6, rank)
        shapes = [small + rng.integers(0, 12, rank), small][:: pick(rng, [1, 1, -1])]
        x, h = (values(rng, shape, dtype) for shape in shapes)
        mode = pick(rng, ["full", "same", "valid"])
        for name in ("convolve", "correlate"):
            expected = getattr(scipy.signal, name)(x, h, mode, "direct")
            for method in ("direct", "fft"):
                arrays = map(backend.make, (x, h))
                got = backend.to_numpy(
                    getattr(signal, name)(*arrays, mode, method, **backend.options)
                )
                assert got.dtype == expected.dtype
                np.testing.assert_allclose(got, expected, 0, 1e-4 * (got.dtype.kind in "fc"))
        compare(backend, signal, pick(rng, ["fftconvolve", "oaconvolve"]), x, h, mode)


def test_axes_and_broadcasting(backend, rng):
    for _ in range(40):
        axes = tuple(int(axis) for axis in rng.permutation(4)[: rng.integers(1, 4)])
        shapes = np.where(rng.random((2, 4)) < 0.3, 1, rng.integers(2, 5, 4))
        shapes[0, axes] += rng.integers(0, 9, len(axes)) * (shapes[0, axes] > 1)
        x, h = (values(rng, shape, "float64") for shape in shapes)
        compare(backend, signal, "fftconvolve", x, h, pick(rng, ["full", "same", "valid"]), axes)


def test_two_dimensions_with_a_boundary(backend, rng):
    for _ in range(60):
        dtype, small = pick(rng, DTYPES), rng.integers(1, 7, 2)
        shapes = [small + rng.integers(0, 30, 2), small][:: pick(rng, [1, 1, -1])]
        x, h = (values(rng, shape, dtype) for shape in shapes)
        how = pick(rng, ["full", "same", "valid"]), pick(rng, ["fill", "wrap", "symm"]), 3
        compare(backend, signal, pick(rng, ["convolve2d", "correlate2d"]), x, h, *how)


def test_integers_keep_all_their_bits(backend):
    x, fill = np.int64([[2**62 + 1, 3], [-5, 2**53 + 1]]), 2**60 + 1
    compare(backend, signal, "convolve2d", x, np.int64([[1, 2], [3, 1]]), fillvalue=fill)
    flags = backend.make(np.array([[True, False], [False, False]]))
    expected = np.pad([[True]], (0, 2))
    np.testing.assert_array_equal(backend.to_numpy(signal.convolve(flags, flags)), expected)


def test_ndimage_along_several_axes(backend, rng):
    for _ in range(80):
        rank, dtype = rng.integers(1, 4), pick(rng, [*DTYPES, "uint16"])
        axes = tuple(int(axis) for axis in rng.permutation(rank)[: rng.integers(1, rank + 1)])
        x = values(rng, rng.integers(6, 40, rank), dtype)
        h = rng.random(rng.integers(1, 6, len(axes)))
        h[rng.random(h.shape) < 0.2] = 0
        h /= max(h.sum(), 1)
        if x.dtype.kind == "f":
            x.flat[rng.integers(x.size, size=2)] = pick(rng, [np.nan, np.inf, 0])
        origin = int(rng.integers(-(min(h.shape) // 2), (min(h.shape) + 1) // 2))
        options = {"mode": pick(rng, BOUNDARIES), "cval": 7.5, "origin": origin, "axes": axes}
        name, method = pick(rng, ["convolve", "correlate"]), pick(rng, ["direct", "fft"])
        compare(backend, ndimage, name, x, h, method=method, **options)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32"])
@pytest.mark.parametrize("shape", [(70, 90), (40, 30, 3), (500,)])
def test_flat_images_are_truncated_as_in_scipy(backend, rng, dtype, shape):
    """There every sum is within a rounding of a whole number, so the order of its terms shows."""
    x = np.full(shape, rng.integers(50, 250), dtype)
    x[len(x) // 2 :] -= 9
    for sigma in (1, 8, 60):
        compare(backend, ndimage, "gaussian_filter", x, sigma)
    for size in (3, 7, 10):
        compare(backend, ndimage, "uniform_filter", x, size)
        compare(backend, ndimage, "convolve", x, np.full((size,) * x.ndim, size**-x.ndim))


def test_separable_filters(backend, rng):
    for _ in range(30):
        rank, dtype = int(rng.integers(1, 4)), pick(rng, DTYPES)
        x, axis = values(rng, rng.integers(1, 50, rank), dtype), int(rng.integers(-rank, rank))
        each = {"mode": [pick(rng, BOUNDARIES) for _ in range(rank)], "cval": 2.0}
        one = {"mode": each["mode"][0], "cval": 2.0, "axis": axis}
        sigmas, order = [pick(rng, [0, 0.7, 2.5]) for _ in range(rank)], int(rng.integers(4))
        compare(backend, ndimage, "gaussian_filter", x, sigmas, **each)
        compare(backend, ndimage, "uniform_filter", x, rng.integers(1, 9, rank).tolist(), **each)
        compare(backend, ndimage, "uniform_filter1d", x, 4, origin=-2, **one)
        if dtype != "uint8":
            compare(backend, ndimage, "gaussian_filter1d", x, 1.5, order=order, radius=5, **one)
            compare(backend, ndimage, "sobel", x, axis, **each)


def test_the_output_may_be_the_input(backend, rng):
    x, h = values(rng, (50, 60), "float32"), values(rng, (3, 4), "float32")
    for name, argument in (("convolve", h), ("gaussian_filter", 1.5), ("uniform_filter", 1)):
        own = backend.make(x.copy())
        assert getattr(ndimage, name)(own, argument, output=own, **backend.options) is own
        expected = getattr(scipy.ndimage, name)(x, argument)
        np.testing.assert_allclose(backend.to_numpy(own), expected, atol=1e-5)


@pytest.mark.parametrize("mode", EXTENSIONS)
def test_upfirdn(backend, rng, mode):
    for _ in range(12):
        rank, dtype = int(rng.integers(1, 4)), pick(rng, DTYPES)
        x, h = (
            values(rng, rng.integers(2, 20, rank), dtype),
            values(rng, [rng.integers(1, 50)], dtype),
        )
        up, down = rng.integers(1, 8, 2).tolist()
        compare(
            backend, signal, "upfirdn", h, x, up, down, int(rng.integers(-rank, rank)), mode, 1.5
        )


@pytest.mark.parametrize("padtype", ["constant", "line", "mean", "median", "minimum", "maximum"])
def test_resample_poly(backend, rng, padtype):
    for up, down, window in (
        (160, 147, ("kaiser", 5.0)),
        (1, 3, "hann"),
        (4, 6, 8.0),
        (2, 2, "hann"),
    ):
        x = values(rng, (200, 2), pick(rng, ["float32", "float64", "int16"]))
        compare(backend, signal, "resample_poly", x, up, down, window=window, padtype=padtype)
    compare(backend, signal, "resample_poly", x, 3, 2, 1, values(rng, [8], "float64"), padtype)


def test_unusual_arguments(backend, rng):
    white = np.full((30, 30), 255, "uint8")
    for sigma in np.arange(1, 4, 0.25, dtype="float32"):
        compare(backend, ndimage, "gaussian_filter", white, sigma)
    compare(backend, ndimage, "convolve", np.ones((2, 2)), np.array([[np.nan, 1.0]]))
    x = values(rng, [1000], "float64")
    compare(backend, signal, "resample_poly", x, 2, 1, window=("kaiser", np.array(5.0)))


def test_the_documented_cases(backend):
    ones, image = backend(np.ones((3, 3))), np.ones((200, 200))
    same = signal.convolve(ones, ones, "same", **backend.options)
    assert backend.read(same, ones).tolist() == [[4, 6, 4], [6, 9, 6], [4, 6, 4]]
    resampled = signal.upfirdn([1, 1, 1], backend([1, 2, 3]), 3, 2, **backend.options)
    assert backend.to_numpy(resampled).tolist() == [1, 1, 2, 3, 3]
    image[100, 100] = np.nan
    for method in ("auto", "direct", "fft"):
        result = signal.convolve(
            backend(image), backend(np.ones((31, 31))), "same", method, **backend.options
        )
        assert np.isnan(backend.to_numpy(result)).sum() == 961


def test_any_strides(rng):
    x, h = values(rng, (60, 50, 4), "float32"), values(rng, (5, 4, 2), "float32")
    for view in (
        lambda a: a[::-1, ::2],
        np.asfortranarray,
        lambda a: a.astype(">f4"),
        np.transpose,
    ):
        for function in (
            signal.convolve,
            ndimage.correlate,
            lambda x, h: signal.upfirdn(h[0, 0], x, 2, 3, 1),
        ):
            plain = [np.ascontiguousarray(view(own), "f4") for own in (x, h)]
            np.testing.assert_allclose(function(view(x), view(h)), function(*plain), atol=1e-5)


IMAGE = np.ones((4, 5))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "have 2 and 1 axes", lambda: signal.convolve(IMAGE, [1, 2])),
        (
            ValueError,
            "`in2` has shape (0, 2), but cannot",
            lambda: signal.correlate(IMAGE, IMAGE[:0, :2]),
        ),
        (TypeError, "`in1` is object", lambda: signal.fftconvolve(IMAGE.astype(object), IMAGE)),
        (
            ValueError,
            "`boundary` is 'edge'",
            lambda: signal.convolve2d(IMAGE, IMAGE, boundary="edge"),
        ),
        (
            ValueError,
            "could not cast `fillvalue`",
            lambda: signal.convolve2d([[1]], [[1]], fillvalue=np.nan),
        ),
        (ValueError, "a filter along 9 axes", lambda: signal.convolve(*np.ones((2,) * 10))),
        (ValueError, "`mode` is 'zero'", lambda: signal.upfirdn([1], [1], mode="zero")),
        (IndexError, "`axis` is 2, but `x` has 2", lambda: signal.resample_poly(IMAGE, 2, 1, 2)),
        (
            RuntimeError,
            "`sigma` has 3 values, but 2",
            lambda: ndimage.gaussian_filter(IMAGE, [1, 1, 1]),
        ),
        (RuntimeError, "`size` is 0", lambda: ndimage.uniform_filter1d(IMAGE, 0)),
        (ValueError, "`inbounds.signal` or", lambda: inbounds.convolve(IMAGE, IMAGE[:2])),
    ],
)
def test_errors_name_their_cause(error, message, call):
    with pytest.raises(error, match=re.escape(message)):
        call()


def test_the_dask_example(rng):
    dask = pytest.importorskip("dask.array", reason="needs Dask")
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/blur_dask.py"))
    x = values(rng, (40, 50, 30), "float32")
    result = example["blurred"](dask.from_array(x, chunks=(16, 25, 30)), 2).compute()
    np.testing.assert_allclose(result, scipy.ndimage.gaussian_filter(x, 2), atol=1e-6)
