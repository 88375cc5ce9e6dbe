"""Sorting more rows than fit into memory."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gna import Error

Columns = dict[str, NDArray[Any]]

_IN_MEMORY = 2**24  # bytes
_MARKS_A_CHUNK = 256


def sorted_chunks(blocks: Iterable[Columns], key: str, rows: int) -> Iterator[Columns]:
    """At least one chunk of about `rows` rows, stably sorted. Equal keys share a chunk.

    Each block is sorted and put into a temporary file. Keys sampled from all blocks then cut the
    range into chunks, and a chunk is gathered from its stretch of each block.
    """
    stride = max(rows // _MARKS_A_CHUNK, 1)
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        runs, marks = [], []
        for block in blocks:
            runs.append(_Run(file, block := _in_order(block, key)))
            marks.append(block[key][::stride].copy())
        step = max(rows // stride, 1)
        bounds = np.unique(np.sort(np.concatenate(marks))[step::step])
        cuts = [_stretches(run.read(key, 0, run.rows), bounds) for run in runs]
        pieces: dict[int, list[tuple[_Run, int, int]]] = {}
        for run, stretches in zip(runs, cuts, strict=True):
            for chunk, start, stop in stretches:
                pieces.setdefault(chunk, []).append((run, start, stop))
        for _, parts in sorted(pieces.items()) or [(0, [(runs[0], 0, 0)])]:
            gathered = {
                name: np.concatenate([run.read(name, start, stop) for run, start, stop in parts])
                for name in runs[0].columns
            }
            yield _in_order(gathered, key)


def _stretches(keys: NDArray[Any], bounds: NDArray[Any]) -> list[list[int]]:
    """The chunks that have some of these sorted keys, each with its start and stop in them."""
    cuts = np.r_[0, np.searchsorted(keys, bounds), len(keys)]
    chunks = np.flatnonzero(np.diff(cuts))
    stretches: list[list[int]] = np.column_stack([chunks, cuts[chunks], cuts[chunks + 1]]).tolist()
    return stretches


def _in_order(columns: Columns, key: str) -> Columns:
    if (columns[key][1:] >= columns[key][:-1]).all():
        return columns
    order = np.argsort(columns[key], kind="stable")
    return {name: values[order] for name, values in columns.items()}


class _Run:
    def __init__(self, file: IO[bytes], block: Columns) -> None:
        self._file = file
        self.columns: dict[str, tuple[int, np.dtype[Any]]] = {}
        try:
            for name, values in block.items():
                self.rows, self.columns[name] = len(values), (file.tell(), values.dtype)
                file.write(values.tobytes())
            file.flush()
        except OSError as error:
            where = f"cannot sort the rows in {tempfile.gettempdir()}: {error.strerror}"
            raise Error(f"{where}. Set TMPDIR to a folder with more room.") from error

    def read(self, name: str, start: int, stop: int) -> NDArray[Any]:
        place, dtype = self.columns[name]
        self._file.seek(place + start * dtype.itemsize)
        return np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype)
