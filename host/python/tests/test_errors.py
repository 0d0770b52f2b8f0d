import re
import tracemalloc

import numpy as np
import pytest
import torch

import inbounds
from inbounds import _native
from inbounds.__main__ import READ_PAST_END
from inbounds._arrays import host, kind_of


def raises(kind, message):
    return pytest.raises(kind, match=re.escape(message))


@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", "bool", "complex64"])
def test_other_dtypes_are_never_cast(backend, dtype):
    good, bad = backend(np.ones((1, 1, 2, 2))), backend.make(np.ones((1, 1, 2, 2), dtype))
    for name, call in {
        "depth": lambda: inbounds.depth_mask(bad),
        "out": lambda: inbounds.depth_mask(good, out=bad),
    }.items():
        with pytest.raises(TypeError, match=f"`{name}` is (torch.)?{dtype}, but only float32"):
            call()
    for name, call in {
        "b": lambda: inbounds.cost_volume(good, bad, 1),
        "upstream": lambda: inbounds.cost_volume_backward(good, good, bad[None], 1),
    }.items():
        with pytest.raises(TypeError, match=f"`{name}` is (torch.)?{dtype}, but `a` is .*float32"):
            call()
    if not dtype.startswith("float"):
        with pytest.raises(TypeError, match=f"`a` is (torch.)?{dtype}, but must be one of"):
            inbounds.cost_volume(bad, bad, 1)


def test_the_inputs_of_a_layer_must_be_alike(device):
    a = torch.ones(1, 2, 3, 4, device=device, requires_grad=True)
    for b, kind, message in [
        (a[..., :3], ValueError, "`input2` has shape (1, 2, 3, 3), but `input1` has shape (1, 2,"),
        (a.bfloat16(), TypeError, "`input2` is torch.bfloat16, but `input1` is torch.float32"),
        (a.to("meta"), ValueError, f"`input2` is on meta, but `input1` is on {a.device}"),
        (None, TypeError, "`input2` is a NoneType, but must be a tensor"),
    ]:
        with raises(kind, message):
            inbounds.torch.Correlation(1, 1, 1, 1, 1)(a, b)
    with raises(ValueError, f"`upstream` is on meta, but `a` is on {a.device}"):
        inbounds.cost_volume_backward(a, a, torch.ones(1, 1, 1, 3, 4, device="meta"), 1)
    with raises(ValueError, "`input1` has shape (4,), but must be (N, C, H, W)"):
        inbounds.torch.Correlation(1, 1, 1, 1, 1)(a[0, 0, 0], a[0, 0, 0])


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        ([2**24 + 1], ValueError, "`depth` holds 16777217, which float32 cannot represent"),
        ([0.5, -(2**24) - 1], ValueError, "`depth` holds -16777217"),
        ([np.ones(2)], TypeError, "`depth` is a list that holds a ndarray of float64"),
        ([torch.ones(2)], TypeError, "`depth` is a list that holds a Tensor"),
        ([1.0, 1e39], ValueError, "`depth` holds 1e+39"),
        ([1e-50], ValueError, "`depth` holds 1e-50"),
        ([[1], [1, 2]], ValueError, "`depth` is not a rectangular array"),
        ([1j], TypeError, "`depth` must hold real numbers"),
        ("text", TypeError, "`depth` is <U4"),
        (None, TypeError, "`depth` is object"),
        (np.ma.ones(2, np.float32), TypeError, "`depth` is a masked array"),
        (torch.ones(2).to_sparse(), TypeError, "`depth` is torch.sparse_coo"),
    ],
)
def test_values_that_are_not_float32(values, kind, message):
    with raises(kind, message):
        inbounds.depth_mask(values)


def test_bad_shapes_and_parameters(backend):
    x, image = backend([1, 2]), backend(np.ones((1, 1, 4, 4)))
    for message, call in {
        "`out` has shape (1,), but `depth`": lambda: inbounds.depth_mask(x, out=backend([1])),
        "`a` has shape (2,)": lambda: inbounds.cost_volume(x, x, 3),
        "`b` has shape (2,), but `a` has shape": lambda: inbounds.cost_volume(image, x, 3),
        "`upstream` has shape (2,)": lambda: inbounds.cost_volume_backward(image, image, x, 3),
        "`window` is -3": lambda: inbounds.cost_volume(image, image, -3),
        "`stride` is (1, 0)": lambda: inbounds.cost_volume(image, image, 3, stride=(1, 0)),
        "`step` is 1000000000000000000000": lambda: inbounds.cost_volume(
            image, image, 3, step=10**21
        ),
        "`step` is (1, 0), but must not be zero": lambda: inbounds.cost_volume(
            image, image, 3, step=(1, 0)
        ),
        "reaches past 16384 pixels": lambda: inbounds.cost_volume(image, image, 21, step=2000),
        "`kernel_size` spans 5": lambda: inbounds.cost_volume(image, image, 3, kernel_size=5),
        "`scale` is 1e-50": lambda: inbounds.cost_volume(image, image, 3, scale=1e-50),
        "`scale` is 1e300": lambda: inbounds.cost_volume(image, image, 3, scale=1e300),
        "`scale` is inf": lambda: inbounds.cost_volume(image, image, 3, scale=np.inf),
    }.items():
        with raises(ValueError, message):
            call()
    with raises(TypeError, "`scale` is a Tensor"):
        inbounds.cost_volume(image, image, 3, scale=torch.ones(()))
    for window in [2.5, (1, 2, 3), "33", None]:
        with raises(TypeError, f"`window` is {window!r}, but must be one integer or two"):
            inbounds.cost_volume(image, image, window)


def test_an_error_names_the_callers_own_argument():
    image = torch.ones(1, 1, 8, 8)
    with raises(ValueError, "`pad_size` must be at least 17 larger, or `max_displacement`"):
        inbounds.torch.Correlation(0, 1, 20, 1, 2)(image, image)
    with pytest.raises(ValueError, match=r"`h` has shape \(9, 9\).*Only axis -1 is filtered"):
        inbounds.convolve(np.ones((100, 100)), np.ones((9, 9)))


def test_a_limit_is_checked_before_any_cast():
    tracemalloc.start()
    for function, samples in [(inbounds.convolve1d, 1 << 31), (inbounds.convolve, 1 << 50)]:
        one = np.ones(1, np.uint8)
        for signal in (np.broadcast_to(one, samples), torch.from_numpy(one).expand(samples)):
            with pytest.raises(ValueError, match=r"\d{10} outputs .*past the limit"):
                function(signal, [0.5, 0.25, 0.25])
    assert tracemalloc.get_traced_memory()[1] < 1 << 20
    tracemalloc.stop()


def test_an_overlapping_out_is_refused_and_unwritten(backend):
    x = backend([[5, 5, 5]] * 3)
    for depth, out in [(x[1:], x[:-1]), (x, x.T)]:
        with raises(ValueError, "`out` overlaps `depth`"):
            inbounds.depth_mask(depth, out=out, **backend.options)
    assert (backend.to_numpy(x) == 5).all()


def test_an_out_that_cannot_be_written():
    with raises(ValueError, "`out` is read-only"):
        inbounds.depth_mask([1, 2], out=np.broadcast_to(np.float32(0), 2))
    with raises(ValueError, "`out` has strides that could write an element twice"):
        inbounds.depth_mask(torch.ones(2), out=torch.zeros(1).expand(2))
    with raises(TypeError, "`out` is a builtins.list"):
        inbounds.depth_mask([1, 2], out=[0, 0])


def test_mixed_kinds():
    array = np.ones(2, np.float32)
    with raises(TypeError, "`x` is a numpy.ndarray, but `h` is a torch.Tensor"):
        inbounds.convolve(array, torch.ones(2))
    with raises(TypeError, "`depth` and `out` are different kinds of array"):
        inbounds.depth_mask(array, out=torch.ones(2))
    with raises(ValueError, "`h` is on meta, but `x` is on cpu"):
        inbounds.convolve(torch.ones(2), torch.ones(2, device="meta"))
    with raises(ValueError, "`device` is cuda, but `x` is on cpu"):
        inbounds.convolve(torch.ones(2), [1], device="cuda")


def test_mixed_devices(cuda, cupy):
    on_gpu = torch.ones(1, 1, 2, 2, device=cuda)
    for x in [on_gpu, cupy.ones(2, cupy.float32)]:
        with raises(ValueError, "`h` is on cpu, but `x` is on cuda:0"):
            inbounds.convolve(x, torch.ones(2))
        with raises(ValueError, "`x` is on cpu, but `h` is on cuda:0"):
            inbounds.convolve(np.ones(2, np.float32), x)
    with raises(ValueError, "`input2` is on cpu, but `input1` is on cuda:0"):
        inbounds.torch.SpatialCorrelationSampler()(on_gpu, on_gpu.cpu())
    with raises(TypeError, "`h` is a cupy.ndarray, but `x` is a torch.Tensor"):
        inbounds.convolve(on_gpu, cupy.ones(2, cupy.float32))


def test_a_device_that_cannot_be_used_is_never_replaced(monkeypatch):
    with raises(inbounds.DeviceError, "cuda:99 cannot be used: "):
        inbounds.convolve([1], [1], device="cuda:99")
    with raises(ValueError, '`device` is "tpu"'):
        inbounds.convolve([1], [1], device="tpu")
    monkeypatch.setenv("INBOUNDS_DEVICE", "cuda:99")
    with raises(inbounds.DeviceError, "cuda:99 cannot be used: "):
        inbounds.convolve([1], [1])
    assert inbounds.convolve([2], [3], device="cpu") == [6]


def test_host_arrays_go_to_the_gpu_only_when_that_pays(monkeypatch):
    monkeypatch.delenv("INBOUNDS_DEVICE", raising=False)
    monkeypatch.setattr(_native, "cpu_threads", lambda: 16)
    monkeypatch.setattr(_native, "default_device", lambda is_forced: "cuda:0")
    samples = 1 << 24
    assert host.choose_device(100 * 100, 8 * 100) == "cpu"
    assert host.choose_device(3 * samples, 8 * samples) == "cpu"
    assert host.choose_device(10_000 * samples, 8 * samples) == "cuda:0"


@pytest.mark.parametrize("is_waited_for", [True, False])
def test_a_fault_is_raised_once_and_the_device_goes_on(backend, is_waited_for):
    x = backend([1, 2, 3])
    with raises(inbounds.KernelError, "index 3 is outside axis 0 of `values`, of length 3"):
        output = kind_of(x).run(READ_PAST_END, (x,), {}, backend.options.get("device"))
        if is_waited_for:
            inbounds.synchronize()
        else:
            backend.to_numpy(output)
            inbounds.convolve(x, x)
    inbounds.synchronize()
    assert list(backend.to_numpy(inbounds.convolve(x, [2], **backend.options))) == [2, 4, 6]
