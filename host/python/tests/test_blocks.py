"""The drop-ins for RAFT and its relatives, under each of PyTorch's ways to run a network."""

import copy
import io
import pickle

import formulas
import pytest
import torch
from blocks import CASES, inputs
from conftest import require
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import inbounds.torch as layers

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def with_gradients(run, given):
    result = run(*(given := [each.detach().requires_grad_() for each in given]))
    return result, torch.autograd.grad(result.square().sum(), given)


def assert_trains_as(run, formula, given):
    assert_close(with_gradients(run, given), with_gradients(formula, given), **CLOSE)


@each_case
@pytest.mark.parametrize("width", [9, 40])
def test_values_and_gradients(case, width, randn):
    assert_trains_as(case.network(), case.formula, inputs(randn, width=width))


@each_case
def test_compile(case, randn):
    torch.compiler.reset()
    run = torch.compile(case.network(), fullgraph=True, dynamic=True, backend="aot_eager")
    assert_trains_as(run, case.formula, inputs(randn, 3, 5, 17))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_trains_as(run, case.formula, inputs(randn, 4, 7, 22))


def test_inductor(randn):
    cases = [CASES["raft"], CASES["igev"]]
    networks = [case.network() for case in cases]
    run = torch.compile(
        lambda *given: torch.cat([each(*given) for each in networks], 1), fullgraph=True
    )
    assert_trains_as(
        run, lambda *given: torch.cat([case.formula(*given) for case in cases], 1), inputs(randn)
    )


@each_case
def test_export(case, randn):
    free = [dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)] * 3
    program = torch.export.export(case.network(), inputs(randn), dynamic_shapes=free, strict=False)
    torch.export.save(program, saved := io.BytesIO())
    given = inputs(randn, 3, 8, 21)
    assert_close(
        torch.export.load(io.BytesIO(saved.getvalue())).module()(*given),
        case.formula(*given),
        **CLOSE,
    )


@pytest.mark.parametrize("name", CASES)
def test_trace_and_script(name, randn):
    case = CASES[name]
    programs = [torch.jit.trace(case.network(), inputs(randn))]
    programs += [torch.jit.script(case.network())] if name != "group-wise" else []
    for program in programs:
        torch.jit.save(program, saved := io.BytesIO())
        assert_trains_as(
            torch.jit.load(io.BytesIO(saved.getvalue())), case.formula, inputs(randn, 3, 8, 21)
        )


@pytest.mark.parametrize(
    "layer",
    [
        layers.Correlation(2, 1, 2, 1, 1),
        layers.SpatialCorrelationSampler(3, (3, 5), padding=1),
        layers.MmcvCorrelation(),
        layers.Resample2d(),
        layers.ChannelNorm(),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_layers_pass_script(layer, randn):
    given = [randn((2, 2, 6, 7)) for _ in range(1 if isinstance(layer, layers.ChannelNorm) else 2)]
    assert_trains_as(torch.jit.script(pickle.loads(pickle.dumps(layer))), layer, given)


@pytest.mark.parametrize("name", ["raft", "torchvision", "stereo", "igev"])
def test_autocast(name, randn, device):
    case, (a, b, coords) = CASES[name], inputs(randn)
    for features in [(a, b), (a.bfloat16(), b.bfloat16()), (a.bfloat16(), b)]:
        with torch.autocast(device, torch.bfloat16):
            result = case.network()(*features, coords)
        tolerance = {"rtol": 0, "atol": 0.03} if features[1].itemsize == 2 else CLOSE
        assert_close(
            result, case.formula(*(each.float() for each in features), coords), **tolerance
        )


@each_case
def test_cuda_graphs(case, cuda):
    def randn(shape):
        return torch.randn(shape, device=cuda)

    run = torch.cuda.make_graphed_callables(
        case.network(), tuple(each.requires_grad_() for each in inputs(randn))
    )
    assert_trains_as(run, case.formula, inputs(randn))


@pytest.mark.parametrize("is_rows, width", [(False, 9), (True, 9), (True, 20)])
@pytest.mark.parametrize("wanted", [(0, 1, 2), (1,), (0, 2)], ids=str)
def test_lookups_that_share_a_gradient(is_rows, width, wanted, randn):
    given = inputs(randn, width=width)
    leaves, coords = [given[i].requires_grad_() for i in wanted], given[2]

    def losses(look_up):
        with torch.no_grad():
            look_up(coords)
        plain = [look_up(coords * step) for step in (1, 2, 3)]
        return [
            each.square().sum()
            for each in (*plain, checkpoint(look_up, coords, use_reentrant=False))
        ]

    ours = losses((layers.CorrBlock1D if is_rows else layers.CorrBlock)(*given[:2], 2, 2))
    formula = formulas.row_lookup if is_rows else formulas.pyramid_lookup
    theirs = losses(lambda coords: formula(*given[:2], coords, 2, 2))
    for chosen in ([0, 1, 2, 3], [3, 1], [2], [0, 1, 2, 3]):
        got, want = (
            torch.autograd.grad([each[i] for i in chosen], leaves, retain_graph=True)
            for each in (ours, theirs)
        )
        assert_close(got, want, **CLOSE)


@pytest.mark.parametrize("name", ["raft", "stereo", "igev"])
def test_coordinates_may_change_before_the_backward_pass(name, randn):
    a, b, coords = inputs(randn)
    want = torch.autograd.grad(CASES[name].formula(a.requires_grad_(), b, coords).sum(), a)
    result = CASES[name].network()(a, b, coords)
    coords += 1
    assert_close(torch.autograd.grad(result.sum(), a), want, **CLOSE)


def test_errors_name_the_cause():
    maps = torch.ones(2, 1, 4, 6, 7)
    for block in (layers.CorrBlock, layers.CorrBlock1D):
        with pytest.raises(ValueError, match="`num_levels` is 4, but a map of 6 x 7"):
            block(*maps)
        with pytest.raises(ValueError, match="`coords` has shape .1, [12], 7, 6"):
            block(*maps, 2)(torch.ones(1, 2, 7, 6))
        with pytest.raises(ValueError, match=r"`fmap2` has shape \(1, 3, 6, 7\)"):
            block(maps[0], maps[1, :, :3], 2)(maps[0, :, :2])
        with pytest.raises(TypeError, match="`fmap1` is a ndarray"):
            block(*maps.numpy())
    with pytest.raises(ValueError, match=r"must be \(N, H, W, 1\)"):
        layers.GeoEncodingVolume(*maps, maps[:1])(maps[0, :, :1], torch.ones(1, 7, 6, 1))
    with pytest.raises(TypeError, match="floating dtype"):
        layers.Resample2d()(maps[0].byte(), maps[1, :, :2])
    with pytest.raises(RuntimeError, match="call `build_pyramid` before"):
        layers.TorchvisionCorrBlock().index_pyramid(maps[0])
    with pytest.raises(ValueError, match="multiple of the 3 groups"):
        layers.build_gwc_volume(*maps, 2, 3)
    with pytest.raises(ValueError, match="`kernel_size` is 3"):
        layers.Resample2d(3)


@pytest.mark.parametrize("stride", [None, 1, 2])
def test_function_correlation(stride, randn):
    a, b, step, reach = randn((2, 3, 9, 11)), randn((2, 3, 9, 11)), stride or 1, 3 if stride else 4
    padded, shifts = (
        torch.nn.functional.pad(b, (reach * step,) * 4),
        range(0, (2 * reach + 1) * step, step),
    )
    want = torch.stack(
        [(a * padded[..., y : y + 9, x : x + 11]).mean(1) for y in shifts for x in shifts], 1
    )
    assert_close(
        layers.FunctionCorrelation(tenOne=a, tenTwo=b, intStride=stride), want[..., ::step, ::step]
    )


def test_resample2d_and_channel_norm(device):
    image = torch.tensor([[[[0.0, 10, 20], [100, 110, 120]]]], device=device)
    flow = torch.tensor(
        [[[[0.5, -7, 1e9], [0.25, 0, -1.5]], [[0, 0.5, 0], [-1, 9, 0]]]], device=device
    )
    assert_close(
        layers.Resample2d()(image, flow).flatten().tolist(),
        [5.0, 50, 20, 2.5, 110, 105],
        check_dtype=False,
        **CLOSE,
    )
    assert layers.Resample2d(bilinear=False)(image, flow).flatten().tolist() == [
        10,
        100,
        20,
        0,
        110,
        110,
    ]
    flow[0, 1, 0, 1] = torch.nan
    assert layers.Resample2d()(image, flow).isnan().nonzero().tolist() == [[0, 0, 0, 1]]
    x = torch.tensor([3.0, 0, 4, 0], device=device).view(1, 2, 1, 2).requires_grad_()
    (norm := layers.ChannelNorm()(x)).sum().backward()
    assert_close(
        (norm, x.grad.flatten()), (x.new_tensor([[[[5, 0]]]]), x.new_tensor([0.6, 0, 0.8, 0]))
    )


def test_torchvisions_raft(randn, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    try:
        from torchvision.models.optical_flow import raft_small
    except ImportError:
        require(False, "torchvision")
    torch.manual_seed(0)
    theirs = raft_small().to(device)
    ours, frames = copy.deepcopy(theirs), randn((2, 1, 3, 128, 136))
    ours.corr_block = layers.TorchvisionCorrBlock(radius=3)
    ours.load_state_dict(theirs.state_dict())

    def trained(model):
        flow = model(*frames, num_flow_updates=2)[-1]
        return flow, torch.autograd.grad(flow.square().mean(), list(model.parameters()))

    assert_close(trained(ours), want := trained(theirs), rtol=1e-3, atol=1e-4)
    assert_close(torch.jit.script(ours)(*frames, 2)[-1], want[0], rtol=1e-3, atol=1e-4)
