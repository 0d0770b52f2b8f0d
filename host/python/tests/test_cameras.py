"""`rasterize` with homogeneous vertices, a range of depths, and triangles for each view."""

import cameras
import numpy as np
import pytest
import torch
from cameras import BOX, BOX_TRIANGLES, pinhole, seeded, turned

import inbounds

SIZE = (40, 56)


def drawn(device, vertices, triangles, size=SIZE, **options):
    images = inbounds.rasterize(vertices.to(device), triangles.to(device), size, **options)
    return type(images)(*(image.cpu() for image in images))


@pytest.mark.parametrize("seed", range(24))
def test_random_cameras_agree_with_the_formula(device, seed):
    randn, triangles = seeded(seed), torch.arange(36).view(12, 3)
    points = randn(12, 1, 3) + [0.3, 1, 3, 300][seed % 4] * randn(12, 3, 3)
    vertices = (pinhole(points.view(-1, 3), SIZE, 30) * randn(1).exp()).float()
    options = {"depth_range": (-2.0, -0.3)} if seed % 3 == 0 else {}
    got = drawn(device, vertices, triangles, barycentrics=True, **options)
    want, depth = cameras.rasterized(vertices, triangles, SIZE, **options)
    # Snapping may decide a sample that is this close to a boundary.
    shifts = [(x / 64, y / 64) for x in (-1, 1) for y in (-1, 1)]
    nearby = [cameras.rasterized(vertices, triangles, SIZE, each, **options)[0] for each in shifts]
    is_clear = (torch.stack(nearby) == want).all(0)
    assert is_clear.float().mean() > 0.95
    assert torch.equal(got.triangle[is_clear].long(), want[is_clear])
    torch.testing.assert_close(got.depth[is_clear].double(), depth[is_clear], rtol=0.01, atol=1e-3)
    weights = cameras.barycentrics(vertices, triangles, got.triangle)[0]
    assert (got.barycentrics - weights)[is_clear].abs().max() < 0.02


@pytest.mark.parametrize("seed", range(40))
def test_a_closed_room_has_no_hole(device, seed):
    randn = seeded(seed)
    points = BOX * (1 + 10 ** randn(3)) + randn(3).clamp(-0.99, 0.99)
    vertices = pinhole(turned(points, randn), SIZE, 10 ** (1.3 + randn(1) / 2))
    assert drawn(device, vertices, BOX_TRIANGLES).mask.all()


@pytest.mark.parametrize("w", [0.0, -0.0, 1e-45, -1e-45, 1e-38, 1e-20, 1e-7, -1e-7])
def test_vertices_on_the_camera_plane_leave_no_hole(device, w):
    points = torch.cat([torch.eye(3), -torch.eye(3)])
    triangles = torch.tensor([[a, b, c] for a in (0, 3) for b in (1, 4) for c in (2, 5)])
    points[[0, 1, 3, 4], 2] = w
    got = drawn(device, pinhole(points, (41, 41), 20), triangles, 41)
    away = (torch.arange(41) - 20).abs() / 20
    torch.testing.assert_close(got.depth, -(1 + away + away[:, None]))


@pytest.mark.parametrize("scale", [1, 1e3, 1e6])
def test_a_floor_lies_below_the_horizon(device, scale):
    floor = torch.tensor([[-5 * scale, 1, -scale], [5 * scale, 1, -scale], [0, 1, 9 * scale]])
    # The horizon is the first row.
    vertices = pinhole(floor, (1, 41), 30)
    got = drawn(device, vertices, torch.tensor([[0, 1, 2]]), 41)
    assert not got.mask[0].any() and got.mask[12:, 20].all()
    rows = torch.arange(41.0)[:, None].expand(41, 41)
    torch.testing.assert_close(got.depth[got.mask], -rows[got.mask] / 30)


def test_what_lies_behind_the_camera_is_not_drawn(device):
    front, triangle = torch.tensor([[0.0, 0, 1, 1], [30, 0, 1, 1], [0, 30, 1, 1]]), [[0, 1, 2]]
    assert drawn(device, front, torch.tensor(triangle)).mask.any()
    assert not drawn(device, -front, torch.tensor(triangle)).mask.any()
    for bad in (torch.nan, torch.inf, -torch.inf):
        front[2, 3] = bad
        assert not drawn(device, front, torch.tensor(triangle)).mask.any()


@pytest.mark.parametrize("depth", ["interpolated", "flat"])
def test_a_w_of_one_is_the_plain_rule(device, depth):
    vertices, triangles = 25 + 20 * seeded(0)(3, 60, 3).float(), torch.arange(60).view(20, 3)
    vertices[0, 0, 0] = 1e30
    want = drawn(device, vertices, triangles, depth=depth)
    for w in (1, 4):
        got = drawn(device, w * cameras.homogeneous(vertices), triangles, depth=depth)
        assert all(map(torch.equal, got, want))


def test_a_range_of_depths_reveals_what_is_behind(backend):
    ramp, wall = [[0, 0, 0], [8, 0, 8], [0, 8, 0]], [[0, 0, 9], [9, 0, 9], [0, 9, 9]]
    vertices, triangles = backend(ramp + wall), [[0, 1, 2], [3, 4, 5]]
    for depth_range, nearest, want in [
        ((2, 9), "min", [1, 1, 0, 0, 0]),
        ((1, 3), "min", [-1, 0, 0, 0, -1]),
        ((3, 1), "max", [-1, 0, 0, 0, -1]),
        (np.float32([2.5, np.inf]), "min", [1, 1, 1, 0, 0]),
    ]:
        options = {"depth_range": depth_range, "nearest": nearest, **backend.options}
        got = inbounds.rasterize(vertices, triangles, (1, 5), **options).triangle
        assert backend.to_numpy(got)[0].tolist() == want


def test_each_view_may_have_its_own_triangles(device):
    vertices = 25 + 20 * seeded(0)(3, 30, 3)
    triangles = torch.randint(30, (3, 700, 3), generator=torch.Generator().manual_seed(0))
    for given, lists in [
        (vertices, triangles),
        (vertices[0], triangles),
        (vertices, triangles[:1]),
    ]:
        got = drawn(device, given, lists, barycentrics=True)
        for view in range(3):
            own = given.expand(3, -1, -1)[view], lists.expand(3, -1, -1)[view]
            want = drawn(device, *own, barycentrics=True)
            assert all(torch.equal(batch[view], one) for batch, one in zip(got, want, strict=True))
    triangles[2, 5, 1] = 30
    with pytest.raises(IndexError, match="triangle 5 has vertex index 30, but there are 30"):
        drawn(device, vertices, triangles)
    drawn(device, vertices, triangles, visible=(triangles < 30).all(2).to(device))


def test_bad_arguments():
    vertices, triangles = np.zeros((2, 3, 4)), np.zeros((3, 1, 3), int)
    with pytest.raises(ValueError, match="`triangles` has 3 views, but `vertices` has 2"):
        inbounds.rasterize(vertices, triangles, 4)
    for error, bad in [(ValueError, (0, np.nan)), (TypeError, 1.0), (TypeError, "01")]:
        with pytest.raises(error, match="`depth_range` is .*, but must be two numbers"):
            inbounds.rasterize(vertices, triangles[0], 4, depth_range=bad)


def test_both_devices_give_the_same_bits(cuda):
    randn, triangles = seeded(0), torch.arange(900).view(300, 3)
    vertices = pinhole((3 * randn(4, 300, 1, 3) + randn(4, 300, 3, 3)).flatten(1, 2), SIZE, 30)
    both = [drawn(each, vertices, triangles, barycentrics=True) for each in ("cpu", cuda)]
    assert all(map(torch.equal, *both))
