"""The z-buffer's baseline: plain CUDA, with a thread for each triangle and a 64-bit atomic minimum.

It has the library's snapping and fill rule. It steps its edges in 32 bits where they fit, and
interpolates in `float`. It checks no index, and its coordinates must stay below 2^22.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.utils.dlpack

import inbounds

SOURCE = """
typedef unsigned long long Key;

template <typename Int>
__device__ void fill(int2 a, int2 b, int2 c, float3 z, int4 box, int side, int index, Key* keys) {
    const Int area = Int(b.x - a.x) * (c.y - a.y) - Int(b.y - a.y) * (c.x - a.x);
    if (area == 0) return;
    if (area < 0) {
        const int2 point = b; b = c; c = point;
        const float depth = z.y; z.y = z.z; z.z = depth;
    }
    const int2 from[3] = {b, c, a}, to[3] = {c, a, b};
    const float scale = 1.0f / fabsf(float(area)), depths[3] = {z.x, z.y, z.z};
    const int width = box.z - box.x + 1;
    Int edge[3], across[3], wrap[3];
    float origin = 0, per_column = 0, per_row = 0;
    for (int i = 0; i < 3; ++i) {
        const Int dx = to[i].x - from[i].x, dy = to[i].y - from[i].y;
        const Int value = dx * (256 * box.y - from[i].y) - dy * (256 * box.x - from[i].x);
        const float weight = (depths[i] - z.x) * scale;
        origin += weight * float(value);
        per_column -= 256 * weight * float(dy);
        per_row += 256 * weight * float(dx);
        edge[i] = (value - !(dy < 0 || (dy == 0 && dx > 0))) >> 8;
        across[i] = -dy;
        wrap[i] = dx + dy * (width - 1);
    }
    origin += z.x;
    keys += box.y * side + box.x;
    for (int column = 0, row = 0; row <= box.w - box.y;) {
        if ((edge[0] | edge[1] | edge[2]) >= 0) {
            const int bits = __float_as_int(origin + per_column * column + per_row * row);
            const unsigned ordered = bits ^ (bits >> 31 | 0x80000000);
            atomicMin(keys + (row * side + column), Key(ordered) << 32 | unsigned(index));
        }
        const bool is_last = ++column == width;
        for (int i = 0; i < 3; ++i) edge[i] += is_last ? wrap[i] : across[i];
        if (is_last) column = 0, ++row;
    }
}

extern "C" __global__ void draw(
    const float3* __restrict__ vertices, const int3* __restrict__ triangles, Key* keys,
    int vertex_count, int triangle_count, int side
) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= triangle_count) return;
    vertices += size_t(blockIdx.y) * vertex_count;
    keys += size_t(blockIdx.y) * side * side;
    const int3 corners = triangles[index];
    const float3 p = vertices[corners.x], q = vertices[corners.y], r = vertices[corners.z];
    const auto snap = [](float3 v) {
        return make_int2(__float2int_rn(256 * v.x), __float2int_rn(256 * v.y));
    };
    const int2 a = snap(p), b = snap(q), c = snap(r);
    const int left = min(a.x, min(b.x, c.x)), right = max(a.x, max(b.x, c.x));
    const int top = min(a.y, min(b.y, c.y)), bottom = max(a.y, max(b.y, c.y));
    const int4 box = make_int4(
        max((left + 255) >> 8, 0), max((top + 255) >> 8, 0),
        min((right - 1) >> 8, side - 1), min((bottom - 1) >> 8, side - 1));
    if (box.x > box.z || box.y > box.w) return;
    const float3 z = make_float3(p.z, q.z, r.z);
    if (max(right - left, bottom - top) < 1 << 15) fill<int>(a, b, c, z, box, side, index, keys);
    else fill<long long>(a, b, c, z, box, side, index, keys);
}

extern "C" __global__ void unpack(const int4* keys, int2* triangle, float2* depth, int pairs) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= pairs) return;
    const auto decode = [](int ordered) {
        return __int_as_float(ordered == -1 ? 0x7f800000 : ordered ^ (~ordered >> 31 | 0x80000000));
    };
    const int4 pair = keys[at];
    triangle[at] = make_int2(pair.x, pair.z);
    depth[at] = make_float2(decode(pair.y), decode(pair.w));
}
"""


def placed(points: list[list[float]], views: int, side: int, fill: float) -> torch.Tensor:
    """The vertices of the benchmark's `Scene`."""
    x, y, z = fill * side / 2 * torch.tensor(points, device="cuda").T
    angles = math.tau / views * torch.arange(views, device="cuda")[:, None]
    across, away = angles.cos() * x + angles.sin() * z, angles.sin() * x - angles.cos() * z
    return torch.stack([side / 2 + across, (side / 2 - y).expand(views, -1), away], dim=-1)


def baseline(
    vertices: torch.Tensor, triangles: torch.Tensor, side: int, threads: int
) -> Callable[[], torch.Tensor]:
    import cupy

    views, count = len(vertices), len(triangles)
    draw, unpack = (cupy.RawKernel(SOURCE, name) for name in ("draw", "unpack"))
    keys, triangle, depth = (cupy.empty((views, side, side), kind) for kind in ("u8", "i4", "f4"))
    mesh = [cupy.from_dlpack(array) for array in (vertices, triangles)]
    sizes, pairs = [cupy.int32(n) for n in (vertices.shape[1], count, side)], keys.size // 2
    result: torch.Tensor = torch.utils.dlpack.from_dlpack(triangle)

    def run() -> torch.Tensor:
        keys.data.memset_async(0xFF, keys.nbytes)
        draw((-(-count // threads), views), (threads,), (*mesh, keys, *sizes))
        unpack((-(-pairs // 256),), (256,), (keys, triangle, depth, cupy.int32(pairs)))
        return result

    return run


def rasterize_peers(
    mesh: dict[str, Any], views: int, side: int, fill: float, has_baseline: bool
) -> dict[str, Callable[[], object]]:
    vertices = placed(mesh["points"], views, side, fill)
    triangles = torch.tensor(mesh["triangles"], dtype=torch.int32, device="cuda")
    ours = partial(inbounds.rasterize, vertices, triangles, (side, side), validate=False)
    peers: dict[str, Callable[[], object]] = {"inbounds": ours}
    for threads in (64, 256) if has_baseline else ():
        run = peers[f"plain CUDA, {threads} threads"] = baseline(vertices, triangles, side, threads)
        got, want = run(), ours().triangle
        # Its depths have other roundings, which may decide between two triangles.
        if not torch.equal(got < 0, want < 0) or (got != want).float().mean() > 1e-3:
            raise ValueError("the baseline draws another image")
    return peers
