"""A user's kernel runs on every kind of array, and only on arguments that match it."""

import copy
import enum
import gc
import pydoc
import threading
import time
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from test_streams import DELAY

import inbounds


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def test_any_strides_and_only_the_given_elements_are_written(kernels, backend, rng):
    values = rng.normal(size=(70, 9)).astype(np.float32)
    x, whole = backend(values).T, backend(np.full((9, 140), 7))
    kernels.scale[3](x, whole[:, ::2], 0.5, **backend.options)
    assert_array_equal(backend.to_numpy(whole)[:, ::2], values.T / 2)
    assert (backend.to_numpy(whole)[:, 1::2] == 7).all()


def test_columns_of_one_array_do_not_overlap(kernels, backend):
    both = backend([[1, 10], [2, 20]])
    kernels.add[1](both[:, 0], both[:, 1], STEP=3, **backend.options)
    assert backend.to_numpy(both).tolist() == [[1, 13], [2, 26]]


def test_an_output_may_not_overlap_an_input(kernels, backend):
    x = backend(np.arange(12).reshape(3, 4))
    with pytest.raises(ValueError, match="`y` is written, but overlaps `x`"):
        kernels.scale[1](x[:, :3], x[:, 1:], 2, **backend.options)
    assert_array_equal(backend.to_numpy(x).ravel(), np.arange(12))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_numpy_inputs_in_unusual_forms(kernels, device, request):
    if device == "cuda":
        request.getfixturevalue("gpu")
    clean = np.tile(np.float32([3, 2, 1]), (2, 1))
    unaligned = np.frombuffer(b"." + clean.tobytes(), np.float32, offset=1).reshape(2, 3)
    backwards = clean[:, ::-1].copy()[:, ::-1]
    for x in (clean.astype(">f4"), unaligned, backwards, np.broadcast_to(clean[0], (2, 3))):
        kernels.scale[1](x, y := zeros(2, 3), 2, device=device)
        assert_array_equal(y, 2 * clean)


def test_keywords_and_forms_of_the_block_count(kernels):
    for blocks in (1, np.int64(2), (3,)):
        kernels.scale[blocks](np.ones((1, 2), "f4"), factor=3, y=(y := zeros(1, 2)))
        assert y.tolist() == [[3, 3]]


def test_no_blocks_and_empty_arrays(kernels, backend):
    kernels.scale[0](backend([[1]]), y := backend([[5]]), 2, **backend.options)
    kernels.scale[1](backend(zeros(0, 3)), backend(zeros(0, 3)), 2, **backend.options)
    assert backend.to_numpy(y).tolist() == [[5]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_the_dtype_chooses_the_instance(kernels, device, dtype):
    x, y = (torch.tensor(values, dtype=dtype, device=device) for values in ([1, 2], [10, 20]))
    kernels.add[1](x, y, STEP=3)
    kernels.add[1](x, y, STEP=1, T=dtype)
    assert y.tolist() == [14, 28]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "complex64"])
def test_other_elements(kernels, backend, dtype):
    values = np.array([0, 1, 100]).astype(dtype)
    y = backend.make(np.ones_like(values))
    kernels.copy[1](backend.make(values), y, T=np.dtype(dtype), **backend.options)
    assert_array_equal(backend.to_numpy(y), values)


VALUES = {
    "flag": True,
    "byte": -128,
    "seed": 2**64 - 1,
    "half": 0.1,
    "wave": 1 + 2j,
    "pair": [3, 65535],
    "device": 7,
}
ECHOED = [1, -128, 2.0**64, float(np.float16(0.1)), 2, 3, 65535, 7]


def test_every_kind_of_value(kernels, device):
    kernels.echo[1](**VALUES, out=(out := torch.zeros(8, dtype=torch.float64, device=device)))
    assert out.tolist() == ECHOED


def test_numpy_scalars_and_enums_are_values(kernels):
    byte, pair = enum.IntEnum("Level", {"LOW": -128}).LOW, np.array([3, 65535])
    given = (np.True_, byte, np.uint64(2**64 - 1), np.float32(0.1), np.complex64(1 + 2j), pair)
    kernels.echo[1](*given, np.array(7.0), out := zeros(8, dtype="f8"))
    assert out.tolist() == ECHOED


@pytest.mark.parametrize(
    "name, value, error, message",
    [
        ("flag", 1, TypeError, "is an integer, but must be a bool"),
        ("byte", 128, ValueError, "is 128, but must lie between -128 and 127"),
        ("byte", 1.0, TypeError, "is a float, but must be an integer"),
        ("byte", "1", TypeError, "is of type str"),
        ("byte", torch.tensor(1), TypeError, r"its `item\(\)`"),
        ("seed", -1, ValueError, "is -1, but must lie between 0 and"),
        ("seed", 2**200, ValueError, "has more than 127 bits"),
        ("half", 1e5, ValueError, "which f16 cannot represent"),
        ("half", None, TypeError, "is None"),
        ("pair", [1], ValueError, "has 1 items, but must have 2"),
        ("pair", [1, -1], ValueError, r"\[1\]` is -1"),
    ],
)
def test_a_wrong_value(kernels, name, value, error, message):
    with pytest.raises(error, match=f"^`{name}.*{message}"):
        kernels.echo[1](**VALUES | {name: value}, out=(out := zeros(8, dtype="f8")))
    assert not out.any()


X = np.ones((2, 2), np.float32)
REPEATED = np.lib.stride_tricks.as_strided(zeros(2), (2, 2), (0, 4))


@pytest.mark.parametrize(
    "arguments, keywords, error, message",
    [
        ((X,), {"factor": 1}, TypeError, "`y` is missing"),
        ((X, X, 1, 2), {}, TypeError, "4 arguments were given, but .* takes 3"),
        ((X, X, 1), {"x": X}, TypeError, "`x` is given twice"),
        ((X, X), {"facter": 1}, TypeError, "`facter` is no parameter"),
        ((X.astype("f8"), X, 1), {}, TypeError, "`x` is float64, but must be float32"),
        ((X.astype(object), X, 1), {}, TypeError, "`x` is not of a supported dtype"),
        ((X[0], X, 1), {}, ValueError, r"`x` has shape \(2,\), but must have rank 2"),
        ((X.tolist(), X, 1), {}, TypeError, "`x` is of type list, but must be an array"),
        ((np.ma.array(X), X, 1), {}, TypeError, "`x` is a masked array"),
        ((X, np.broadcast_to(zeros(2, 2), (2, 2)), 1), {}, ValueError, "`y` is read-only"),
        ((X, REPEATED, 1), {}, ValueError, "`y` has strides that could write an element twice"),
        ((X, X.astype(">f4"), 1), {}, ValueError, "`y` cannot be written in place"),
        ((X, torch.ones(2, 2), 1), {}, TypeError, "`x` is a numpy.ndarray, but `y` is a torch"),
        ((X, X.copy(), 1), {"device": "tpu"}, ValueError, "tpu"),
    ],
)
def test_a_wrong_call(kernels, arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        kernels.scale[1](*arguments, **keywords)


@pytest.mark.parametrize("blocks", [-1, 2**31, 2**70, 1.0, (1, 1), None])
def test_a_wrong_block_count(kernels, blocks):
    with pytest.raises(ValueError if type(blocks) is int else TypeError, match="`blocks`"):
        kernels.scale[blocks](X, zeros(2, 2), 1)


@pytest.mark.parametrize(
    "dtypes, keywords, error, message",
    [
        ("ff", {}, TypeError, "`STEP` does not follow from the arrays: .* as 1 or 3"),
        ("ff", {"STEP": 2}, ValueError, "`STEP` is 2, but must be 1 or 3"),
        ("fd", {"STEP": 1}, TypeError, "`y` is float64, but must be float32$"),
        ("ii", {"STEP": 1}, TypeError, "int32, but must be float16, bfloat16, float32 or float64"),
        ("ff", {"STEP": 1, "T": np.float64}, TypeError, "`x` is float32, but must be float64"),
    ],
)
def test_no_instance_fits(kernels, dtypes, keywords, error, message):
    with pytest.raises(error, match=message):
        kernels.add[1](*(zeros(2, dtype=dtype) for dtype in dtypes), **keywords)


def test_arrays_on_two_devices(kernels, cuda):
    here, there = torch.ones(2, 2), torch.ones(2, 2, device=cuda)
    with pytest.raises(ValueError, match="`y` is on cpu, but `x` is on cuda:0"):
        kernels.scale[1](there, here, 2)
    with pytest.raises(ValueError, match="`x` is on cuda:0, and is not moved"):
        kernels.scale[1](there, there.clone(), 2, device="cpu:check")


def test_help_and_names(kernels):
    shown = pydoc.render_doc(kernels.scale, renderer=pydoc.plaintext)
    assert "scale[blocks](x: Input<f32, 2>, y: Output<f32, 2>, factor: f32)" in shown
    assert "`y = factor * x`." in shown and "Any number of blocks is right." in shown
    assert "STEP is 1 or 3" in pydoc.render_doc(kernels) and "weigh" in dir(kernels)
    assert copy.deepcopy(kernels).scale is kernels.scale
    with pytest.raises(TypeError, match=r"needs its number of blocks: scale\[blocks\]"):
        kernels.scale(X, X, 1)
    with pytest.raises(AttributeError, match="no kernel `skale` among .*scale"):
        _ = kernels.skale


def test_kernels_that_share_a_name(kernels, device):
    y = torch.zeros(2, device=device)
    kernels["left::fill"][1](y)
    kernels["right::fill"][1](y[1:])
    assert y.tolist() == [1, 2]
    with pytest.raises(AttributeError, match=r'use \["left::fill"\] or \["right::fill"\]'):
        _ = kernels.fill


def test_quads_and_grids(kernels, backend):
    x, sums = backend(np.arange(16)), backend([0, 0])
    kernels.sum_quads[1](x[:8].reshape(2, 4), sums, **backend.options)
    y = backend(zeros(1, 2, 2))
    kernels.grids[1](x.reshape(2, 2, 4), y, **backend.options)
    assert backend.to_numpy(sums).tolist() == [6, 22]
    assert backend.to_numpy(y).tolist() == [[[0, 14], [0, 0]]]
    with pytest.raises(ValueError, match="`quads` must end in an axis of four"):
        kernels.sum_quads[1](x.reshape(2, 8), sums, **backend.options)


def test_ragged_rows(kernels, backend):
    values = [np.arange(2 * length) for length in (3, 0, 100, 1)]
    rows, out = [backend(row)[::2] for row in values], [backend(row[::2]) for row in values]
    kernels.reverse_rows[4](iter(rows), tuple(out), **backend.options)
    assert [backend.to_numpy(row).tolist() for row in out] == [list(v[::2][::-1]) for v in values]
    with pytest.raises(ValueError, match="`reversed` is written, but overlaps another of its own"):
        kernels.reverse_rows[2](rows, [out[0], out[0]], **backend.options)
    with pytest.raises(TypeError, match=r"`rows\[1\]` is float64"):
        kernels.reverse_rows[2]([rows[0], backend.make(np.ones(2))], out, **backend.options)


Particle = namedtuple("Particle", "series grid mass")


def test_records_are_objects_mappings_or_tuples(kernels, backend):
    grid, series = backend([[0, 5], [1, 6]]), [backend([10, 20]), backend([]), backend([100])]
    particles = [
        SimpleNamespace(mass=1, grid=grid, series=series),
        {"mass": 2, "grid": grid.T, "series": [], "unused": None},
        Particle(series[:1], grid, 3),
        (4, grid, series[2:]),
    ]
    kernels.weigh[4](particles, out := backend([0] * 4), **backend.options)
    assert backend.to_numpy(out).tolist() == [131, 10, 93, 404]


@pytest.mark.parametrize(
    "particle, error, message",
    [
        ({"mass": 1, "grid": X}, TypeError, r"`particles\[0\]` has no field `series`"),
        ((1, X), TypeError, "has 2 items, but must have mass, grid, series"),
        ((1, X, X), TypeError, r"`particles\[0\].series` is of type ndarray, but must be a list"),
        ((1, X, [X[0], X]), ValueError, r"`particles\[0\].series\[1\]` has shape \(2, 2\)"),
        ((1e99, X, []), ValueError, r"`particles\[0\].mass` is 1e99"),
    ],
)
def test_a_wrong_record(kernels, particle, error, message):
    with pytest.raises(error, match=message):
        kernels.weigh[1]([particle], zeros(1))


def test_a_fault_names_its_cause_and_the_next_launch_works(kernels, backend):
    x, y = backend([1, 2, 3]), backend([0])
    with pytest.raises(inbounds.KernelError) as caught:
        kernels.take[1](x, -1, y, **backend.options)
        inbounds.synchronize()
    fault = caught.value
    assert (fault.kernel, fault.parameter, fault.index, fault.length) == ("take", "x", -1, 3)
    kernels.take[1](x + x, 2, y, **backend.options)
    assert backend.to_numpy(y * 2).tolist() == [12]


def test_a_fault_within_a_list(kernels, backend):
    with pytest.raises(inbounds.KernelError, match="reversed") as caught:
        kernels.reverse_rows[1]([backend([1, 2, 3])], [backend([0, 0])], **backend.options)
        inbounds.synchronize()
    assert (caught.value.index, caught.value.length) == (2, 2)


def test_a_panic_has_its_message_and_prints_its_line(kernels, capfd):
    with pytest.raises(inbounds.KernelError, match="`divide` panicked.*divide by zero") as caught:
        kernels.divide[1](0, zeros(1, dtype="i4"), device="cpu")
    assert caught.value.parameter is None and "samples.rs:" in capfd.readouterr().err


@pytest.mark.parametrize("make", [zeros, torch.zeros])
def test_the_checking_device_reports_a_race(kernels, make, monkeypatch):
    with pytest.raises(inbounds.KernelError, match="races with .* on `count`"):
        kernels.count_racily[1](make(1), device="cpu:check")
    monkeypatch.setenv("INBOUNDS_DEVICE", "cpu:check")
    with pytest.raises(inbounds.KernelError, match="races with .* on `count`"):
        kernels.count_racily[1](make(1))
    kernels.take[1](make(2) + 5, 1, y := make(1))
    assert y.tolist() == [5]


def test_other_threads_run_during_a_launch(kernels):
    flags = zeros(2, dtype="u4")
    worker = threading.Thread(target=kernels.handshake[1], args=[flags], kwargs={"device": "cpu"})
    worker.start()
    while worker.is_alive() and not flags[0]:
        time.sleep(1e-3)
    flags[1] = 1
    worker.join()
    assert flags.tolist() == [1, 1]


def test_a_side_stream_with_no_copy_and_no_wait(kernels, cuda):
    x, y = torch.zeros(2, 1000, 1000, device=cuda)
    kernels.scale[64](x.fill_(1).T, y, 3)
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        kernels.scale[64](x.fill_(2).T, y, 3)
        assert not side.query(), "the launch waited"
        assert torch.cuda.max_memory_allocated() == torch.cuda.memory_allocated()
        assert (y == 6).all()


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_the_arrays_of_a_list_outlive_their_owner(kernels, cuda, cupy, name):
    def full(value):
        return (
            torch.full([999], value, device=cuda) if name == "torch" else cupy.full(999, value, "f")
        )

    side, out = torch.cuda.Stream(), [full(0.0)]
    kernels.reverse_rows[1]([full(0.0)], out)
    rows = [full(1.0)]
    torch.cuda.synchronize()
    with torch.cuda.stream(side), cupy.cuda.ExternalStream(side.cuda_stream):
        torch.cuda._sleep(DELAY)
        kernels.reverse_rows[1](rows, out)
    del rows
    # A full collection can outlast the delay.
    gc.collect(1)
    usurpers = [full(2.0) for _ in range(8)]
    assert not side.query(), "the launch waited"
    inbounds.synchronize()
    assert (out[0] == 1).all() and (usurpers[0] == 2).all()


def test_a_graph_replays_plain_arrays_and_lists(kernels, cuda):
    x, y, z = torch.zeros(3, 2, 3, device=cuda)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        kernels.scale[1](x, y, 2)
        kernels.reverse_rows[2](list(y), list(z))
    for _ in range(2):
        x.normal_()
        kernels.reverse_rows[1]([x[0]], [z[1]])
        graph.replay()
        assert torch.equal(z, 2 * x.flip(1))


def test_one_element_is_contiguous(kernels):
    for x, want in [(zeros(1), True), (zeros(4), True), (zeros(4)[::2], False)]:
        kernels.is_contiguous[1](x, y := np.zeros(1, bool), device="cpu")
        assert y[0] == want


def test_a_graph_of_cupy_keeps_its_table(kernels, cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        rows, out = [cupy.arange(3, dtype="f")], [cupy.zeros(3, "f")]
        kernels.reverse_rows[1](rows, out)
        stream.begin_capture()
        kernels.reverse_rows[1](rows, out)
        graph = stream.end_capture()
        later = [cupy.zeros(64, "f") for _ in range(8)]
        rows[0] += 1
        graph.launch(stream)
        assert out[0].tolist() == [3, 2, 1] and not any(each.any() for each in later)
