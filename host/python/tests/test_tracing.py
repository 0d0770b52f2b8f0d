"""Filters whose lengths change after they are traced or compiled, and gradients across calls."""

import re

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.testing import assert_close

import inbounds


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("function", [inbounds.convolve, inbounds.correlate])
def test_a_trace_follows_the_lengths(randn, function, mode):
    traced = torch.jit.trace(lambda x, h: function(x, h, mode), (randn(8), randn(3)))
    for samples, taps in [(12, 3), (12, 6), (2, 5)]:
        x, h = randn(samples), randn(taps)
        assert_close(traced(x, h), function(x, h, mode))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: inbounds.convolve1d(x, [1, 2, 4]),
        lambda x: inbounds.cost_volume(x, x, 3),
        inbounds.depth_mask,
    ],
)
def test_traces_of_the_other_calls_follow_the_lengths(randn, function):
    traced, x = torch.jit.trace(function, randn((1, 2, 3, 8))), randn((2, 3, 4, 12))
    assert_close(traced(x), function(x))


def test_a_causal_filter_compiles_once(randn):
    def causal(x, w):
        return inbounds.convolve(x, w, lags=slice(0, x.shape[-1]))

    torch.compiler.reset()
    counter, w = CompileCounter(), randn(4)
    compiled = torch.compile(causal, backend=counter, dynamic=True, fullgraph=True)
    for samples in (10, 17, 33):
        x = randn((2, samples))
        assert_close(compiled(x, w), inbounds.convolve(x, w, lags=range(samples)))
    assert counter.frame_count == 1


def test_a_range_of_lags_compiles(randn):
    def causal(x, w):
        return inbounds.convolve(x, w, lags=range(x.shape[-1]))

    torch.compiler.reset()
    compiled, w = torch.compile(causal, backend="aot_eager", dynamic=True), randn(4)
    for x in (randn((2, 10)), randn((2, 17))):
        assert_close(compiled(x, w), causal(x, w))


def test_numpy_taps_are_taken_like_a_list(backend):
    x, taps = backend([1, 2, 3, 4]), np.array([0.5, 0.25, 2])
    if isinstance(x, np.ndarray):
        x = x.astype(np.float64)
    for function in (inbounds.convolve, inbounds.correlate1d):
        got, want = (backend.to_numpy(function(x, h)) for h in (taps[::-1], taps[::-1].tolist()))
        assert got.dtype == want.dtype and (got == want).all()


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_gradients_flow_between_chunks(randn, mode):
    x, h = randn(12).requires_grad_(), randn(4).requires_grad_()
    stream = inbounds.StreamingFilter(h, mode)
    pieces = torch.cat([*map(stream.push, x.split([2, 1, 6, 3])), stream.finish()])
    whole = inbounds.convolve(x, h, mode)
    weights = randn(len(whole))
    assert_close(*(torch.autograd.grad(y @ weights, (x, h)) for y in (pieces, whole)))


def test_gradients_reach_a_prepared_filter(randn):
    x, h = randn(900), randn(300).requires_grad_()
    outputs = inbounds.convolve(x, inbounds.PreparedFilter(h)), inbounds.convolve(x, h)
    assert_close(*(torch.autograd.grad(y.sum(), h) for y in outputs))


def test_the_compiler_is_not_shown_sys_modules():
    # It would walk through them all, and fail if that made a lazy module import another.
    for function in (
        lambda x: inbounds.convolve(x, [1.0, 2.0]),
        lambda x: inbounds.convolve([1.0, 2.0], x),
        lambda x: inbounds.convolve(x.numpy(), [1.0, 2.0]),
    ):
        torch.compiler.reset()
        guards = torch._dynamo.explain(function)(torch.ones(4)).out_guards
        assert guards
        assert not [guard.name for guard in guards if re.search(r"sys('\])?\.modules", guard.name)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: inbounds.convolve(x, [1.0, 2.0]),
        lambda x: inbounds.correlate(x, x[:2], lags=range(2)),
        lambda x: inbounds.convolve(x, x[:2], out=np.empty(5, np.float32)),
        lambda x: inbounds.convolve1d(x, x[:2]),
        inbounds.depth_mask,
    ],
)
def test_numpy_arrays_work_within_a_compiled_function(function):
    torch.compiler.reset()
    x = torch.arange(4.0)
    compiled = torch.compile(lambda x: function(x.numpy()), backend="eager")
    np.testing.assert_array_equal(compiled(x), function(x.numpy()))
