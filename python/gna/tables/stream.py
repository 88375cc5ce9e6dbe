"""Taking more events through a graph than fit in memory, chunk by chunk."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeAlias, cast, overload

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import RowError, WiringError
from gna.base.paths import PathLike
from gna.base.spelling import ByName
from gna.graph.output import Output
from gna.graph.sources import Variable
from gna.tables.array_stream import ArrayStream
from gna.tables.lazy_table import LazyTable
from gna.tables.local_workers import Lanes, Pool, Program
from gna.tables.stream_results import Results
from gna.tables.table import Table, event_cuts

Data: TypeAlias = Table | Iterable[Table] | PathLike


class Chunk(ByName[Any]):
    """One chunk's results by name: a Table for each lazy table, and an array for each output.

    input: the chunk's own rows, which start at `first_row` and `first_event` of the whole input.
    """

    kind = "result"

    def __init__(
        self, results: Mapping[str, Any], input: Table, first_row: int, first_event: int
    ) -> None:
        super().__init__(results)
        self.input, self.first_row, self.first_event = input, first_row, first_event


def _check_options(
    chunk_rows: int | None, lanes: int | None, device: str | None, gpus: int | None, client: Any
) -> None:
    for option, given in (("chunk_rows", chunk_rows), ("lanes", lanes), ("gpus", gpus)):
        if given is not None and not (isinstance(given, Integral) and 0 < given < 2**31):
            raise WiringError(f"`{option}` must be a whole number from 1 up, not {given!r}.")
    if client is not None and (lanes or gpus):
        raise WiringError("On a cluster, each worker is a lane. Leave `lanes` and `gpus` out.")
    if device not in (None, "cpu", "cuda"):
        raise WiringError(f'The device must be "cpu" or "cuda", not {device!r}.')


class Stream:
    """What `gna.stream` gives. Call it on data, as often as you like, to go through the chunks."""

    def __init__(
        self,
        outputs: Mapping[str, LazyTable | Output],
        over: LazyTable,
        *,
        chunk_rows: int | None = None,
        lanes: int | None = None,
        device: str | None = None,
        gpus: int | None = None,
        client: Any = None,
    ) -> None:
        if not isinstance(over, LazyTable):
            raise WiringError(f"A stream runs over a table from gna.table, not {over!r}.")
        over._sources()
        _check_options(chunk_rows, lanes, device, gpus, client)
        wanted = Results(outputs, over).outputs
        self._outputs, self._over, self._client = dict(outputs), over, client
        self._chunk_rows = chunk_rows
        self._program = Program(wanted, over._outputs(), device)
        here = self._program if client is None else Program(wanted, over._outputs(), None)
        self._new_lanes = partial(Lanes, here, lanes, gpus)
        self._idle = [self._new_lanes()]

    def __call__(self, data: Data, key: str | None = None) -> Generator[Chunk, None, None]:
        """The chunks of `data`, in order: a Table, an iterable of them, or an HDF5 file.

        `key` chooses among a file's tables. Arrays are read in place and ahead of their turn, so
        an iterator must not refill those that it has given.
        """
        if not isinstance(data, str | os.PathLike):
            if key is not None:
                raise WiringError("`key` chooses a table in a file, but the data is no file.")
            if not isinstance(data, Table | Iterable) or hasattr(data, "keys"):
                raise WiringError(
                    "A stream takes a gna.Table, an iterable of them or the name of a file, "
                    f"not a {type(data).__name__}."
                )
        return self._run(data, key)

    def collect(self, data: Data, key: str | None = None) -> dict[str, Any]:
        """All chunks' results, joined. An output of fixed shape gets a first axis, of chunks."""
        parts = list(self._parts(data, key))
        joined: ByName[Any] = ByName()
        for name, output in self._outputs.items():
            join: Any = Table.concatenate if isinstance(output, LazyTable) else np.concatenate
            joined[name] = join([part.pop(name) for part in parts])
        return joined

    def save(self, data: Data, path: PathLike, key: str | None = None) -> None:
        """Write what `collect` would give to a new HDF5 file, whole or not at all."""
        from gna.io.table_files import write_parts

        with closing(self._parts(data, key)) as parts:
            write_parts(path, parts)

    def _parts(self, data: Data, key: str | None) -> Generator[dict[str, Any], None, None]:
        fixed = {n for n, x in self._outputs.items() if isinstance(x, Output) and not x._is_open}
        with closing(self(data, key)) as chunks:
            for chunk in chunks:
                yield {name: x[None] if name in fixed else x for name, x in chunk.items()}

    def _run(self, data: Data, key: str | None) -> Generator[Chunk, None, None]:
        with ExitStack() as stack:
            pool = self._pool(stack)
            tables = stack.enter_context(closing(self._cut(data, key, pool)))
            feed = _Feed(tables, self._over._arrays_of)
            # A lone chunk gets all the threads to itself.
            first = list(islice(feed, 2))
            pool.start(alone=len(first) < 2)
            yield from _in_order(
                chain(_drained(first), feed), pool, Results(self._outputs, self._over)
            )
            if feed.error:
                raise feed.error

    def _pool(self, stack: ExitStack) -> Pool:
        if self._client is not None:
            from gna.tables.cluster_workers import Workers
            from gna.workers.cluster import connection

            workers = Workers(stack.enter_context(connection(self._client)), self._program)
            return stack.enter_context(closing(workers))
        try:
            lanes = self._idle.pop()
        except IndexError:  # Another run is under way.
            lanes = self._new_lanes()
        lanes = lanes if lanes.current else self._new_lanes()
        stack.callback(self._idle.append, lanes)
        return stack.enter_context(closing(lanes))

    def _cut(self, data: Data, key: str | None, pool: Pool) -> Generator[Table, None, None]:
        """At least one chunk, so that even no data gives tables of the right form."""
        if isinstance(data, str | os.PathLike):
            from gna.io.table_files import stored_table

            with stored_table(data, key, self._over.columns) as stored:
                yield from stored.parts(self._chunk_rows or pool.good_rows(stored.rows))
            return
        rows = self._chunk_rows or pool.good_rows(len(data) if isinstance(data, Table) else None)
        table = None
        for table in [data] if isinstance(data, Table) else data:
            if not isinstance(table, Table):
                raise WiringError(f"A stream takes gna.Tables, not a {type(table).__name__}.")
            if table.offsets is None:
                yield from (table[k : k + rows] for k in range(0, max(len(table), 1), rows))
            else:
                yield from (table[a:b] for a, b in event_cuts(table.offsets, rows))
        if table is None:
            yield self._over.data[:0]

    def __repr__(self) -> str:
        return f"<Stream of {', '.join(self._outputs)} over {self._over.axis!r}>"


_Fed: TypeAlias = tuple[Chunk, list[NDArray[Any]]]


class _Feed:
    """Chunks, still without results, and their arrays. An error ends it and waits for its turn."""

    def __init__(
        self, tables: Iterator[Table], convert: Callable[[Table, int], list[NDArray[Any]]]
    ) -> None:
        self._tables, self._convert = tables, convert
        self._rows = self._events = 0
        self.error: Exception | None = None

    def __iter__(self) -> _Feed:
        return self

    def __next__(self) -> _Fed:
        try:
            if self.error is None and (table := next(self._tables, None)) is not None:
                fed = Chunk({}, table, self._rows, self._events), self._convert(table, self._rows)
                self._rows += len(table)
                self._events += 0 if table.offsets is None else len(table.offsets) - 1
                return fed
        except Exception as error:
            self.error = error
        raise StopIteration


def _drained(entries: list[_Fed]) -> Iterator[_Fed]:
    while entries:
        yield entries.pop(0)


def _in_order(feed: Iterator[_Fed], pool: Pool, results: Results) -> Iterator[Chunk]:
    waiting: deque[Chunk] = deque()

    def oldest() -> Chunk:
        chunk = waiting.popleft()
        try:
            arrays = pool.next()
        except RowError as error:
            raise results.placed(error, chunk.input) from None
        chunk.update(results.of_next(arrays, chunk.input))
        return chunk

    for chunk, arrays in feed:
        pool.submit(arrays)
        waiting.append(chunk)
        while len(waiting) > pool.width():
            yield oldest()
    while waiting:
        yield oldest()


@overload
def stream(
    outputs: Mapping[str, LazyTable | Output],
    over: LazyTable,
    *,
    chunk_rows: int | None = None,
    lanes: int | None = None,
    device: str | None = None,
    gpus: int | None = None,
    client: Any = None,
) -> Stream: ...
@overload
def stream(
    outputs: Mapping[str, Output],
    over: Sequence[Variable],
    *,
    lanes: int | None = None,
    device: str | None = None,
    gpus: int | None = None,
) -> ArrayStream: ...
def stream(
    outputs: Mapping[str, LazyTable | Output],
    over: LazyTable | Sequence[Variable],
    *,
    chunk_rows: int | None = None,
    lanes: int | None = None,
    device: str | None = None,
    gpus: int | None = None,
    client: Any = None,
) -> Stream | ArrayStream:
    """The graph from a table to some results, made ready to take any amount of data in chunks.

    Parameters count with the values that they have when a run begins. The graph is left as it is.
    Over a list of variables instead, a chunk is a tuple with an array for each of them.

    chunk_rows: the most rows in a chunk. An event is never cut, however long it is.
    lanes: how many chunks are computed at once; by default one a thread, and up to 12 a GPU.
    device: run all nodes on "cpu" or "cuda", wherever they are placed.
    gpus: use only so many of the visible GPUs.
    client: a Dask client or a scheduler's address, whose workers then compute the chunks.

    >>> import gna
    >>> hits = gna.table(gna.Table({"radius": [0.0]}))
    >>> areas = stream({"area": hits["radius"] ** 2}, hits, chunk_rows=2)
    >>> [chunk["area"] for chunk in areas(gna.Table({"radius": [1.0, 2.0, 3.0]}))]
    [array([1., 4.]), array([9.])]
    """
    if isinstance(over, list | tuple):
        _check_options(chunk_rows, lanes, device, gpus, client)
        if chunk_rows is not None or client is not None:
            raise WiringError("`chunk_rows` and `client` are for streams over a table.")
        return ArrayStream(outputs, over, lanes, device, gpus)
    return Stream(
        outputs,
        cast("LazyTable", over),
        chunk_rows=chunk_rows,
        lanes=lanes,
        device=device,
        gpus=gpus,
        client=client,
    )
