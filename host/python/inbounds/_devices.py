"""The public functions for devices."""

import atexit

from inbounds import _native
from inbounds._arrays.base import KINDS_BY_TYPE


class _LastAtExit:
    """`atexit` drops its handlers once it has run them all, so this acts after the slowest."""

    # A forked worker drops the handlers without running them.
    is_exiting = False

    def __call__(self) -> None:
        self.is_exiting = True

    def __del__(self) -> None:
        if self.is_exiting:
            _native.begin_exit()


atexit.register(_LastAtExit())


def devices() -> list[str]:
    """The devices that can be used, GPUs first, such as `["cuda:0", "cpu"]`."""
    return [device for device, _ in _native.survey()[1]] + ["cpu"]


def synchronize() -> None:
    """Waits for every GPU that inbounds has used, and raises the fault of a kernel that failed.

    A call on GPU arrays returns before its kernel runs, and their framework downloads them without
    asking us. So a fault is raised here, or by the next inbounds call on that device.
    """
    _native.synchronize()
    for kind in list(KINDS_BY_TYPE.values()):
        kind.release_finished()
