from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

VERSION: str

# A DLPack capsule or a NumPy array, then the address and size of its storage if they are known.
Export: TypeAlias = tuple[object, int, int] | tuple[object]
# NumPy's name for the dtype, the framework's, the shape, and whether the channels are last.
Spec: TypeAlias = tuple[str, str, Sequence[int], bool]
# The same without the framework's name.
OutputSpec: TypeAlias = tuple[str, tuple[int, ...], bool]
# A stream's handle for arrays on a GPU. For others, the CPU's threads or a device's name.
Place: TypeAlias = int | str
Parameters: TypeAlias = dict[str, Any]

class KernelError(RuntimeError): ...
class DeviceError(RuntimeError): ...

class Framework:
    def __init__(
        self,
        export: Callable[[Any], Export | None],
        export_new: Callable[[Any], object],
        empty_like: Callable[..., object],
        empty: Callable[[Any, str, tuple[int, ...], bool], object],
        current_stream: Callable[[int], int],
        cpu_threads: Callable[[], int],
    ) -> None: ...

class Operation:
    LARGE_BYTES: float
    def __init__(self, name: str) -> None: ...
    @property
    def inputs(self) -> list[str]: ...
    def describe(
        self, specs: Sequence[Spec], parameters: Parameters
    ) -> tuple[list[OutputSpec], list[str | None], float, float]: ...
    def check_limits(
        self, specs: Sequence[Spec], parameters: Parameters, place: Place, is_on_gpu: bool
    ) -> None: ...
    def launch(
        self,
        place: Place,
        inputs: Sequence[Export],
        outputs: Sequence[Export],
        parameters: Parameters,
        allocate: Callable[[int], Export],
    ) -> None: ...
    def shortcut(
        self, framework: Framework, arrays: tuple[Any, ...], parameters: Parameters
    ) -> Any: ...

def check_storage(
    name: str, address: int, shape: Sequence[int], strides: Sequence[int], storage: tuple[int, int]
) -> None: ...
def lags(given: Parameters) -> list[int]: ...
def begin_exit() -> None: ...
def survey() -> tuple[tuple[int, int] | None, list[tuple[str, str]], list[str]]: ...
def default_device(is_forced: bool) -> str: ...
def cpu_threads() -> int: ...
def synchronize() -> None: ...
