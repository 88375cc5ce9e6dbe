"""A stream's chunks on threads of this process."""

from __future__ import annotations

import atexit
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from numpy.typing import NDArray

from gna import _core
from gna.base.errors import DeviceError, Error, WiringError
from gna.base.runtime import as_device
from gna.graph.output import Output

# One thread fills pinned memory at a fraction of the speed of the bus.
WORKERS_A_GPU = 12
MAX_WORKERS = 4096
MAX_GPUS = 16

# The fewest and the most rows in a chunk. The most keep a CPU core's columns near its cache, and
# on a GPU make a launch long beside the waits for lengths.
CPU_ROWS = (2**12, 2**16)
GPU_ROWS = (2**18, 2**22)
GPU_BYTES_A_ROW = 2**14  # For all workers together, and with much to spare.


@dataclass(frozen=True)
class Program:
    """Pickled to reach a worker."""

    outputs: list[Output]
    sources: list[Output]
    device: str | None


class LocalWorkers:
    """A `Pool`. It can be started again after `close`, and then has its buffers and kernels ready.

    queued: how many chunks wait or run for each worker.
    """

    def __init__(
        self,
        program: Program,
        lanes: int | None = None,
        gpus: int | None = None,
        *,
        workers_a_gpu: int = WORKERS_A_GPU,
        workers_on_cpu: int | None = None,
        queued: int = 2,
    ) -> None:
        self._workers_a_gpu, self._workers_on_cpu = workers_a_gpu, workers_on_cpu
        self._raw = _core.Stream(
            [output._raw for output in program.outputs],
            [source._raw for source in program.sources],
            None if program.device is None else as_device(program.device),
        )
        visible = min(_core.gpu_count(), MAX_GPUS) if self._raw.uses_gpu else 1
        if self._raw.uses_gpu and gpus and gpus > visible:
            raise DeviceError(f"The stream asks for {gpus} GPUs, but can use {visible}.")
        if lanes and lanes > MAX_WORKERS:
            raise WiringError(f"A stream has at most {MAX_WORKERS} lanes, not {lanes}.")
        self._wanted, self._gpus = lanes, max(min(gpus or visible, visible), 1)
        self._queued, self._running = queued, 0
        self._tickets: deque[int] = deque()

    @property
    def current(self) -> bool:
        return self._raw.current

    def _count(self) -> int:
        threads = _core.thread_count()
        if not self._raw.uses_gpu:
            return self._wanted or self._workers_on_cpu or threads
        return self._wanted or self._gpus * min(max(threads // self._gpus, 2), self._workers_a_gpu)

    def good_rows(self, total: int | None) -> int:
        """For a chunk, of an input with so many rows if that is known."""
        fewest, most = GPU_ROWS if self._raw.uses_gpu else CPU_ROWS
        if self._raw.uses_gpu:
            most = min(most, max(_core.device_bytes() // GPU_BYTES_A_ROW, fewest))
        # Several chunks for each worker, so that they end at about the same time.
        shares = self._count() * (4 if self._raw.uses_gpu else 16)
        return most if total is None else min(max(total // shares, fewest), most)

    def start(self, alone: bool) -> None:
        """`alone`: there will be one chunk only."""
        self._tickets.clear()
        self._running = 1 if alone else self._count()
        _started.add(self)
        self._raw.start(self._running, self._gpus)

    def width(self) -> int:
        return self._queued * self._running + 1

    def submit(self, ticket: int, /, *arrays: NDArray[Any]) -> None:
        self._raw.submit(list(arrays))
        self._tickets.append(ticket)

    def collect(self) -> dict[int, Any]:
        """The oldest chunk."""
        ticket = self._tickets.popleft()
        try:
            return {ticket: self._raw.next()}
        except Error as error:
            return {ticket: error}

    def close(self) -> None:
        self._raw.stop()


class Reusable:
    """Keeps the workers of a stream between its runs. Runs that overlap get their own."""

    def __init__(self, new: Callable[[], LocalWorkers]) -> None:
        self._new, self._idle = new, [new()]

    @contextmanager
    def borrowed(self) -> Iterator[LocalWorkers]:
        try:
            workers = self._idle.pop()
        except IndexError:
            workers = self._new()
        workers = workers if workers.current else self._new()
        try:
            with closing(workers):
                yield workers
        finally:
            self._idle.append(workers)


_started: WeakSet[LocalWorkers] = WeakSet()


@atexit.register
def _close_all() -> None:
    """Runs that were left open end before the interpreter does, which a worker may be calling."""
    for workers in list(_started):
        workers.close()
