"""The public functions for devices."""

import atexit

from inbounds import _native

atexit.register(_native.begin_exit)


def devices() -> list[str]:
    """The devices that can be used, GPUs first, such as `["cuda:0", "cpu"]`."""
    return [device for device, _ in _native.survey()[1]] + ["cpu"]


def synchronize() -> None:
    """Waits for every GPU that inbounds has used, and raises the fault of a kernel that failed.

    A call on GPU arrays returns before its kernel runs, and their framework downloads them without
    asking us. So a fault is raised here, or by the next inbounds call on that device.
    """
    _native.synchronize()
