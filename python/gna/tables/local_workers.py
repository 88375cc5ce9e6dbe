"""Where a stream's chunks are computed, and doing that in this process."""

from __future__ import annotations

import atexit
from dataclasses import dataclass
from typing import Any, Protocol
from weakref import WeakSet

from numpy.typing import NDArray

from gna import _core
from gna.base.errors import DeviceError, WiringError
from gna.base.runtime import as_device
from gna.graph.output import Output

# One thread fills pinned memory at a fraction of the speed of the bus.
LANES_A_GPU = 12
MAX_LANES = 4096
MAX_GPUS = 16

# The fewest and the most rows in a chunk. The most keep a CPU core's columns near its cache, and
# on a GPU make a launch long beside the waits for lengths.
CPU_ROWS = (2**12, 2**16)
GPU_ROWS = (2**18, 2**22)
GPU_BYTES_A_ROW = 2**14  # For all lanes together, and with much to spare.


@dataclass(frozen=True)
class Program:
    """Pickled to reach a worker."""

    outputs: list[Output]
    sources: list[Output]
    device: str | None


class Pool(Protocol):
    def good_rows(self, total: int | None) -> int:
        """For a chunk, of an input with so many rows if that is known."""

    def start(self, alone: bool) -> None:
        """`alone`: there will be one chunk only."""

    def width(self) -> int:
        """How many chunks keep it busy."""

    def submit(self, arrays: list[NDArray[Any]]) -> None: ...

    def next(self) -> list[NDArray[Any]]:
        """Waits for the oldest chunk."""

    def close(self) -> None: ...


class Lanes:
    """It can be started again after `close`, and then has its buffers and kernels ready."""

    def __init__(
        self,
        program: Program,
        lanes: int | None = None,
        gpus: int | None = None,
        *,
        lanes_a_gpu: int = LANES_A_GPU,
        lanes_on_cpu: int | None = None,
    ) -> None:
        self._lanes_a_gpu, self._lanes_on_cpu = lanes_a_gpu, lanes_on_cpu
        self._raw = _core.Stream(
            [output._raw for output in program.outputs],
            [source._raw for source in program.sources],
            None if program.device is None else as_device(program.device),
        )
        visible = min(_core.card_count(), MAX_GPUS) if self._raw.uses_gpu else 1
        if self._raw.uses_gpu and gpus and gpus > visible:
            raise DeviceError(f"The stream asks for {gpus} GPUs, but can use {visible}.")
        if lanes and lanes > MAX_LANES:
            raise WiringError(f"A stream has at most {MAX_LANES} lanes, not {lanes}.")
        self._lanes, self._cards = lanes, max(min(gpus or visible, visible), 1)
        self.running = 0

    @property
    def current(self) -> bool:
        return self._raw.current

    def _count(self) -> int:
        threads = _core.thread_count()
        if not self._raw.uses_gpu:
            return self._lanes or self._lanes_on_cpu or threads
        return self._lanes or self._cards * min(max(threads // self._cards, 2), self._lanes_a_gpu)

    def good_rows(self, total: int | None) -> int:
        fewest, most = GPU_ROWS if self._raw.uses_gpu else CPU_ROWS
        if self._raw.uses_gpu:
            most = min(most, max(_core.card_memory() // GPU_BYTES_A_ROW, fewest))
        # Several chunks for each lane, so that they end at about the same time.
        shares = self._count() * (4 if self._raw.uses_gpu else 16)
        return most if total is None else min(max(total // shares, fewest), most)

    def start(self, alone: bool) -> None:
        self.running = 1 if alone else self._count()
        _started.add(self)
        self._raw.start(self.running, self._cards)

    def width(self) -> int:
        return 2 * self.running

    def submit(self, arrays: list[NDArray[Any]]) -> None:
        self._raw.submit(arrays)

    def next(self) -> list[NDArray[Any]]:
        return self._raw.next()

    def close(self) -> None:
        self._raw.stop()


_started: WeakSet[Lanes] = WeakSet()


@atexit.register
def _close_all() -> None:
    """Runs that were left open end before the interpreter does, which a lane may be calling."""
    for lanes in list(_started):
        lanes.close()
