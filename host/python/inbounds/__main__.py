"""`python -m inbounds` prints the driver and the devices, and runs a short check on each."""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import inbounds
from inbounds import _native
from inbounds._arrays.host import HOST
from inbounds._declaration import Operation
from inbounds._kernels.loading import build_to_file

READ_PAST_END = Operation("read_past_end")


def self_check(device: str) -> str | None:
    """What went wrong on `device`, if anything did."""
    ones = np.ones((1, 2, 8, 32), np.float32)
    try:
        HOST.run(READ_PAST_END, (ones[0, 0, 0],), {}, device)
        return "a read out of range was not reported"
    except inbounds.KernelError:
        pass
    volume = inbounds.cost_volume(ones, ones, 9, device=device)
    image = inbounds.rasterize([[0, 0, 1], [2, 0, 1], [0, 2, 1]], [[0, 1, 2]], 2, device=device)
    results: dict[str, tuple[ArrayLike, ArrayLike]] = {
        "convolve": (inbounds.convolve([1, 2, 3], [1, 10], device=device), [1, 12, 23, 30]),
        "depth_mask": (inbounds.depth_mask([-np.inf, 2], device=device), [0, 1]),
        "cost_volume": (volume[0, 4, 3:5, 0, 0], [0, 2]),
        "rasterize": (image.triangle, [[0, 0], [0, -1]]),
    }
    wrong = (name for name, (got, want) in results.items() if not np.array_equal(got, want))
    return next((f"{name} gave a wrong result" for name in wrong), None)


def check_devices() -> int:
    version, gpus, problems = _native.survey()
    print(f"inbounds {inbounds.__version__}")
    print(f"driver: CUDA {version[0]}.{version[1]}" if version else "driver: none")
    for problem in problems:
        print(f"  {problem}")
    status = 0
    for device, name in [*gpus, ("cpu", f"{_native.cpu_threads()} threads")]:
        try:
            failure = self_check(device)
        except (RuntimeError, MemoryError) as error:
            failure = str(error)
        print(f"{device} ({name}): self-check {f'FAILED: {failure}' if failure else 'passed'}")
        status |= failure is not None
    return status


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m inbounds", description=__doc__)
    purpose = "compile kernels into one file, which `inbounds.load` opens without Rust"
    build = parser.add_subparsers(dest="command").add_parser(
        "build", help=purpose, description=purpose
    )
    build.add_argument("source", type=Path, help="a .rs file of kernels, or a crate's folder")
    build.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    build.add_argument("--allow-unsafe", action="store_true", help="let the source use `unsafe`")
    given = parser.parse_args()
    if given.command is None:
        return check_devices()
    try:
        build_to_file(given.source, given.output, given.allow_unsafe)
    except (inbounds.BuildError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
