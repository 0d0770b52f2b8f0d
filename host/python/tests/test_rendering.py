"""The differentiable steps that follow `rasterize`."""

import runpy
import sys
from pathlib import Path

import cameras
import pytest
import torch
from cameras import BOX, BOX_TRIANGLES, pinhole, seeded, turned
from torch.testing import assert_close

import inbounds
from inbounds.torch import barycentrics, interpolate, with_edge_gradients

SIZE = (21, 37)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture(params=[False, True], ids=["atomic", "deterministic"])
def either_order(request):
    if request.param:
        request.getfixturevalue("deterministic")


def scene(seed, device, size=SIZE, width=4, views=2):
    """Boxes in front of the camera, or with an odd seed around it, and their triangle maps."""
    randn = seeded(seed)
    away = torch.tensor([0, 0, 0.3 if seed % 2 and width == 4 else 3.5])
    boxes = torch.stack([turned(BOX, randn) + away for _ in range(views)])
    vertices = pinhole(boxes, size, size[0])
    vertices = (vertices if width == 4 else vertices[..., :3] / vertices[..., 3:]).to(device)
    triangles = BOX_TRIANGLES.to(device)
    return vertices, triangles, inbounds.rasterize(vertices, triangles, size).triangle


def render(vertices, colours, triangles, size=SIZE):
    shown = inbounds.rasterize(vertices, triangles, size, depth_range=(-9, 0)).triangle
    weights, depth = barycentrics(vertices, triangles, shown)
    image = torch.cat([interpolate(colours, triangles, shown, weights), depth[..., None]], -1)
    return with_edge_gradients(image, vertices, triangles, shown)


def gradients(results, inputs, seed=0):
    upstream = [seeded(seed)(*each.shape).to(each) for each in results]
    return [each.cpu() for each in torch.autograd.grad(results, inputs, upstream)]


def assert_all_close(got, want, tolerance):
    for own, other in zip(got, want, strict=True):
        assert own.shape == other.shape
        assert (own.cpu() - other).abs().max() <= tolerance * other.abs().max()


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 2e-4), (torch.float64, 1e-10)])
@pytest.mark.parametrize("seed, width, channels", [(0, 4, 3), (1, 4, 1), (2, 3, 7), (3, 4, 130)])
def test_values_and_gradients_agree_with_the_formulas(
    device, either_order, dtype, tolerance, seed, width, channels
):
    vertices, triangles, shown = scene(seed, device, width=width)
    colours = seeded(seed)(*[2][: seed // 2], 8, channels)
    given = [each.to(device, dtype).requires_grad_() for each in (vertices, colours)]
    weights, depth = barycentrics(given[0], triangles, shown)
    got = weights, depth, interpolate(given[1], triangles, shown, weights)
    assert {each.dtype for each in got} == {dtype}

    plain = [each.detach().cpu().double().requires_grad_() for each in given]
    views = []
    for points, own, one in zip(plain[0], plain[1].expand(2, -1, -1), shown.cpu(), strict=True):
        weights, depth = cameras.barycentrics(points, BOX_TRIANGLES, one)
        views.append((weights, depth, cameras.interpolate(own, BOX_TRIANGLES, one, weights)))
    want = [torch.stack(each) for each in zip(*views, strict=True)]
    assert_all_close(got, want, tolerance)
    assert_all_close(gradients(got, given), gradients(want, plain), tolerance)


@pytest.mark.parametrize("seed", [0, 1])
def test_gradcheck(device, seed):
    vertices, triangles, shown = scene(seed, device, (5, 6))
    colours, weights = seeded(0)(8, 2).to(device), seeded(1)(2, 5, 6, 3).to(device)
    for function, inputs in [
        (lambda vertices: barycentrics(vertices, triangles, shown), [vertices]),
        (lambda *both: interpolate(both[0], triangles, shown, both[1]), [colours, weights]),
        (lambda image: with_edge_gradients(image, vertices.detach(), triangles, shown), [weights]),
    ]:
        assert torch.autograd.gradcheck(function, [each.requires_grad_() for each in inputs])


@pytest.mark.parametrize("width", [3, 4])
def test_edge_gradients_agree_with_the_formula(device, either_order, width):
    randn = seeded(width)
    points = torch.cat([turned(BOX, randn) + torch.tensor([x, 0, z]) for x, z in [(1, 4), (-1, 8)]])
    vertices, triangles = pinhole(points, SIZE, 30), torch.cat([BOX_TRIANGLES, BOX_TRIANGLES + 8])
    vertices = vertices if width == 4 else vertices[:, :3] / vertices[:, 3:]
    shown, image, upstream = inbounds.rasterize(vertices, triangles, SIZE)[0], *randn(2, *SIZE, 2)
    want = cameras.edge_gradients(image, upstream, vertices.clone(), triangles, shown)
    given = [each.to(device) for each in (image, vertices, triangles, shown)]
    result = with_edge_gradients(given[0].requires_grad_(), given[1].requires_grad_(), *given[2:])
    assert torch.equal(result, given[0])
    got = torch.autograd.grad(result, given[:2], upstream.to(device))
    assert_all_close(got, [upstream, want], 1e-10)


def test_the_mask_of_a_disc_grows_with_its_scale_and_not_with_a_shift(device):
    vertices, triangles = (each.to(device) for each in cameras.disc(40, [0, 0, 1]))
    scale = torch.ones((), device=device, requires_grad=True)
    centre = torch.tensor([63.3, 64.6, 0], device=device, requires_grad=True)
    vertices = scale * vertices + centre
    shown, _, mask = inbounds.rasterize(vertices, triangles, 128)
    with_edge_gradients(mask, vertices, triangles, shown).sum().backward()
    assert scale.grad.item() == pytest.approx(2 * torch.pi * 40**2, rel=0.05)
    assert centre.grad.abs().max() < 0.01


@pytest.mark.parametrize("slopes", [(1.0, 0.0), (0.3, -0.8), (0.0, 0.0)])
def test_an_intersection_moves_with_the_depths(device, slopes):
    wall = torch.tensor([[-200.0, -200, 5], [400, -200, 5], [0, 400, 5]], dtype=torch.float64)
    ramp = wall.clone()
    ramp[:, 2] += (ramp[:, :2] - 31.7) @ torch.tensor(slopes, dtype=torch.float64)
    vertices = torch.cat([wall, ramp]).to(device).requires_grad_()
    triangles = torch.arange(6, device=device).view(2, 3)
    shown = inbounds.rasterize(vertices, triangles, 64).triangle
    with_edge_gradients(shown == 1, vertices, triangles, shown).sum().backward()
    # The line crosses the image, and the ramp's area shrinks by its length over the slope.
    rate = 64 / max(map(abs, slopes)) if any(slopes) else 0
    want = [[0, 0, rate], [slopes[0] * rate, slopes[1] * rate, -rate]]
    got = vertices.grad.view(2, 3, 3).sum(1).cpu()
    assert_close(got, torch.tensor(want).double(), rtol=0.03, atol=1e-6)


@pytest.mark.parametrize("x", [20.001, 20, 19.999, 20.01])
def test_a_hiding_edge_on_the_pixels_is_no_intersection(device, x):
    card, wall = (
        [[x, 2.5, 1], [x, 28.5, 1], [2.5, 15.3, 1.01]],
        [[-99, -99], [299, -99], [-99, 299]],
    )
    vertices = torch.tensor(card + [[*at, 5] for at in wall], device=device, requires_grad=True)
    triangles = torch.arange(6, device=device).view(2, 3)
    shown = inbounds.rasterize(vertices, triangles, 32).triangle
    with_edge_gradients(shown == 0, vertices, triangles, shown).sum().backward()
    assert not vertices.grad[:, 2].any() and not vertices.grad[3:].any()
    assert vertices.grad[2, 0].item() == pytest.approx(-13, rel=0.2)
    assert vertices.grad[:3, 0].sum().item() == pytest.approx(0, abs=1e-3)


def test_a_cut_by_the_range_of_depths_moves_with_the_depth(device):
    ramp = [[x, y, x / 2] for x, y in [(-99.0, -99), (299, -99), (-99, 299)]]
    vertices, triangles = torch.tensor(ramp, device=device, requires_grad=True), [[0, 1, 2]]
    shown, _, mask = inbounds.rasterize(vertices, triangles, 32, depth_range=(-1, 8.3))
    with_edge_gradients(mask, vertices, triangles, shown).sum().backward()
    assert_close(vertices.grad.sum(0).cpu(), torch.tensor([32.0, 0, -64]), atol=1e-3, rtol=0)


def test_the_background_and_slivers_give_no_nan(device, either_order):
    flat, thin = [[0, 0, 1], [4, 0, 1], [8, 0, 1]], [[0, 1.0019, 1], [9, 1.0019, 2], [0, 1.002, 3]]
    vertices = torch.tensor([[torch.nan] * 3] * 3 + flat + thin, device=device, requires_grad=True)
    triangles = torch.arange(9, device=device).view(3, 3)
    shown = torch.tensor([[-1, 1, 1], [2, 2, -1]], device=device)
    weights, depth = barycentrics(vertices, triangles, shown)
    assert_close(weights.sum(-1), (shown >= 0).float())
    assert weights.min() >= 0 and not depth[shown < 0].any()
    spoiled = weights.masked_fill((shown < 0)[..., None], torch.nan)
    image = interpolate(vertices, triangles, shown, spoiled)
    assert not image[shown < 0].any()
    image.backward(spoiled.detach())
    assert vertices.grad.isfinite().all()


def test_a_gradient_that_is_not_finite_stays_with_its_vertices(device, either_order):
    shown, triangles = torch.tensor([[0, 1]], device=device), [[0, 1, 2], [3, 4, 5]]
    colours = torch.ones(6, 2, device=device, requires_grad=True)
    image = interpolate(colours, triangles, shown, torch.ones(1, 2, 3, device=device))
    image.backward(torch.tensor([[[torch.inf, 1e-30], [3e38, torch.nan]]], device=device))
    want = torch.tensor([[0, 1e-30]] * 3 + [[3e38, 0]] * 3)
    assert torch.equal(colours.grad.nan_to_num(0, 0).cpu(), want)


def test_other_forms_give_the_same_results(device):
    vertices, triangles, shown = scene(0, device)
    vertices, colours = vertices.float(), seeded(0)(8, 3).to(device).half()

    def all_steps(vertices, colours, triangles, shown, layout=lambda image: image):
        vertices = vertices.detach().requires_grad_()
        weights = layout(barycentrics(vertices, triangles, shown)[0])
        image = layout(interpolate(colours, triangles, shown, weights))
        image = layout(with_edge_gradients(image, vertices, triangles, shown))
        return image.detach().cpu(), *gradients([image], [vertices])

    def columns_first(array):
        return array.mT.contiguous().mT

    want = all_steps(vertices, colours.float(), triangles, shown)
    forms = [
        (columns_first(vertices), colours, triangles.to(torch.uint8), columns_first(shown.long())),
        (vertices, colours[None], triangles.expand(2, -1, -1), shown, columns_first),
        (vertices, colours.tolist(), triangles.tolist(), shown.to(torch.int8)),
    ]
    for form in forms:
        assert_all_close(all_steps(*form), want, 1e-5)
    with torch.autocast(device):
        assert_all_close(all_steps(vertices, colours, triangles, shown), want, 1e-5)
    # As for texture coordinates, each corner may have attributes of its own.
    weights, own = barycentrics(vertices, triangles, shown)[0], torch.arange(36).view(12, 3)
    image = interpolate(colours[triangles].flatten(0, 1), own.to(device), shown, weights)
    assert torch.equal(image.cpu(), want[0])
    assert with_edge_gradients(image.half(), vertices, triangles, shown).dtype == torch.half


@pytest.mark.parametrize("shape, channels", [((0, 4, 4), 3), ((2, 0, 4), 3), ((2, 4, 4), 0)])
@pytest.mark.parametrize("count", [0, 1])
def test_empty_arrays(device, either_order, shape, channels, count):
    shown = torch.full(shape, count - 1, device=device)
    triangles = torch.arange(3 * count, device=device).view(count, 3)
    given = [torch.eye(3 * count, n, device=device, requires_grad=True) for n in (4, channels)]
    weights, _ = barycentrics(given[0], triangles, shown)
    image = interpolate(given[1], triangles, shown, weights)
    with_edge_gradients(image, given[0], triangles, shown).sum().backward()
    assert image.shape == (*shape, channels) and not any(each.grad.any() for each in given)


def test_a_bad_index_is_an_index_error(device):
    vertices, triangles, shown = scene(0, device)
    weights = barycentrics(vertices, triangles, shown)[0]
    steps = [
        lambda *indices: barycentrics(vertices, *indices),
        lambda *indices: interpolate(vertices, *indices, weights),
        lambda *indices: with_edge_gradients(weights, vertices, *indices),
    ]
    for step in steps:
        for index in (12, -2, 1 << 32):
            bad = shown.long()
            bad[1, -1, -1] = index
            with pytest.raises(IndexError, match="the triangle map holds .*, but there are 12 tri"):
                step(triangles, bad)
        for index in (8, -1, 1 << 32):
            bad, triangle = triangles.clone(), shown.max().item()
            bad[triangle, 2] = index
            with pytest.raises(IndexError, match=f"triangle {triangle} has vertex index {index},"):
                step(bad, shown)
        step(torch.cat([triangles, -1 - triangles]), shown)


def test_bad_arguments():
    vertices, triangles, shown = scene(0, "cpu")
    weights = barycentrics(vertices, triangles, shown)[0]
    for error, message, arguments in [
        (ValueError, r"`attributes` has shape \(8,\)", (vertices[0, :, 0], triangles, shown)),
        (ValueError, "`attributes` has 2 views, but `triangle_map` has 1", (vertices, triangles, shown[0])),
        (ValueError, r"`weights` has shape \(2, 21, 37, 3\), but", (vertices, triangles, shown.mT)),
        (TypeError, "`triangles` is float32, but must be of an", (vertices, triangles.float(), shown)),
        (TypeError, "`triangle_map` is torch.bool, but must be", (vertices, triangles, shown > 0)),
        (TypeError, "`triangle_map` is a ndarray, but must be", (vertices, triangles, shown.numpy())),
        (ValueError, "a row of 37 pixels with", (torch.ones(1).expand(8, 1 << 23), triangles, shown)),
    ]:  # fmt: skip
        with pytest.raises(error, match=message):
            interpolate(*arguments, weights)
    with pytest.raises(NotImplementedError, match="no second ones, no forward mode"):
        torch.func.grad(lambda own: barycentrics(own, triangles, shown)[1].sum())(vertices)
    depth = barycentrics(vertices.requires_grad_(), triangles, shown)[1]
    with pytest.raises(NotImplementedError, match="no second ones"):
        torch.autograd.grad(depth.sum(), vertices, create_graph=True)[0].sum().backward()


def test_deterministic_gradients_repeat_on_every_device(device, deterministic):
    def on(device):
        vertices, triangles, _ = scene(0, "cpu", (200, 300))
        given = [own.float().to(device).requires_grad_() for own in (vertices, seeded(0)(8, 3))]
        return gradients([render(*given, triangles.to(device), (200, 300))], given)

    want = on("cpu")
    assert all(all(map(torch.equal, on(device), want)) for _ in range(3))


def test_a_compiled_step_gives_the_same(device):
    compiled = torch.compile(render, fullgraph=True, dynamic=True)
    for size in (SIZE, (30, 18)):
        vertices, triangles, _ = scene(0, device, size)
        given = [own.float().to(device).requires_grad_() for own in (vertices, seeded(0)(8, 3))]
        got, want = (function(*given, triangles, size) for function in (compiled, render))
        assert torch.equal(got, want)
        assert_all_close(gradients([got], given), gradients([want], given), 1e-5)


def test_a_captured_step_gives_the_same(cuda, either_order):
    (vertices, triangles, _), other = scene(0, cuda), scene(2, cuda)[0]
    given = [own.float().to(cuda).requires_grad_() for own in (vertices, seeded(0)(8, 3))]

    def step():
        return torch.autograd.grad(render(*given, triangles).square().sum(), given)

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        got = step()
    given[0].detach().copy_(other)
    graph.replay()
    assert_all_close(got, [each.cpu() for each in step()], 1e-5)


def test_the_example_fits_a_pose_and_colours(device, tmp_path, monkeypatch, capsys):
    pytest.importorskip("tqdm")
    picture = pytest.importorskip("PIL.Image")
    script, out = Path(__file__).parents[1] / "examples/fit_mesh.py", tmp_path / "fit.png"
    monkeypatch.setattr(sys, "argv", ["", str(out), "--size", "96", "--device", device])
    runpy.run_path(str(script), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    (start, _), (end, error) = ([float(word) for word in line.split()[2::3]] for line in lines[:2])
    assert start <= 0.5 and end > 0.98 and error < 0.02
    assert picture.open(out).size == (3 * 96, 96)
