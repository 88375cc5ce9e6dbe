"""The HDF5 file of a run: laying it out and reading it. `writer` appends to it.

HDF5 does not survive a crash while it changes its own structures. So the library writes a file
once, with room for rows in one contiguous dataset. Rows then go straight to their bytes, and count
when the record "committed" says so. docs/formats.md describes the format.
"""

from __future__ import annotations

import io
import json
import os
import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import DataError
from gna.base.versions import require_version, stamp
from gna.io.hdf5_reading import datasets, h5py_for, local
from gna.io.hdf5_writing import fill_hdf5
from gna.io.reading import blaming
from gna.runs.fingerprint import Fingerprint
from gna.runs.header import Header, Rows, Shard, keys

FORMAT = "gna run"
COMMITTED = np.dtype([("rows", "<u8"), ("crc32", "<u8")])
BLOCK_BYTES = 2**20


def hdf5() -> Any:
    return h5py_for("the file of a run")


@dataclass(frozen=True)
class Layout:
    """Where the record "committed" and the rows begin, in bytes, and how many rows fit."""

    committed: int
    rows: int
    capacity: int


def write_all(descriptor: int, data: Any, offset: int) -> None:
    rest = memoryview(data).cast("B")
    while rest:
        written = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[written:], offset + written


def _checksum(header: Header) -> int:
    """Of what a result is made from, apart from the rows."""
    words = [header.kind, header.count, astuple(header.shard), header.settings, header.notes]
    checksum = zlib.crc32(json.dumps(words).encode())
    for name in sorted(header.arrays):
        checksum = zlib.crc32(header.arrays[name].tobytes(), checksum)
    return checksum


def lay_out(descriptor: int, header: Header, dtype: np.dtype[Any], capacity: int) -> Layout:
    """Make an empty file into one of no rows."""
    h5py = hdf5()
    early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    early.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    # Aligned, the record "committed" lies within one sector, which is written whole or not at all.
    aligned = {"alignment_threshold": 1, "alignment_interval": COMMITTED.itemsize}
    offsets: list[int] = []

    def add(file: Any, header: Header) -> None:
        file.attrs.update(
            stamp(FORMAT),
            kind=header.kind,
            seed=header.settings["seed"],
            count=header.count,
            shard=json.dumps(astuple(header.shard)),
            settings=json.dumps(header.settings),
            notes=json.dumps(header.notes),
            crc32=_checksum(header),
            fingerprint=header.fingerprint.structure,
        )
        file["fingerprint"] = header.fingerprint.numbers
        file["fingerprint"].attrs["labels"] = json.dumps(header.fingerprint.labels)
        file.create_group("arrays").update(header.arrays)
        file["committed"] = np.zeros((), COMMITTED)
        space = h5py.h5s.create_simple((capacity,))
        kind = h5py.h5t.py_create(dtype, logical=True)
        rows = h5py.h5d.create(file.id, b"toys", kind, space, early)
        offsets.extend([file["committed"].id.get_offset(), rows.get_offset() or 0])

    fill_hdf5(descriptor, [header], add, **aligned)
    return Layout(offsets[0], offsets[1], capacity)


class RunFile:
    """The rows that a file had when it was opened, whatever a writer has added since."""

    def __init__(self, path: Path) -> None:
        self.path = path
        h5py = hdf5()
        if not path.is_file():
            raise DataError(f"{path}: {'not a' if path.exists() else 'no such'} file")
        try:
            self._file = io.FileIO(path)
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror}") from error
        try:
            with h5py.File(self._file, "r") as file:
                self._read_header(file)
            self._index()
        except BaseException as error:
            self.close()
            if isinstance(error, DataError) or not isinstance(error, Exception):
                raise
            raise DataError(f"{path} is not the file of a gna run, or is damaged") from error

    def _read_header(self, file: Any) -> None:
        attrs = file.attrs
        if attrs.get("format") != FORMAT:
            raise DataError(f"{self.path} is not the file of a gna run")
        with blaming(str(self.path)):
            require_version(attrs["version"])
            for name in datasets(file):
                local(file, name)
        labels = json.loads(file["fingerprint"].attrs["labels"])
        index, of, by = json.loads(attrs["shard"])
        self.header = Header(
            str(attrs["kind"]),
            dict(json.loads(attrs["settings"])),
            Fingerprint(attrs["fingerprint"], labels, file["fingerprint"][()]),
            int(attrs["count"]),
            Shard.parse((index, of), by),
            dict(json.loads(attrs["notes"])),
            {name: np.asarray(array[()]) for name, array in file["arrays"].items()},
        )
        if attrs["crc32"] != _checksum(self.header):
            raise DataError(f"{self.path} is damaged: its header is not as gna wrote it")
        rows, committed = file["toys"], file["committed"]
        self.dtype: np.dtype[np.void] = rows.dtype
        self.size, self.checksum = map(int, committed[()].item())
        self.layout = Layout(committed.id.get_offset(), rows.id.get_offset() or 0, len(rows))
        if self.dtype.hasobject or self.size > len(rows):
            raise DataError(f"{self.path} is damaged: its rows are not as gna wrote them")
        if not self.layout.committed or (len(rows) and not self.layout.rows):
            raise DataError(f"{self.path} was repacked by another program; use the original")

    def _index(self) -> None:
        """Stretches of consecutive toys in consecutive rows: few, however many the toys are."""
        starts, places, checksum = [np.zeros(0, np.uint64)], [np.zeros(0, np.int64)], 0
        last = np.zeros(0, np.uint64)
        for first in range(0, self.size, block := self.block_rows()):
            rows = self._read(first, min(block, self.size - first))
            checksum = zlib.crc32(rows.view(np.uint8).data, checksum)
            own = self._keys(rows["point"], rows["toy"])
            begins = np.flatnonzero(np.diff(own, prepend=last if first else own[:1]) != 1)
            starts.append(own[begins])
            places.append(first + begins)
            last = own[-1:]
        if checksum != self.checksum:
            raise DataError(f"{self.path} is damaged: its rows are not as gna wrote them")
        order = np.argsort(np.concatenate(starts))
        self._starts, self._places = np.concatenate(starts)[order], np.concatenate(places)[order]
        self._lengths = np.diff(np.concatenate(places), append=self.size)[order]
        if (np.diff(self._starts) < self._lengths[:-1].astype(np.uint64)).any():
            raise DataError(f"{self.path} is damaged: it has a toy twice")

    def block_rows(self) -> int:
        return max(1, BLOCK_BYTES // self.dtype.itemsize)

    def _keys(self, points: NDArray[Any], toys: NDArray[Any]) -> NDArray[np.uint64]:
        return keys(points, toys, self.header.shard.step)

    def _read(self, first: int, count: int) -> Rows:
        width = self.dtype.itemsize
        try:
            data = os.pread(self._file.fileno(), count * width, self.layout.rows + first * width)
        except OSError as error:
            raise DataError(f"cannot read {self.path}: {error.strerror}") from error
        if len(data) < count * width:
            raise DataError(f"{self.path} is damaged: it ends before its last row")
        return np.frombuffer(data, self.dtype)

    def find(self, points: NDArray[Any], toys: NDArray[Any]) -> NDArray[np.int64]:
        """The row of each toy, or -1."""
        if not self.size:
            return np.full(len(toys), -1)
        wanted, shard = self._keys(points, toys), self.header.shard
        stretch = np.maximum(np.searchsorted(self._starts, wanted, "right") - 1, 0)
        within = (wanted - self._starts[stretch]).astype(np.int64)
        found = (within >= 0) & (within < self._lengths[stretch])
        found &= toys % shard.step == shard.index % shard.step
        return np.where(found, self._places[stretch] + within, -1)

    def take(self, places: NDArray[np.int64]) -> Rows:
        rows = np.empty(len(places), self.dtype)
        order = np.argsort(places, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(places[order]) != 1) + 1):
            if own.size:
                rows[own] = self._read(int(places[own[0]]), own.size)
        return rows

    def rows(self, block: int) -> Iterator[Rows]:
        """In the order of (point, toy)."""
        ends = np.cumsum(self._lengths)
        shifts: NDArray[Any] = self._places + self._lengths - ends
        for first in range(0, self.size, block):
            ranks = np.arange(first, min(first + block, self.size))
            yield self.take(shifts[np.searchsorted(ends, ranks, "right")] + ranks)

    def close(self) -> None:
        self._file.close()
