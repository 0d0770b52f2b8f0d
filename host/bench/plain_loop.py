"""A z-buffer with barycentrics as a plain C loop, which is the yardstick on the CPU. It needs `cc`."""

import ctypes
import subprocess
import tempfile
from functools import cache
from typing import Any

import numpy as np

SOURCE = r"""
#include <math.h>

static float cross(const float *p, const float *q, float x, float y) {
    return (p[0] - x) * (q[1] - y) - (p[1] - y) * (q[0] - x);
}

void draw(const float *vertices, const int *corners, int count, int height, int width,
          int *triangle, float *depth, char *mask, float *weights) {
    for (int i = 0; i < height * width; i++) {
        triangle[i] = -1, depth[i] = INFINITY, mask[i] = 0;
        weights[3 * i] = weights[3 * i + 1] = weights[3 * i + 2] = 0;
    }
    for (int k = 0; k < count; k++, corners += 3) {
        const float *a = vertices + 3 * corners[0], *b = vertices + 3 * corners[1],
                    *c = vertices + 3 * corners[2];
        int first[2], last[2];
        for (int axis = 0; axis < 2; axis++) {
            first[axis] = fmaxf(0, ceilf(fminf(a[axis], fminf(b[axis], c[axis]))));
            last[axis] = fminf((axis ? height : width) - 1, fmaxf(a[axis], fmaxf(b[axis], c[axis])));
        }
        float scale = 1 / cross(b, c, a[0], a[1]);
        for (int y = first[1]; y <= last[1]; y++)
            for (int x = first[0], i = y * width + x; x <= last[0]; x++, i++) {
                float u = cross(b, c, x, y) * scale, v = cross(c, a, x, y) * scale, w = 1 - u - v;
                if (u < 0 || v < 0 || w < 0) continue;
                float z = u * a[2] + v * b[2] + w * c[2];
                if (z < depth[i]) {
                    triangle[i] = k, depth[i] = z, mask[i] = 1;
                    weights[3 * i] = u, weights[3 * i + 1] = v, weights[3 * i + 2] = w;
                }
            }
    }
}
"""


@cache
def library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-O3", "-shared", "-fPIC", "-xc", "-", "-o", f"{folder}/draw.so", "-lm"]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        return ctypes.CDLL(f"{folder}/draw.so")


def draw(vertices: Any, triangles: Any, size: tuple[int, int]) -> list[Any]:
    """The triangle map, the depth, the mask and the barycentrics, in new arrays."""
    mesh = np.ascontiguousarray(vertices, np.float32), np.ascontiguousarray(triangles, np.int32)
    images = [np.empty(size, dtype) for dtype in ("int32", "float32", "bool", "3float32")]
    library().draw(*(a.ctypes for a in mesh), len(triangles), *size, *(a.ctypes for a in images))
    return images
