"""Taking more events through a graph than fit in memory, chunk by chunk."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice, starmap
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast, overload

import numpy as np

from gna.base.errors import Error, RowError, WiringError
from gna.base.paths import PathLike
from gna.base.spelling import ByName
from gna.graph.output import Output
from gna.graph.sources import Variable
from gna.io.table_files import event_cuts, stored_table, write_parts
from gna.tables.array_stream import ArrayStream
from gna.tables.lazy_table import LazyTable
from gna.tables.local_workers import LocalWorkers, Program, Reusable
from gna.tables.stream_results import Results
from gna.tables.table import Table
from gna.workers.pool import Order, in_order

if TYPE_CHECKING:
    from gna.tables.cluster_workers import ClusterWorkers

Item = TypeVar("Item")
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
        self._local = Reusable(partial(LocalWorkers, here, lanes, gpus))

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
            alone, orders = _looked_ahead(self._orders(tables))
            pool.start(alone)  # A lone chunk gets all the threads to itself.
            results = Results(self._outputs, self._over)

            def placed(error: Error, chunk: Chunk) -> Error:
                return results.placed(error, chunk.input) if isinstance(error, RowError) else error

            for chunk, arrays in in_order(pool, orders, placed=placed):
                chunk.update(results.of_next(arrays, chunk.input))
                del arrays
                yield chunk

    def _orders(self, tables: Iterator[Table]) -> Iterator[tuple[Chunk, Order]]:
        rows = events = 0
        for table in tables:
            yield Chunk({}, table, rows, events), tuple(self._over._arrays_of(table, rows))
            rows += len(table)
            events += 0 if table.offsets is None else len(table.offsets) - 1

    def _pool(self, stack: ExitStack) -> LocalWorkers | ClusterWorkers:
        if self._client is None:
            return stack.enter_context(self._local.borrowed())
        # These import asyncio, which `import gna` does without.
        from gna.tables.cluster_workers import ClusterWorkers
        from gna.workers.cluster import connection

        client = stack.enter_context(connection(self._client))
        return stack.enter_context(closing(ClusterWorkers(client, self._program)))

    def _cut(
        self, data: Data, key: str | None, pool: LocalWorkers | ClusterWorkers
    ) -> Generator[Table, None, None]:
        """At least one chunk, so that even no data gives tables of the right form."""
        if isinstance(data, str | os.PathLike):
            with stored_table(data, key, self._over.columns) as stored:
                rows = self._chunk_rows or pool.good_rows(stored.rows)
                yield from starmap(Table, stored.parts(rows))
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


def _looked_ahead(items: Iterator[Item]) -> tuple[bool, Iterator[Item]]:
    """Whether there is one item at most, and all of them. An error waits for its turn."""
    first: deque[Item] = deque()
    failure = None
    try:
        first.extend(islice(items, 2))
    except Exception as error:
        failure = error

    def again() -> Iterator[Item]:
        while first:
            yield first.popleft()
        if failure:
            raise failure
        yield from items

    return len(first) < 2, again()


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
