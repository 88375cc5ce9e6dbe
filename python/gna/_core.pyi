from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

instructions: str

class Device:
    cpu: ClassVar[Device]
    cuda: ClassVar[Device]

class DType:
    float32: ClassVar[DType]
    float64: ClassVar[DType]
    name: str

class Axis:
    name: str
    size: int
    labels: list[str] | None
    edges: list[float] | None
    def __init__(
        self, name: str, size: int, labels: list[str] | None, edges: list[float] | None, /
    ) -> None: ...
    def renamed(self, name: str, /) -> Axis: ...

class Output:
    node: Node
    key: tuple[int, int]
    name: str
    axes: list[Axis]
    dtype: str
    def evaluate(self) -> None: ...
    def data(self) -> NDArray[Any]: ...

class Node:
    name: str
    id: int
    kind: str
    input_names: list[str]
    output_names: list[str]
    ports: list[Output | None]
    consumers: list[Node]
    functions: list[tuple[str, str]]
    function: str
    device: str
    tainted: bool
    frozen: bool
    calls: int
    def __init__(self, kind: str, settings: dict[str, Any], name: str, /) -> None: ...
    def outputs(self) -> list[Output]: ...
    def bind(self, position: int, source: Output, /) -> None: ...
    def switch_function(self, name: str, /) -> None: ...
    def taint(self) -> None: ...
    def freeze(self) -> None: ...
    def unfreeze(self) -> None: ...

class Source(Node):
    def set(self, values: NDArray[np.float64], /) -> None: ...

class Parameter(Source):
    fixed: bool
    sigma: list[float]
    correlation: list[float]
    lower: list[float]
    upper: list[float]
    central: Output
    def __init__(
        self,
        name: str,
        values: NDArray[np.float64],
        axes: list[Axis],
        sigma: list[float],
        correlation: list[float],
        lower: list[float],
        upper: list[float],
        fixed: bool,
        /,
    ) -> None: ...
    def element_names(self) -> list[str]: ...

class Plan:
    device: str
    def __init__(self, outputs: list[Output], vary: list[Output], /) -> None: ...
    def __call__(self, arguments: list[Any], to_host: bool, /) -> list[Any]: ...
    def explain(self) -> str: ...

class FitResult:
    values: NDArray[np.float64]
    statistic: NDArray[np.float64]
    distance: NDArray[np.float64]
    evaluations: NDArray[np.intc]
    status: NDArray[np.uint8]
    device: str
    fixed: list[bool]
    message: str

class Minimiser:
    def __init__(self, statistic: Output, parameters: list[Parameter], /) -> None: ...
    def minimise(
        self,
        start: list[float],
        fixed: list[bool],
        tolerance: float,
        max_evaluations: int,
        progress: Callable[[int, int, int, float], None] | None,
        /,
    ) -> FitResult: ...
    def covariance(self, result: FitResult, exact: bool, /) -> NDArray[np.float64]: ...
    def explain(self) -> str: ...

class Record:
    node: Node
    calls: int
    seconds: float
    bytes: int
    to_device: int
    to_host: int
    copy_bytes: int
    copy_seconds: float

def start_profile() -> None: ...
def stop_profile() -> list[Record]: ...
def logs_warnings() -> bool: ...
def placement() -> tuple[Device, DType | None]: ...
def set_placement(device: Device, precision: DType | None, /) -> None: ...
def device_info() -> tuple[bool, bool, str, str]: ...
def transfers() -> tuple[int, int, int, int]: ...
def pool_state() -> tuple[int, int, int]: ...
def set_pool_limit(limit: int, /) -> None: ...
def release_pool() -> None: ...
def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def number(value: float, /) -> Output: ...
def source(
    values: NDArray[np.float64], axes: list[Axis], name: str, dtype: DType, settable: bool, /
) -> Output: ...
def apply(kind: str, inputs: list[Output], settings: dict[str, Any], /) -> list[Output]: ...
def registry() -> dict[str, Any]: ...
def substitute(
    outputs: list[Output],
    replacements: Sequence[tuple[Output, Output]],
    device: Device | None,
    precision: DType | None,
    /,
) -> list[Output]: ...
def jacobian(output: Output, variables: list[Output], /) -> Output: ...
def gradient(output: Output, variables: list[Output], /) -> Output: ...
def pulls(parameters: list[Parameter], /) -> Output: ...
def covariance(prediction: Output, parameters: list[Parameter], /) -> Output: ...
