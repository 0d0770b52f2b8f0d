import copy
import pickle
import re

import formulas
import pytest
import torch
from torch.testing import assert_close

import inbounds
from inbounds._layer import geometry_of
from inbounds.torch import Correlation, SpatialCorrelationSampler


@pytest.fixture
def random(device):
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator).to(device).requires_grad_()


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


@pytest.mark.parametrize(
    ("layer", "parameters", "is_flat"),
    [
        (Correlation(4, 1, 4, 1, 1), {"window": (9, 9), "scale": 1 / 3}, True),
        (
            Correlation(pad_size=3, kernel_size=3, max_displacement=5, stride1=2, stride2=2),
            {"window": (5, 5), "step": (2, 2), "kernel_size": (3, 3), "stride": (2, 2)}
            | {"padding": (-2, -2), "scale": 1 / 27},
            True,
        ),
        (SpatialCorrelationSampler(), {"window": (1, 1)}, False),
        (
            SpatialCorrelationSampler((1, 2), (4, 3), (2, 1), 1, (1, 2), 2),
            {"window": (4, 3), "step": (2, 2), "kernel_size": (1, 2), "stride": (2, 1)}
            | {"padding": (1, 1), "dilation": (1, 2)},
            False,
        ),
    ],
)
def test_layers_and_their_copies(random, layer, parameters, is_flat):
    def formula(a, b):
        volume = formulas.cost_volume(a, b, **parameters)
        return volume.flatten(1, 2) if is_flat else volume

    a, b = random(2, 3, 11, 12), random(2, 3, 11, 12)
    assert_same_derivatives(layer, formula, a, b)
    for twin in [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))]:
        assert repr(twin) == repr(layer) and not twin.state_dict()
        assert torch.equal(twin(a, b), layer(a, b))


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


def test_a_dual_tensor_keeps_its_tangent(device):
    ones, forward_ad = torch.ones(2, device=device), torch.autograd.forward_ad
    with forward_ad.dual_level():
        y = inbounds.convolve(forward_ad.make_dual(ones, 3 * ones), ones)
        assert forward_ad.unpack_dual(y).tangent.tolist() == [3, 6, 3]


def test_bad_layers():
    for message, make in {
        "`kernel_size` is 0": Correlation,
        "`kernel_size` is 2, but must be odd": lambda: Correlation(kernel_size=2),
        "`corr_multiply` is 0": lambda: Correlation(kernel_size=1, corr_multiply=0),
        "`stride2` is 0": lambda: Correlation(kernel_size=1, stride2=0),
        "`patch_size` is 0": lambda: SpatialCorrelationSampler(patch_size=0),
    }.items():
        with pytest.raises(ValueError, match=re.escape(message)):
            make()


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
    ops, geometry = torch.ops.inbounds, geometry_of(3, step=2, stride=(1, 2))
    image = random(2, 3, 6, 8).detach().contiguous(memory_format=torch.channels_last)
    for op, arguments in [
        (ops.filter, (random(2, 9), random(4), "same", True)),
        (ops.filter, (random(3), random(5), "valid", False)),
        (ops.lag_products, (random(2, 9), random(2, 12), 4, "full")),
        (ops.depth_mask, (image,)),
        (ops.cost_volume, (image.requires_grad_(), random(2, 3, 6, 8), geometry, 0.5, True)),
        (ops.cost_volume_gradient, (random(2, 3, 3, 6, 4), image, geometry, 0.5, False, True)),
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
def test_autocast_computes_in_float32(random, device, dtype):
    inputs = [tensor.to(dtype) for tensor in (random(1, 3, 8, 8), random(1, 3, 8, 8), random(3))]
    with torch.autocast(device, dtype):
        got = Network()(*inputs)
    assert_close(got, Network()(*(tensor.float() for tensor in inputs)), rtol=0, atol=0)
    assert torch.autograd.grad(got[0].sum(), inputs[2])[0].dtype == dtype


def test_tracers_see_the_call():
    from torch.fx.experimental.proxy_tensor import make_fx

    traced = make_fx(lambda x: inbounds.convolve(x, x))(torch.ones(2))
    assert traced(torch.tensor([1.0, 2.0])).tolist() == [1, 4, 4]
    meta = torch.ones(4, 7, device="meta")
    assert inbounds.convolve(meta, meta[0]).shape == (4, 13)
