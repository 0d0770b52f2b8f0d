"""A user's kernel follows PyTorch's conventions."""

import io

import pytest
import torch
from test_kernel_launches import ECHOED, VALUES, Particle
from torch.testing import assert_close

import inbounds

#: PyTorch 2.7 cannot compile a `Function` whose methods close over an object.
loaded = None


def scaled(kernels, x, factor):
    y = torch.empty_like(x)
    kernels.scale[(x.numel() + 63) // 64](x, y, factor)
    return y


@pytest.fixture(scope="module", params=["Function", "custom_op"])
def triple(request, kernels):
    global loaded
    loaded = kernels

    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return scaled(loaded, x, 3.0)

        @staticmethod
        def backward(ctx, upstream):
            return scaled(loaded, upstream, 3.0)

    if request.param == "Function":
        return Triple.apply

    @torch.library.custom_op("users::triple", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor:
        return scaled(kernels, x, 3.0)

    op.register_fake(torch.empty_like)
    op.register_autograd(lambda ctx, upstream: op(upstream))
    torch.library.opcheck(op, (torch.ones(2, 3, requires_grad=True),))
    return op


@pytest.mark.parametrize("is_compiled", [False, True])
def test_values_and_gradients(triple, randn, is_compiled):
    def network(x):
        return triple(x.T + 1).square()

    torch.compiler.reset()
    run = torch.compile(network, fullgraph=True, dynamic=True) if is_compiled else network
    for shape in [(5, 30), (7, 90)]:
        x = randn(shape).requires_grad_()
        with torch.compiler.set_stance("default" if shape[0] == 5 else "fail_on_recompile"):
            (y := run(x)).sum().backward()
        assert_close((y, x.grad), (9 * (x.T + 1) ** 2, 18 * (x + 1)))


def test_our_own_operations_compile_in_a_backward_pass_too(randn):
    class SmoothGradient(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, upstream):
            return inbounds.convolve(upstream, upstream.new_ones(3), "same")

    run = torch.compile(lambda x: SmoothGradient.apply(x), fullgraph=True, backend="aot_eager")
    run(x := randn(4).requires_grad_()).sum().backward()
    assert x.grad.tolist() == [2, 3, 3, 2]


def test_an_op_that_mutates_passes_opcheck(kernels, randn, device):
    @torch.library.custom_op(f"users::add_on_{device}", mutates_args=["y"])
    def add(x: torch.Tensor, y: torch.Tensor) -> None:
        kernels.add[1](x, y, STEP=1)

    assert set(torch.library.opcheck(add, (randn(5), randn(5))).values()) == {"SUCCESS"}


def test_every_kind_of_argument_is_compiled(kernels, device):
    def launches(x, mass):
        echoed, out = x.new_zeros(8, dtype=torch.float64), x.new_zeros(3)
        kernels.echo[1](**VALUES, out=echoed)
        particle = Particle(mass=mass, grid=x, series=[x[0], x[1]])
        kernels.weigh[2]([particle, {"mass": 1, "grid": x.T, "series": []}], out[1:])
        kernels.add[1](out[1:], x[0], STEP=3, T=torch.float32)
        return echoed, out

    compiled = torch.compile(launches, fullgraph=True, backend="aot_eager")
    for mass in (1.0, 2.0, 0.5):
        echoed, out = compiled(x := torch.tensor([[1.0, 2], [3, 4]], device=device), mass)
        assert (echoed.tolist(), out.tolist()) == (ECHOED, [0, 13 * mass, 2])
        assert x.tolist() == [[1 + 39 * mass, 8], [3, 4]]


def test_an_exported_program_runs_once_its_kernels_are_loaded(kernels, monkeypatch):
    class Network(torch.nn.Module):
        def forward(self, x):
            return scaled(kernels, x, 0.5)

    rows = {"x": {0: torch.export.Dim.DYNAMIC}}
    program = torch.export.export(Network(), (torch.ones(4, 3),), dynamic_shapes=rows)
    torch.export.save(program, saved := io.BytesIO())
    network = torch.export.load(io.BytesIO(saved.getvalue())).module()
    assert (network(torch.ones(100, 3)) == 0.5).all()
    monkeypatch.setattr(inbounds._kernels.torch_op, "LOADED", {})
    with pytest.raises(RuntimeError, match="launches the kernel `scale`. Call `inbounds.load`"):
        network(torch.ones(2, 3))


def test_writing_bumps_the_version(kernels, randn):
    weight, x, y = randn((2, 2)).requires_grad_(), randn((2, 2)), randn((2, 2))
    reads_x, reads_y = (weight * x).sum(), (weight * y).sum()
    with pytest.raises(TypeError):
        kernels.scale[1](x.double(), y, 2)
    reads_y.backward(retain_graph=True)
    kernels.scale[1](x, y[:], 2)
    reads_x.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        reads_y.backward()


def test_rows_and_failed_launches_bump_it_too(kernels):
    rows = [torch.zeros(2), torch.zeros(2)]
    with pytest.raises(inbounds.KernelError):
        kernels.reverse_rows[2]([torch.ones(2), torch.ones(3)], rows)
    assert [row._version for row in rows] == [1, 1]


def test_a_tensor_that_needs_a_gradient_is_written_only_outside_autograd(kernels, randn):
    x, y = randn((2, 2)).requires_grad_(), torch.nn.Parameter(randn((2, 2)))
    with pytest.raises(ValueError, match="`y` is written and requires a gradient"):
        kernels.scale[1](x, y, 2)
    with torch.no_grad():
        kernels.scale[1](x, y, 2)
    with torch.inference_mode():
        assert torch.equal(scaled(kernels, x, 2), y)
    assert not scaled(kernels, x, 2).requires_grad


def test_unusual_tensors(kernels, randn, device):
    class Subclass(torch.Tensor):
        pass

    x = randn((2, 3))
    assert torch.equal(scaled(kernels, x.as_subclass(Subclass), 2), 2 * x)
    assert torch.equal(scaled(kernels, x._neg_view(), 2), -2 * x)
    assert not scaled(kernels, torch._efficientzerotensor((2, 3), device=device), 2).any()
    assert scaled(kernels, x.to("meta"), 2).is_meta


def freed():
    tensor = torch.ones(2, 2)
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize(
    "make",
    [
        freed,
        lambda: torch.ones(2, 2, device="meta"),
        lambda: torch.ones(2, 2).to_sparse(),
        lambda: torch.ones(2, 2)._neg_view(),
        lambda: torch.ones(2).expand(2, 2),
        lambda: torch._efficientzerotensor((2, 2)),
    ],
)
def test_a_tensor_that_cannot_be_written(kernels, make):
    with pytest.raises((TypeError, ValueError), match="`y`"):
        kernels.scale[1](torch.ones(2, 2), make(), 2)
