"""Computing chunks on the workers of a Dask scheduler. `cluster_worker` is their side."""

from __future__ import annotations

import asyncio
import concurrent.futures as waiting
import logging
import math
import os
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from gna.base.errors import Error, WiringError, warn
from gna.base.optional import optional_module

# In seconds.
CONNECTING = 10
ANSWERING = 120
POLLING = 0.5
QUIET_WITHOUT_WORKERS = 5
WITHOUT_WORKERS = 600

# So often a chunk is scattered, if the worker that holds it dies.
SCATTERINGS = 4

PATIENCE = "GNA_WAIT_FOR_WORKERS"


@contextmanager
def connection(client: Any) -> Iterator[Any]:
    """The user's own client, or one for an address."""
    distributed = optional_module("distributed", "running on a cluster")
    if isinstance(client, distributed.Client):
        if client.asynchronous or client.status != "running":
            state = "asynchronous" if client.asynchronous else client.status
            raise WiringError(f"The client is {state}. Give a running, blocking one.")
        yield client
        return
    if not isinstance(client, str) or not client.strip():
        raise WiringError(
            f"Expected a distributed.Client or a scheduler's address, not {client!r}."
        )
    try:
        own = distributed.Client(client, timeout=CONNECTING, set_as_default=False)
    except Exception as error:
        raise Error(f"cannot reach the scheduler at {client}: {_cause(error)}") from error
    try:
        yield own
    finally:
        # Closing cancels what is left, which Dask would report at length.
        log = logging.getLogger("distributed.client")
        was, log.disabled = log.disabled, True
        with suppress(Exception):
            own.close(timeout=2)
        log.disabled = was


def _cause(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def _patience() -> float:
    text = os.environ.get(PATIENCE, str(WITHOUT_WORKERS))
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise Error(f'{PATIENCE} must be a number of seconds, not "{text}"')


async def _ended(task: Any) -> None:
    # Gathering at once would do, but cannot be cancelled without a traceback in the log.
    ended, loop = asyncio.Event(), asyncio.get_running_loop()
    task.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(ended.set))
    await ended.wait()


class Cluster:
    """A `Pool`. Nothing here blocks on Dask, which may wait for ever for a worker or a result.

    Each worker calls `prepare(job, device)` once, and the result with each order that it gets.
    `large_orders` go to a worker as data, and not within a task.
    """

    def __init__(
        self,
        client: Any,
        job: object,
        device: str | None,
        prepare: Callable[[Any, str | None], Any],
        *,
        large_orders: bool = False,
    ) -> None:
        from gna.workers import cluster_worker

        self._client, self._remote = client, cluster_worker
        self._large_orders = large_orders
        self._address = client.scheduler.address
        self._name = cluster_worker.prefix(client.id) + uuid.uuid4().hex
        self._patience = _patience()
        self._workers, self._counted = 0, -math.inf
        self._alone_since: float | None = None
        self._warned = False
        self._flying: dict[waiting.Future[Any], tuple[int, Any]] = {}
        plugin = cluster_worker.JobPlugin(self._name, job, device, prepare)
        try:
            self._ask(lambda: client.register_plugin(cluster_worker.Sweeper()))
            self._send(plugin)
            self._start(0, "prepare", cluster_worker.describe)
            answers: dict[int, Any] = {}
            while not answers:
                answers = self.collect()
            self.chunk, self.device = answers[0]
        except BaseException:
            self.close()
            raise

    def _send(self, plugin: Any) -> None:
        """The scheduler keeps a plugin, and hands it to each worker that joins later."""
        try:
            self._ask(lambda: self._client.register_plugin(plugin))
        except Error as error:
            if not isinstance(error.__cause__, OSError):
                raise
            self._ask(lambda: self._client.register_plugin(plugin))  # A worker left meanwhile.

    def _spawn(self, call: Callable[[], Awaitable[Any]]) -> waiting.Future[Any]:
        """On its own loop, the methods of a client give coroutines."""

        async def called() -> Any:
            return await call()

        return asyncio.run_coroutine_threadsafe(called(), self._client.loop.asyncio_loop)

    def _ask(self, call: Callable[[], Awaitable[Any]], seconds: float = ANSWERING) -> Any:
        deadline = time.monotonic() + seconds
        try:
            answer = self._spawn(call)
            while not waiting.wait([answer], POLLING).done:
                if time.monotonic() > deadline or self._client.status != "running":
                    answer.cancel()
                    raise TimeoutError("it does not answer")
            return answer.result()
        except Exception as error:
            raise self._failure(error) from error

    def _failure(self, error: BaseException) -> Error:
        if self._client.status != "running":
            return Error(f"lost the connection to the scheduler at {self._address}")
        if type(error).__name__ == "KilledWorker":
            return Error(
                f"every worker that took one chunk died, perhaps for lack of memory: {error}"
            )
        kind = type(error).__name__
        return Error(f"the cluster at {self._address} failed: {kind}: {_cause(error)}")

    def _submitted(self, kind: str, function: Any, *arguments: Any) -> Any:
        key = f"gna-{kind}-{uuid.uuid4().hex}"
        return self._client.submit(function, self._name, *arguments, key=key)

    def _start(self, ticket: int, kind: str, function: Any, *arguments: Any) -> None:
        try:
            task = self._submitted(kind, function, *arguments)
            self._flying[self._spawn(lambda: self._fetch(task))] = ticket, task
        except Exception as error:
            raise self._failure(error) from error

    async def _fetch(self, task: Any) -> Any:
        await _ended(task)
        return await self._client.gather(task, direct=False)

    def width(self) -> int:
        """Each worker has its next chunk at hand while it computes one."""
        return 2 * max(self._workers, 1)

    def submit(self, ticket: int, /, *order: Any) -> None:
        if not self._large_orders:
            return self._start(ticket, "toys", self._remote.compute, self._remote.Order(order))
        try:
            outcome = self._spawn(lambda: self._scattered(self._remote.Order(order)))
        except Exception as error:
            raise self._failure(error) from error
        self._flying[outcome] = ticket, None

    async def _scattered(self, order: Any) -> Any:
        """Dask cannot recompute scattered data, and cancels their task if they are lost."""
        for _ in range(SCATTERINGS):
            while not await self._client.nthreads():
                await asyncio.sleep(POLLING)
            with suppress(OSError, waiting.CancelledError), ExitStack() as held:
                (data,) = await self._client.scatter([order], hash=False, direct=False)
                held.callback(data.release)
                task = self._submitted("rows", self._remote.compute, data)
                held.callback(task.release)
                await _ended(task)
                if not task.cancelled():
                    return await self._client.gather(task, direct=False)
        raise Error("every worker that took one chunk died, perhaps for lack of memory")

    def collect(self) -> dict[int, Any]:
        self._count_workers()
        done = waiting.wait(self._flying, POLLING, waiting.FIRST_COMPLETED).done
        # What has succeeded goes first, so that it is stored before a failure ends the run.
        good = [x for x in done if not x.cancelled() and x.exception() is None]
        if done and not good:
            failed = done.pop()
            error = waiting.CancelledError() if failed.cancelled() else failed.exception()
            assert error is not None
            raise error if isinstance(error, Error) else self._failure(error)
        if any(x.result() is None for x in good):
            raise Error(f"a worker of the cluster at {self._address} has lost the model")
        return {self._flying.pop(x)[0]: x.result() for x in good}

    def _count_workers(self) -> None:
        if (now := time.monotonic()) < self._counted + POLLING:
            return
        self._workers, self._counted = len(self._ask(self._client.nthreads)), now
        if self._workers:
            self._alone_since, self._warned = None, False
            return
        self._alone_since = self._alone_since or now
        lack = f"the scheduler at {self._address} has no workers"
        if now - self._alone_since >= self._patience:
            raise Error(f"{lack}, after {self._patience:g} s. Set {PATIENCE} to wait longer.")
        if now - self._alone_since >= QUIET_WITHOUT_WORKERS and not self._warned:
            self._warned = True
            warn(f"{lack}; waiting up to {self._patience:g} s for one")

    def close(self) -> None:
        """Dask drops a task once nobody holds its future."""
        for fetched, (_, task) in self._flying.items():
            with suppress(Exception):
                fetched.cancel()
                if task is not None:
                    task.release()
        self._flying.clear()
        if self._client.status == "running":
            with suppress(Error):
                self._ask(lambda: self._client.unregister_worker_plugin(self._name), seconds=2)
