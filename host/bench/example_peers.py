"""The peers of the example kernels."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

Run = Callable[[], object]

SPLAT = """
extern "C" __global__ void splat(
    const float* __restrict__ image, const float* __restrict__ flow, float* sums,
    int channels, int height, int width
) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x, pixels = height * width;
    if (pixel >= pixels) return;
    const float x = pixel % width + flow[pixel], y = pixel / width + flow[pixels + pixel];
    const int left = floorf(x), top = floorf(y);
    for (int channel = 0; channel < channels; ++channel) {
        const float value = image[channel * pixels + pixel];
        #pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
            const int v = top + corner / 2, u = left + corner % 2;
            const float weight = (1 - fabsf(y - v)) * (1 - fabsf(x - u));
            if (0 <= v && v < height && 0 <= u && u < width)
                atomicAdd(&sums[channel * pixels + v * width + u], weight * value);
        }
    }
}
"""


def smooth_flow(height: int, width: int) -> torch.Tensor:
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return 8 * torch.sin(torch.stack([columns, rows]).cuda() / 50)


def splat_in_cuda(image: torch.Tensor) -> Run:
    import cupy

    _, height, width = image.shape
    arrays = map(cupy.from_dlpack, (image, smooth_flow(height, width), torch.zeros_like(image)))
    arguments = (*arrays, *map(cupy.int32, image.shape))
    return partial(cupy.RawKernel(SPLAT, "splat"), (-(-height * width // 256),), (256,), arguments)


def example_peers(formula: str, shape: list[int], dtype: torch.dtype) -> dict[str, Run]:
    x = 2 * torch.rand(shape, dtype=dtype, device="cuda") - 1
    if formula == "splat":
        return {"CUDA C++": splat_in_cuda(x)}
    matrix, row = x[0], x[0, 0]
    runs: dict[str, Run] = {
        "softplus": partial(functional.softplus, matrix),
        "softmax": partial(torch.softmax, matrix, 1),
        "layer_norm": partial(functional.layer_norm, matrix, row.shape, row, row),
        "prefix_sum": partial(torch.cumsum, matrix, 1),
        "matmul": partial(torch.mm, matrix, matrix),
    }
    return {"cuBLAS" if formula == "matmul" else "torch": runs[formula]}
