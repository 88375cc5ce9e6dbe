"""What runs on Dask's workers and on its scheduler. Importing this needs `distributed`."""

from __future__ import annotations

import os
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import cloudpickle
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from gna.base.errors import DeviceError, Error
from gna.base.runtime import info, set_threads
from gna.workers.gpu_claim import claim_gpu


def prefix(client: str) -> str:
    """Of the names of a client's plugins."""
    return f"gna-job-{client}-"


def _process() -> tuple[str, int]:
    return os.uname().nodename, os.getpid()


class JobPlugin(WorkerPlugin):
    """Holds a job on a worker, and compiles it when the first chunk comes."""

    def __init__(
        self, name: str, job: object, device: str | None, prepare: Callable[[Any, str | None], Any]
    ) -> None:
        self.name, self._device, self._driver = name, device, _process()
        self._prepare = prepare
        try:
            # As bytes, so that the graph is rebuilt only after the worker has chosen its GPU.
            self._job: bytes = cloudpickle.dumps(job)
        except Error:
            raise
        except Exception as error:
            raise Error(f"the model cannot be sent to workers: {error}") from error

    def setup(self, worker: Any) -> None:
        self._threads: int = worker.state.nthreads
        self._turn = threading.Lock()
        self._prepared: Any = None

    def _ready(self) -> Any:
        if self._prepared is None:
            if _process() != self._driver:
                # Dask gives a worker a share of the cores, and OMP_NUM_THREADS=1 whatever that is.
                asked = os.environ.get("OMP_NUM_THREADS", "")
                set_threads(max(self._threads, int(asked) if asked.isdecimal() else 1))
                if self._device != "cpu":
                    claim_gpu()
            self._device = _chosen(self._device)
            self._prepared = self._prepare(_rebuilt(self._job), self._device)
        return self._prepared


def _chosen(device: str | None) -> str:
    if device == "cpu":
        return device
    facts = info()
    if device == "cuda" and not facts["cuda_usable"]:
        raise DeviceError(f"the worker on {_process()[0]} has no GPU: {facts['cuda_reason']}")
    return "cuda" if facts["cuda_usable"] else "cpu"


def _rebuilt(pickled: bytes) -> object:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Running on the CPU")
            job = pickle.loads(pickled)
    except Exception as error:
        raise Error(f"the worker on {_process()[0]} cannot load the model: {error}") from error
    return job


class Order:
    """A task's argument. Dask would search through a list for tasks of its own."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


def describe(name: str) -> tuple[int, str | None] | None:
    """The chunk and the device."""
    with _turn_of(name) as plugin:
        return None if plugin is None else (plugin._ready().chunk, plugin._device)


def compute(name: str, order: Order) -> Any:
    with _turn_of(name) as plugin:
        return None if plugin is None else plugin._ready()(*order.arguments)


@contextmanager
def _turn_of(name: str) -> Iterator[JobPlugin | None]:
    """One chunk at a time, with all the worker's threads. None if the run has ended meanwhile."""
    plugins = get_worker().plugins
    plugin = plugins.get(name)
    with plugin._turn if plugin else nullcontext():
        yield plugins.get(name)


class Sweeper(SchedulerPlugin):
    """Frees the models of a driver that was killed."""

    name = "gna-sweeper"
    idempotent = True

    def remove_client(self, scheduler: Any, client: str) -> None:
        async def sweep() -> None:
            for name in [x for x in scheduler.worker_plugins if x.startswith(prefix(client))]:
                with suppress(ValueError, OSError):
                    await scheduler.unregister_worker_plugin(None, name)

        scheduler.loop.add_callback(sweep)
