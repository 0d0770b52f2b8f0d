"""The adapter against nvdiffrast's conventions."""

import cameras
import pytest
import torch
from torch.testing import assert_close

import inbounds.torch.nvdiffrast as dr
from inbounds.torch import with_edge_gradients

TRIANGLE = torch.tensor([[0, 1, 2]], dtype=torch.int32)
#: The half of the image around the corner (-1, -1), whose z/w rises from -0.5 to 1.5 along x.
CORNER = torch.tensor([[[-1, -1, -0.5, 1], [2, -2, 3, 2], [-1, 1, -0.5, 1]]])


@pytest.mark.parametrize("context", [dr.RasterizeCudaContext, dr.RasterizeGLContext])
def test_known_values(device, context):
    rast, derivatives = dr.rasterize(
        context(device=device), CORNER.to(device), TRIANGLE.to(device), resolution=[2, 8]
    )
    assert (rast.shape, rast.dtype, derivatives.shape) == ((1, 2, 8, 4), CORNER.dtype, (1, 2, 8, 0))
    assert rast[0, :, :, 3].tolist() == [[1] * 6 + [0] * 2, [1] * 2 + [0] * 6]
    # On the screen the first pixel has the weights 11/16, 1/16 and 4/16.
    assert_close(rast[0, 0, 0].cpu(), torch.tensor([22 / 31, 1 / 31, -0.375, 1]))
    assert not rast[rast[..., 3] == 0].any()


@pytest.mark.parametrize("shape", [(8, 5), (1, 8, 5), (2, 8, 5)])
def test_images_and_gradients_agree_with_the_formulas(device, shape):
    randn, size = cameras.seeded(1), (20, 28)
    x, y, z = torch.stack([cameras.turned(cameras.BOX, randn) for _ in range(2)]).unbind(-1)
    plain = [torch.stack([x, y, z - 0.2, z + 1.1], -1), randn(*shape)]
    pos, attr = given = [each.to(device, torch.float32).requires_grad_() for each in plain]
    tri = cameras.BOX_TRIANGLES.int().to(device)
    rast, rast_db = dr.rasterize(dr.RasterizeCudaContext(), pos, tri, size)
    got, _ = dr.interpolate(attr, rast, tri, rast_db=rast_db)

    x, y, z, w = plain[0].requires_grad_().unbind(-1)
    views, want = torch.stack([(x + w) * 14 - w / 2, (y + w) * 10 - w / 2, z, w], -1), []
    for own, values in zip(views, plain[1].requires_grad_().expand(2, 8, 5), strict=True):
        shown, _ = cameras.rasterized(own, cameras.BOX_TRIANGLES, size, depth_range=(-1, 1))
        is_same = shown + 1 == rast[len(want), ..., 3].cpu()
        assert is_same.float().mean() > 0.99
        shown = rast[len(want), ..., 3].cpu().long() - 1
        weights, _ = cameras.barycentrics(own, cameras.BOX_TRIANGLES, shown)
        want.append(cameras.interpolate(values, cameras.BOX_TRIANGLES, shown, weights))
    want = torch.stack(want)
    assert_close(got.cpu().double(), want, rtol=0, atol=2e-3)
    both = (torch.autograd.grad(a.square().sum(), b) for a, b in [(got, given), (want, plain)])
    for own, other in zip(*both, strict=True):
        assert (own.cpu() - other).abs().max() < 0.01 * other.abs().max()


def test_what_is_left_out_says_what_to_use():
    context = dr.RasterizeCudaContext()
    rast, rast_db = dr.rasterize(context, CORNER, TRIANGLE, (4, 4))
    for advice, attempt in [
        ("with_edge_gradients", lambda: dr.antialias(rast, rast, CORNER, TRIANGLE)),
        ("grid_sample", lambda: dr.texture(rast, rast[..., :2])),
        ("grid_sample", lambda: dr.interpolate(CORNER, rast, TRIANGLE, rast_db, diff_attrs="all")),
        ("depth_range", lambda: dr.DepthPeeler(context, CORNER, TRIANGLE, (4, 4))),
        ("batch axis", lambda: dr.rasterize(context, CORNER[0], TRIANGLE, (4, 4), TRIANGLE[:, :2])),
    ]:
        with pytest.raises(NotImplementedError, match=advice):
            attempt()
    assert not hasattr(dr, "rasterise")


def test_the_advice_for_antialias_moves_a_silhouette():
    pos = (CORNER * torch.tensor([0.5, 0.5, 0, 1])).requires_grad_()
    rast, _ = dr.rasterize(dr.RasterizeCudaContext(), pos, TRIANGLE, (64, 64))
    shown = rast[..., 3].int() - 1
    with_edge_gradients(shown >= 0, dr.to_pixels(pos, (64, 64)), TRIANGLE, shown).sum().backward()
    assert (pos.grad[..., :2] * pos[..., :2]).sum().item() == pytest.approx(2 * 512, rel=0.1)
