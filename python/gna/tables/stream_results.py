"""From the arrays of a stream's chunks to tables, numbered as in the whole input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import EvaluationError, RowError, WiringError
from gna.graph.output import Output
from gna.tables.lazy_table import EVENT, LazyTable
from gna.tables.table import Table


class Results:
    """Of one run. It counts the rows that have gone by, along each axis whose length it sees."""

    def __init__(self, results: Mapping[str, LazyTable | Output], over: LazyTable) -> None:
        if not isinstance(results, Mapping) or not results:
            raise WiringError('A stream takes its results by name, as in {"tracks": tracks}.')
        self._results, self._over = results, over
        self.outputs: list[Output] = []
        self._indexed: set[str] = set()
        for name, result in results.items():
            if not isinstance(name, str) or not isinstance(result, LazyTable | Output):
                raise WiringError(
                    f"Expected a named output or lazy table, not {name!r}: {result!r}."
                )
            self.outputs += [result] if isinstance(result, Output) else result._outputs()
            self._indexed |= set() if isinstance(result, Output) else {*result._indices.values()}
        self._axis = over.axis
        self._edges = None if over.offsets is None else over.offsets.axes[0]
        self._axes = [x.axes[0] if x._is_open else None for x in self.outputs]
        self._before = dict.fromkeys([self._axis, *filter(None, self._axes)], 0)
        self._before |= {EVENT: 0} if self._edges else {}
        self._by_event = {
            name
            for name, x in results.items()
            if isinstance(x, LazyTable)
            and x.offsets is not None
            and x.offsets.axes[0] == self._edges
        }
        self._groups = dict.fromkeys(results, 0)
        if unknown := self._indexed - set(self._before):
            raise WiringError(
                f'A column holds positions along "{min(unknown)}", which is neither the input\'s'
                " axis nor a result's. Add a column on that axis to the results."
            )

    def of_next(self, arrays: list[NDArray[Any]], given: Table) -> dict[str, Any]:
        found: dict[str, Any] = {}
        rest = iter(arrays)
        for name, result in self._results.items():
            if isinstance(result, Output):
                found[name] = next(rest)
            else:
                table = result._filled([next(rest) for _ in result._outputs()])
                found[name] = self._numbered(name, result, table, given)
        for axis, rows in self._lengths(arrays, given).items():
            self._before[axis] += rows
        return found

    def _lengths(self, arrays: list[NDArray[Any]], given: Table) -> dict[str, int]:
        lengths = {self._axis: len(given)}
        if self._edges and given.offsets is not None:
            lengths.setdefault(EVENT, len(given.offsets) - 1)
        for axis, array in zip(self._axes, arrays, strict=True):
            if (
                axis
                and lengths.setdefault(axis, len(array)) != len(array)
                and axis in self._indexed
            ):
                raise EvaluationError(
                    f'Positions along "{axis}" could mean either of two tables. Rename one axis.'
                )
        return lengths

    def _numbered(self, name: str, result: LazyTable, table: Table, given: Table) -> Table:
        columns = dict(table.columns)
        for column, axis in result._indices.items():
            positions = columns[column].astype(np.int64)
            columns[column] = np.add(positions, self._before[axis], positions, where=positions >= 0)
        events = None
        if table.offsets is not None:
            first, count = self._groups[name], len(table.offsets) - 1
            self._groups[name] += count
            events = given.events if name in self._by_event else None
            if events is None or len(events) != count:
                events = np.arange(first, first + count, dtype=np.int64)
        return Table._unchecked(columns, len(table), table.offsets, events)

    def placed(self, error: RowError, given: Table) -> RowError:
        """An error of the next chunk, with its row counted from the start of the run."""
        if error.axis in self._before:
            row, cause = error.row + self._before[error.axis], error.cause
        else:
            first = self._before[self._axis]
            row = error.row
            cause = (
                f"{error.cause} That row is counted within the chunk that has the rows {first} to"
                f' {first + len(given) - 1} of "{self._axis}".'
            )
        return RowError(error.axis, row, cause, error.where)
