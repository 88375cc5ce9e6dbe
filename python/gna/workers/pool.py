"""What every pool of workers offers, and the one loop that keeps a pool busy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from gna.base.errors import Error

Chunk = TypeVar("Chunk")
# The arguments for a worker.
Order = tuple[Any, ...]

# Finished chunks wait behind a slow one, up to this many for each that is being computed.
BACKLOG = 4


class Pool(Protocol):
    """Where chunks are computed: in this thread, on a stream's threads, or on a cluster."""

    def width(self) -> int:
        """How many chunks keep it busy."""

    def submit(self, ticket: int, /, *order: Any) -> None: ...

    def collect(self) -> dict[int, Any]:
        """By ticket, the results that have arrived. One may be an `Error`, to raise in its turn."""

    def close(self) -> None: ...


class InThisThread:
    """A pool that computes each chunk as it is submitted."""

    def __init__(self, work: Callable[..., Any]) -> None:
        self._work = work
        self._finished: dict[int, Any] = {}

    def width(self) -> int:
        return 1

    def submit(self, ticket: int, /, *order: Any) -> None:
        self._finished[ticket] = self._work(*order)

    def collect(self) -> dict[int, Any]:
        finished, self._finished = self._finished, {}
        return finished

    def close(self) -> None:
        self._finished.clear()


def in_order(
    pool: Pool,
    chunks: Iterable[tuple[Chunk, Order | None]],
    arrived: Callable[[list[Any]], None] = lambda results: None,
    placed: Callable[[Error, Chunk], Error] = lambda error, chunk: error,
) -> Iterator[tuple[Chunk, Any]]:
    """Each chunk with its result, in the order given. A chunk without an order gets None.

    An error in making a chunk is raised only after the results of those before it.

    arrived: sees the results as soon as they exist, in any order.
    placed: adds to a worker's error where in the whole input it happened.
    """
    coming = enumerate(chunks)
    waiting: dict[int, Chunk] = {}
    finished: dict[int, Any] = {}
    end: Exception | None = None
    while waiting or end is None:
        width = pool.width()
        while not end and len(waiting) - len(finished) < width and len(waiting) < BACKLOG * width:
            try:
                ticket, (waiting[ticket], order) = next(coming)
            except Exception as error:
                end = error
                break
            if order is None:
                finished[ticket] = None
            else:
                pool.submit(ticket, *order)
            del order  # It may hold large arrays.
        if len(waiting) > len(finished) and (results := pool.collect()):
            arrived(list(results.values()))
            finished |= results
            results.clear()
        while waiting and (first := next(iter(waiting))) in finished:
            if isinstance(finished[first], Error):
                raise placed(finished[first], waiting[first]) from None
            yield waiting.pop(first), finished.pop(first)
    if not isinstance(end, StopIteration):
        raise end
