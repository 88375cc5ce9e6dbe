"""What a campaign computes for each toy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna.runs.header import Rows, row_type

Numbers = NDArray[np.int64]
Work = Callable[[Numbers, Numbers], Mapping[str, ArrayLike]]
# Toys of one point.
Piece = tuple[int, range]


class Job(Protocol):
    """Pickled to reach a worker."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The columns of a toy's row."""

    def prepare(self, device: str | None) -> tuple[Work, int]:
        """A function from the points and the toys' numbers to the columns, and a good chunk."""


def chunks(pieces: Iterable[Piece], size: int) -> Iterator[list[Piece]]:
    """The same toys in the same order, `size` at a time."""
    chunk: list[Piece] = []
    room = size
    for point, toys in pieces:
        while toys:
            chunk.append((point, toys[:room]))
            toys, room = toys[room:], room - len(chunk[-1][1])
            if not room:
                yield chunk
                chunk, room = [], size
    if chunk:
        yield chunk


def numbers(chunk: list[Piece]) -> tuple[Numbers, Numbers]:
    """The point and the number of each toy."""
    points = np.repeat([point for point, _ in chunk], [len(toys) for _, toys in chunk])
    return points, np.concatenate([np.arange(t.start, t.stop, t.step) for _, t in chunk])


class Prepared:
    """A job that is ready to compute here."""

    def __init__(self, job: Job, device: str | None) -> None:
        self._dtype = row_type(job.dtype)
        self._work, self.chunk = job.prepare(device)

    def __call__(self, chunk: list[Piece], wanted: NDArray[np.bool_] | None) -> Rows:
        points, toys = (x if wanted is None else x[wanted] for x in numbers(chunk))
        rows = np.empty(len(toys), self._dtype)
        columns = {**self._work(points, toys), "point": points, "toy": toys}
        for name in self._dtype.names or ():
            rows[name] = columns[name]
        return rows
