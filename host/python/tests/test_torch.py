from functools import partial

import formulas
import pytest
import torch
from torch.testing import assert_close

import inbounds
from inbounds.torch import Correlation, SpatialCorrelationSampler


@pytest.fixture
def random(randn):
    return lambda *shape: randn(shape).requires_grad_()


def assert_same_derivatives(ours, formula, *inputs):
    """Compares the values, the gradients and the gradients' own gradients with those in f64."""

    def derivatives(function, inputs):
        output = function(*inputs)
        first = torch.autograd.grad(output.sin().sum(), inputs, create_graph=True)
        second = torch.autograd.grad(sum(gradient.sin().sum() for gradient in first), inputs)
        return [part.detach().cpu().double() for part in (output, *first, *second)]

    exact = [tensor.detach().cpu().double().requires_grad_() for tensor in inputs]
    for got, want in zip(derivatives(ours, inputs), derivatives(formula, exact), strict=True):
        assert_close(got, want, rtol=0, atol=1e-3 * (1 + want.abs().max().item()))


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("shape", "taps"), [((9,), 4), ((3,), 6), ((2, 2, 1100), 35), ((1,), 1)])
def test_filter_derivatives(random, name, mode, shape, taps):
    assert_same_derivatives(
        lambda x, h: getattr(inbounds.torch, name)(x, h / taps, mode),
        lambda x, h: getattr(formulas, name)(x, h / taps, mode),
        random(*shape),
        random(taps),
    )


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(5, 2), (3,)], {"axis": 0, "method": "fft"}),
        ([(4,), (2, 3)], {"lags": range(-3, 9)}),
        ([(2, 1, 4), (2, 6)], {"mode": "valid"}),
    ],
)
def test_filter_derivatives_with_lags_and_broadcasts(randn, name, dtype, shapes, options):
    parts = [(randn(shape, dtype), randn(shape, dtype)) for shape in shapes]
    inputs = [(a + 1j * b if dtype.is_complex else a).requires_grad_() for a, b in parts]
    function = partial(getattr(inbounds, name), **options)
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("jacobian", [torch.func.jacfwd, torch.func.jacrev])
def test_forward_mode_and_function_transforms(random, jacobian):
    for ours, formula, shapes in [
        (inbounds.convolve, lambda x, h: formulas.convolve(x, h, "full"), [(2, 4), (3,)]),
        (
            SpatialCorrelationSampler(patch_size=2),
            lambda a, b: formulas.cost_volume(a, b, (2, 2)),
            [(1, 2, 2, 3)] * 2,
        ),
    ]:
        inputs = [random(*shape).detach() for shape in shapes]
        want = jacobian(formula, (0, 1))(*(tensor.cpu() for tensor in inputs))
        assert_close(jacobian(ours, (0, 1))(*inputs), want, check_device=False)


def test_a_pullback_outlives_its_transform(randn):
    a, b, upstream = randn((1, 2, 3, 4)), randn((1, 2, 3, 4)), randn((1, 3, 3, 3, 4))
    _, pull_back = torch.func.vjp(SpatialCorrelationSampler(patch_size=3), a, b)
    want = inbounds.cost_volume_backward(a, b, upstream, 3)
    assert_close(pull_back(upstream), want)
    with torch.no_grad():
        assert_close(pull_back(upstream), want)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_hessians_and_batched_gradients(randn):
    def loss(layer):
        return lambda images: layer(*images, (2, 2)).square().sum()

    images = randn((2, 1, 2, 2, 3), torch.float64)
    want = torch.func.hessian(loss(formulas.cost_volume))(images.cpu())
    for got in [
        torch.func.hessian(loss(inbounds.cost_volume))(images),
        torch.autograd.functional.hessian(loss(inbounds.cost_volume), images, vectorize=True),
    ]:
        assert_close(got, want, check_device=False)


def test_a_dual_tensor_keeps_its_tangent(device):
    ones, forward_ad = torch.ones(2, device=device), torch.autograd.forward_ad
    with forward_ad.dual_level():
        y = inbounds.convolve(forward_ad.make_dual(ones, 3 * ones), ones)
        assert forward_ad.unpack_dual(y).tangent.tolist() == [3, 6, 3]


def test_only_one_input_needs_a_gradient(random):
    x, h = random(2, 8), random(3)
    both = torch.autograd.grad(inbounds.convolve(x, h).sum(), (x, h))
    assert torch.equal(torch.autograd.grad(inbounds.convolve(x, h.detach()).sum(), x)[0], both[0])
    assert torch.equal(torch.autograd.grad(inbounds.convolve(x.detach(), h).sum(), h)[0], both[1])
    assert not inbounds.depth_mask(x).requires_grad


def test_empty_tensors_have_gradients(random):
    for x in [random(0, 5), random(2, 0)]:
        h = random(3)
        of_x, of_h = torch.autograd.grad(inbounds.convolve(x, h).sum(), (x, h))
        assert of_x.shape == x.shape and of_h.tolist() == [0, 0, 0]


def test_writing_to_out_is_seen_by_autograd(random):
    weights, saved = random(3), random(3).detach()
    loss = (weights * saved).sum()
    inbounds.depth_mask(saved, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_opcheck(random):
    ops, geometry = torch.ops.inbounds, [3, 3, -2, -2, 2, 2, 1, 1, 1, 2, 0, 0, 1, 1]
    image = random(2, 3, 6, 8).detach().contiguous(memory_format=torch.channels_last)
    plain, upstream = random(2, 3, 6, 8), random(2, 3, 3, 6, 4)
    half = plain.detach().bfloat16().requires_grad_()
    for op, arguments in [
        (ops.filter, (random(2, 9), random(4), 1, 9, -1, True, "auto")),
        (ops.filter, (random(3), random(5), -2, 3, -1, False, "fft")),
        (ops.filter, (random(9, 1), random(4, 2), 0, 12, -2, True, "direct")),
        (ops.filter_by_mode, (random(2, 9), random(4), "same", -1, True, "auto")),
        (ops.depth_mask, (image,)),
        (ops.cost_volume, (image.requires_grad_(), plain, geometry, 0.5, True)),
        (ops.cost_volume, (half, half, geometry, 0.5, False)),
        (ops.cost_volume_gradient, (upstream, image, geometry, 0.5, False, True, False)),
        (ops.cost_volume_gradient, (upstream, plain, geometry, 0.5, False, False, True)),
        (ops.cost_volume_gradients, (random(2, 9, 6, 4), image, plain, geometry, 0.5, True)),
    ]:
        assert set(torch.library.opcheck(op.default, arguments).values()) == {"SUCCESS"}


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.flownet = Correlation(2, 1, 2, 1, 1)
        self.sampler = SpatialCorrelationSampler(patch_size=3, stride=2)

    def forward(self, a, b, h):
        smooth = inbounds.convolve(a, h, "same") * inbounds.depth_mask(b)
        edges = inbounds.torch.correlate(b, h, "valid")
        plain = inbounds.cost_volume(a, b, (1, 3), step=2)
        return self.flownet(smooth, b), self.sampler(a, b), edges, plain


def outputs_and_gradients(network, inputs):
    outputs = network(*inputs)
    return *outputs, *torch.autograd.grad(sum(output.square().sum() for output in outputs), inputs)


def test_one_compiled_graph_serves_all_shapes(random):
    torch.compiler.reset()
    network = Network()
    compiled = torch.compile(network, fullgraph=True, dynamic=True)
    for i, (batch, height, width, taps) in enumerate(
        [(2, 9, 14, 5), (3, 12, 23, 6), (5, 7, 11, 3)]
    ):
        inputs = (
            random(batch, 4 + 4 * i, height, width),
            random(batch, 4 + 4 * i, height, width),
            random(taps),
        )
        with torch.compiler.set_stance("fail_on_recompile" if i else "default"):
            got = outputs_and_gradients(compiled, inputs)
        assert_close(got, outputs_and_gradients(network, inputs), rtol=1e-4, atol=1e-2)


def test_the_ops_are_registered_within_the_compiler(python):
    script = """
        import inbounds, torch
        smooth = torch.compile(
            lambda x: inbounds.convolve(x, [1, 2]), fullgraph=True, backend="aot_eager"
        )
        print(smooth(torch.ones(2)).tolist())
    """
    assert python(script) == "[1.0, 3.0, 2.0]\n"


def test_inference_mode(random):
    inputs = random(2, 3, 8, 12), random(2, 3, 8, 12), random(3)
    want = Network()(*inputs)
    with torch.inference_mode():
        assert_close(Network()(*(tensor.clone() for tensor in inputs)), want, rtol=0, atol=0)
        depth = inputs[0].clone()
        assert inbounds.depth_mask(depth, out=depth).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_masks_in_float32_and_leaves_filters_alone(random, device, dtype):
    def network(x, h):
        return inbounds.convolve(x, h), inbounds.depth_mask(x)

    x, h = random(2, 8).to(dtype), random(3).to(dtype)
    with torch.autocast(device, dtype):
        got = network(x, h)
    assert_close(got, (inbounds.convolve(x, h), inbounds.depth_mask(x.float())), rtol=0, atol=0)
    assert torch.autograd.grad(got[0].sum(), h)[0].dtype == dtype


@pytest.mark.parametrize(
    ("first", "second", "widest"),
    [
        (torch.float16, torch.float16, torch.float16),
        (torch.float32, torch.float32, torch.float32),
        (torch.bfloat16, torch.float32, torch.float32),
        (torch.float16, torch.bfloat16, torch.float32),
        (torch.float32, torch.float64, torch.float64),
    ],
)
def test_autocast_correlates_in_the_wider_dtype(random, device, first, second, widest):
    a, b = random(1, 3, 4, 5).to(first), random(1, 3, 4, 5).to(second)
    layer = Correlation(1, 1, 1, 1, 1)

    def mixed(a, b):
        with torch.autocast(device, torch.bfloat16):
            return layer(a, b)

    want = layer(a.to(widest), b.to(widest))
    gradients = torch.autograd.grad(want.sum(), (a, b))
    torch.compiler.reset()
    for function in [mixed, torch.compile(mixed, fullgraph=True, backend="aot_eager")]:
        got = function(a, b)
        assert_close(got, want, rtol=0, atol=0)
        assert_close(torch.autograd.grad(got.sum(), (a, b)), gradients)
    assert_close(torch.func.grad(lambda a, b: mixed(a, b).sum(), (0, 1))(a, b), gradients)


def test_the_backward_function_compiles(randn):
    arguments = randn((1, 2, 3, 4)), randn((1, 2, 3, 4)), randn((1, 3, 3, 3, 4)), 3
    torch.compiler.reset()
    compiled = torch.compile(inbounds.cost_volume_backward, fullgraph=True, backend="aot_eager")
    assert_close(compiled(*arguments), inbounds.cost_volume_backward(*arguments), rtol=0, atol=0)


def test_tracers_see_the_call():
    from torch.fx.experimental.proxy_tensor import make_fx

    traced = make_fx(lambda x: inbounds.convolve(x, x))(torch.ones(2))
    assert traced(torch.tensor([1.0, 2.0])).tolist() == [1, 4, 4]
    meta = torch.ones(4, 7, device="meta")
    assert inbounds.convolve(meta, meta[0]).shape == (4, 13)
