"""Each array is a DLPack capsule or a NumPy array. `place` is a stream's handle or a device."""

from collections.abc import Callable, Sequence
from typing import Any

VERSION: str

class KernelError(RuntimeError): ...
class DeviceError(RuntimeError): ...

class Shortcut:
    def __init__(
        self,
        export: Callable[[Any], object],
        allocate: Callable[[Any, tuple[int, ...]], object],
        scratch: Callable[[Any, int], object],
        current_stream: Callable[[int], int],
    ) -> None: ...
    def filter(
        self, x: object, h: object, lags: str | tuple[int, int], is_convolution: bool, method: str
    ) -> Any: ...
    def cost_volume(
        self, a: object, b: object, geometry: Sequence[int], scale: float, is_flat: bool
    ) -> Any: ...

def begin_exit() -> None: ...
def filter(
    place: int | str,
    x: object,
    h: object,
    out: object,
    lags: tuple[int, int, bool, str],
    beyond: tuple[str, bytes] | None,
    spectrum: Sequence[object],
    allocate: Callable[[int], object],
) -> None: ...
def spectrum_words(h: object) -> int: ...
def spectrum_into(place: int | str, h: object, words: object, mark: object) -> None: ...
def depth_mask(place: int | str, depth: object, out: object) -> None: ...
def cost_volume(
    place: int | str, a: object, b: object, out: object, geometry: Sequence[int], scale: float
) -> None: ...
def cost_volume_gradient(
    place: int | str,
    upstream: object,
    partner: object,
    out: object,
    geometry: Sequence[int],
    scale: float,
    is_of_b: bool,
) -> None: ...
def cost_volume_gradients(
    place: int | str,
    upstream: object,
    a: object,
    b: object,
    of_a: object,
    of_b: object,
    geometry: Sequence[int],
    scale: float,
) -> None: ...
def cost_volume_shape(
    shape: Sequence[int], geometry: Sequence[int], scale: float, is_flat: bool
) -> tuple[int, ...]: ...
def rasterize(
    place: int | str,
    inputs: Sequence[object],
    outputs: Sequence[object],
    index_dtype: str,
    rules: tuple[bool, bool] | None,
    validate: bool,
    allocate: Callable[[int], object],
) -> None: ...
def read_past_end(place: int | str, values: object, out: object) -> None: ...
def survey() -> tuple[tuple[int, int] | None, list[tuple[str, str]], list[str]]: ...
def default_device(is_forced: bool) -> str: ...
def cpu_threads() -> int: ...
def synchronize() -> None: ...
