"""Blurs a volume that is larger than a GPU's memory, block by block: `python blur_dask.py [SIDE]`."""

import sys

import dask.array as da

from inbounds import ndimage


def blurred(volume: da.Array, sigma: float) -> da.Array:
    # Each block borrows as many samples from its neighbours as the filter reaches. At the volume's own
    # faces it borrows none, and the filter's `mode` applies.
    reach = int(4 * sigma + 0.5)
    result: da.Array = volume.map_overlap(
        ndimage.gaussian_filter, depth=reach, boundary="none", dtype=volume.dtype, sigma=sigma
    )
    return result


if __name__ == "__main__":
    side = int(sys.argv[1]) if len(sys.argv) > 1 else 1024
    noise = da.random.default_rng(0).standard_normal((side,) * 3, chunks=256, dtype="float32")
    # Each worker holds one block at a time, so they set the memory that this takes.
    print("deviation after the blur:", blurred(noise, 2).std().compute(num_workers=2))
