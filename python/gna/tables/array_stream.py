"""Streams whose chunks are arrays of fixed shapes, and the memory that feeds them fastest."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.spelling import ByName
from gna.graph import complex_arrays
from gna.graph.axes import as_array
from gna.graph.dtypes import converted
from gna.graph.output import Output
from gna.graph.sources import Parameter, Variable
from gna.tables.local_workers import LocalWorkers, Program, Reusable
from gna.workers.pool import in_order

# Enough for an upload, the kernels and a download to overlap.
WORKERS_A_GPU = 3


class ArrayResults(ByName[NDArray[Any]]):
    kind = "result"


class ArrayStream:
    """What `gna.stream` gives for variables. Call it on the chunks, as often as you like."""

    def __init__(
        self,
        outputs: Mapping[str, Any],
        over: Sequence[Variable],
        lanes: int | None,
        device: str | None,
        gpus: int | None,
    ) -> None:
        named = isinstance(outputs, Mapping) and outputs
        if not named or not all(isinstance(x, Output) for x in outputs.values()):
            raise WiringError('A stream takes its outputs by name, as in {"image": image}.')
        if not over or not all(type(x) is not Parameter and isinstance(x, Variable) for x in over):
            raise WiringError(
                f"A stream runs over a table from gna.table, or a list of variables, not {over!r}."
            )
        self._names, self._over = list(outputs), list(over)
        program = Program(list(outputs.values()), list(over), device)
        # One chunk more than the workers is under way, since these chunks are large.
        few: dict[str, Any] = {"workers_a_gpu": WORKERS_A_GPU, "workers_on_cpu": 1, "queued": 1}
        self._workers = Reusable(partial(LocalWorkers, program, lanes, gpus, **few))

    def __call__(self, chunks: Iterable[Sequence[Any]]) -> Generator[ArrayResults, None, None]:
        """The outputs by name, in order, for chunks that each have an array for every variable.

        Arrays are read in place and ahead of their turn, so an iterator must not refill those
        that it has given.
        """
        with self._workers.borrowed() as workers:
            workers.start(alone=False)
            orders = ((None, tuple(self._arrays(chunk))) for chunk in chunks)
            for _, arrays in in_order(workers, orders):
                yield ArrayResults(zip(self._names, arrays, strict=True))
                del arrays

    def _arrays(self, chunk: Sequence[Any]) -> list[NDArray[Any]]:
        if not isinstance(chunk, tuple | list) or len(chunk) != len(self._over):
            raise WiringError(
                f"A chunk must be a tuple of {len(self._over)}: one for each variable."
            )
        arrays = []
        for variable, values in zip(self._over, chunk, strict=True):
            what = f'"{variable.name}"'
            values = as_array(values, what)
            if values.shape != variable.shape:
                raise WiringError(
                    f"{what}: expected shape {variable.shape}, but got {values.shape}."
                )
            if variable._raw.is_complex:
                arrays.append(complex_arrays.pairs_for(variable._raw, values))
            else:
                arrays.append(converted(values, variable.dtype, what))
        return arrays

    def __repr__(self) -> str:
        over = ", ".join(x.name for x in self._over)
        return f"<Stream of {', '.join(self._names)} over {over}>"


def pinned_empty(shape: int | Sequence[int], dtype: DTypeLike = "float64") -> NDArray[Any]:
    """Like `numpy.empty`, in memory that a stream uploads without copying it first.

    Without a GPU it is ordinary memory.
    """
    blank = np.broadcast_to(np.zeros((), dtype), shape)
    if blank.dtype.hasobject:
        raise WiringError("Pinned memory holds numbers, not objects.")
    return _core.pinned_bytes(blank.nbytes).view(blank.dtype).reshape(blank.shape)
