"""Fits a mesh's pose to a silhouette, and then its colours to a picture: `python fit_mesh.py out.png`.

The picture is rendered here, from a pose and colours that the fit does not see. The result shows it, the
first guess and the fit, side by side. It needs tqdm and Pillow.
"""

import argparse
from collections.abc import Callable

import torch
from PIL import Image
from torch import Tensor
from tqdm import trange

import inbounds
from inbounds.torch import barycentrics, interpolate, with_edge_gradients


def bumpy_ring(around: int = 48, across: int = 16) -> tuple[Tensor, Tensor]:
    """Its points and its triangles. No turn maps it onto itself."""
    i, j = torch.cartesian_prod(torch.arange(around), torch.arange(across)).T
    u, v = 2 * torch.pi * i / around, 2 * torch.pi * j / across
    tube = 0.4 + 0.08 * torch.sin(3 * u) + 0.08 * torch.cos(u)
    reach = 0.9 + tube * v.cos()
    points = torch.stack([1.2 * reach * u.cos(), reach * u.sin(), tube * v.sin()], 1)
    steps = [(0, 0), (1, 0), (0, 1), (1, 0), (1, 1), (0, 1)]
    corners = [(i + di) % around * across + (j + dj) % across for di, dj in steps]
    return points, torch.stack(corners, 1).view(-1, 3)


def project(points: Tensor, pose: Tensor, size: int) -> Tensor:
    """Turns and shifts the points, and sees them through a pinhole. The depth is -1/z."""
    axes = torch.eye(3, device=pose.device)
    turn = torch.linalg.matrix_exp(torch.linalg.cross(pose[None, :3], axes))
    x, y, z = (points @ turn + pose[3:]).unbind(1)
    focal, middle = 1.2 * size, (size - 1) / 2
    return torch.stack([focal * x + middle * z, focal * y + middle * z, -torch.ones_like(z), z], 1)


def render(
    vertices: Tensor, triangles: Tensor, colours: Tensor, size: int
) -> tuple[Tensor, Tensor]:
    """The picture and the silhouette."""
    triangle_map, _, mask = inbounds.rasterize(vertices, triangles, size)
    weights, _ = barycentrics(vertices, triangles, triangle_map)
    picture = interpolate(colours, triangles, triangle_map, weights)
    return picture, with_edge_gradients(mask, vertices, triangles, triangle_map)


def fit(name: str, unknown: Tensor, loss: Callable[[], Tensor], steps: int) -> None:
    optimizer = torch.optim.Adam([unknown.requires_grad_()], lr=0.05, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in trange(steps, desc=name):
        optimizer.zero_grad()
        torch.autograd.backward(loss())
        optimizer.step()
        schedule.step()
    unknown.requires_grad_(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="the picture to write")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    points, triangles = (each.to(options.device) for each in bumpy_ring())

    def view(pose: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
        return render(project(points, pose, options.size), triangles, colours, options.size)

    true_pose = points.new_tensor([0.7, 0.3, 0.2, 0.1, 0, 5])
    picture, silhouette = view(true_pose, 0.55 + 0.45 * torch.sin(4 * points))
    pose, colours = points.new_tensor([0.4, 0.1, 0, 0.62, 0.35, 5.6]), torch.full_like(points, 0.5)

    def report(when: str) -> Tensor:
        image, mask = view(pose, colours)
        overlap = mask.minimum(silhouette).sum() / mask.maximum(silhouette).sum()
        error = (image - picture)[silhouette > 0].abs().mean()
        print(f"{when}: overlap {overlap:.3f} colour error {error:.3f}")
        return image

    guess = report("before")
    fit("pose", pose, lambda: (view(pose, colours)[1] - silhouette).square().sum(), 200)
    fit("colours", colours, lambda: (view(pose, colours)[0] - picture).abs().sum(), 100)
    result = torch.cat([picture, guess, report("after")], 1)
    Image.fromarray((255 * result.clamp(0, 1)).byte().cpu().numpy()).save(options.out)
    print(f"wrote {options.out}")


if __name__ == "__main__":
    main()
