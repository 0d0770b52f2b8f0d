"""Meshes, cameras, and the formulas of rendering in float64."""

import itertools

import torch

BOX = torch.tensor(list(itertools.product((-1.0, 1.0), repeat=3)), dtype=torch.float64)
SIDES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
BOX_TRIANGLES = torch.tensor([half for a, b, c, d in SIDES for half in ((a, b, c), (a, c, d))])


def seeded(seed):
    generator = torch.Generator().manual_seed(seed)
    return lambda *shape: torch.randn(shape, generator=generator, dtype=torch.float64)


def pinhole(points, size, focal):
    """It is at the origin and looks along +z. The depth is -1/z."""
    x, y, z = points.unbind(-1)
    middle = [(side - 1) / 2 for side in size]
    return torch.stack([focal * x + middle[1] * z, focal * y + middle[0] * z, 0 * z - 1, z], -1)


def turned(points, randn):
    return points @ torch.linalg.qr(randn(3, 3)).Q


def homogeneous(vertices):
    vertices = vertices.double()
    return torch.cat([vertices, torch.ones_like(vertices[..., :1])], -1)[..., :4]


def solved(corners, pixels):
    """For corners of (..., 3, 4) and a column and a row: the weights, t and the depth."""
    ray = torch.cat([pixels, torch.ones_like(pixels[..., :1])], -1).double()
    scaled = (torch.linalg.inv(corners[..., [0, 1, 3]].mT) @ ray[..., None])[..., 0]
    weights = scaled / scaled.sum(-1, keepdim=True)
    z, w = ((weights * corners[..., axis]).sum(-1) for axis in (2, 3))
    return weights, w, z / w


def grid(size):
    return torch.stack(torch.meshgrid(*map(torch.arange, size[::-1]), indexing="xy"), -1)


def rasterized(vertices, triangles, size, shift=(0, 0), depth_range=(-1e30, 1e30)):
    """The triangle map and the depth of one view, sampled `shift` off the pixels."""
    pixels = grid(size)[:, :, None] + torch.tensor(shift, dtype=torch.float64)
    weights, t, depth = solved(homogeneous(vertices)[triangles], pixels)
    is_drawn = (weights >= 0).all(-1) & (t > 0) & (depth == depth.clamp(*depth_range))
    depth, nearest = depth.masked_fill(~is_drawn, torch.inf).min(-1)
    return nearest.masked_fill(depth.isinf(), -1), depth


def barycentrics(vertices, triangles, shown):
    corners = homogeneous(vertices)[triangles[shown.clamp(min=0)]]
    weights, _, depth = solved(corners, grid(shown.shape))
    return weights * (shown >= 0)[..., None], depth * (shown >= 0)


def interpolate(attributes, triangles, shown, weights):
    mixed = (attributes[triangles[shown]] * weights[..., None]).sum(-2)
    return mixed * (shown >= 0)[..., None]


def edge_gradients(image, upstream, vertices, triangles, shown):
    """Pair by pair, for one view in which no triangles pass through each other."""
    vertices = vertices.double().requires_grad_()
    corners, total = homogeneous(vertices)[triangles], 0 * vertices.sum()

    def holds(triangle, pixel):
        weights, t, _ = solved(corners[triangle], torch.tensor(pixel[::-1]))
        return triangle >= 0 and bool((weights > 0).all() and t > 0)

    for a in itertools.product(*map(range, shown.shape)):
        for axis, b in enumerate([(a[0], a[1] + 1), (a[0] + 1, a[1])]):
            if b[0] == shown.shape[0] or b[1] == shown.shape[1] or shown[a] == shown[b]:
                continue
            change = ((upstream[a] + upstream[b]) / 2 * (image[a] - image[b])).sum()
            for front, back in ((a, b), (b, a)):
                if shown[front] >= 0 and (shown[back] < 0 or holds(shown[back], front)):
                    own = corners[shown[front]]
                    point = solved(own, torch.tensor(front[::-1]))[0].detach() @ own
                    total = total + change * point[axis] / point[3]
    return torch.autograd.grad(total, vertices)[0]


def disc(radius, centre, slices=200):
    angles = torch.arange(slices) * 2 * torch.pi / slices
    rim = torch.stack([radius * angles.cos(), radius * angles.sin(), 0 * angles], 1)
    triangles = [[slices, i, (i + 1) % slices] for i in range(slices)]
    return torch.cat([rim, torch.zeros(1, 3)]) + torch.tensor(centre), torch.tensor(triangles)
