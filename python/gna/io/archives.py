"""Reading NPY, NPZ, HDF5, ROOT and Parquet files. Nothing in one is ever executed or unpickled."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.integers import require_exact_integers
from gna.base.optional import optional_module
from gna.base.resources import require_room
from gna.base.spelling import advice
from gna.base.versions import stamped_kind
from gna.graph.axes import Array, Axis
from gna.graph.histograms import histogram_axes
from gna.io import root_objects
from gna.io.hdf5_reading import datasets, distinct, local
from gna.io.reading import require_names

HDF5_SUFFIXES = (".h5", ".hdf5")
SUFFIXES = (".npz", *HDF5_SUFFIXES, ".root")
MAX_VALUES = 2**28
# What `save` knows about an array is in an object named like it, with this ending.
DESCRIPTION = ".gna"

_PARQUET = (".parquet", ".pq")
_PARQUET_ROWS = 2**16

# The number of rows, and a function that reads some of them. Spans are read in order.
Rows = tuple[int, Callable[[slice], list[Any]]]


@dataclass(frozen=True)
class Stored:
    """An array, with the axes and the variances of a histogram if it is one."""

    values: NDArray[Any]
    axes: list[Axis] | None = None
    variances: Array | None = None


def is_archive(path: Path) -> bool:
    """Whether the name's ending is that of NPY, NPZ, HDF5, ROOT or Parquet."""
    return path.suffix.lower() in (*SUFFIXES, *_PARQUET, ".npy")


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET


def require_size(count: int) -> None:
    if count > MAX_VALUES:
        raise ValueError(f"{count} values are more than the limit of {MAX_VALUES} for one read")
    require_room(8 * count, f"Reading {count} values")


def _real(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"expected real numbers, found {array.dtype}")
    require_exact_integers(array)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _rows(columns: Sequence[Any]) -> Rows:
    shapes = [column.shape for column in columns]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise ValueError(f"expected flat columns of one length, found the shapes {shapes}")
    return shapes[0][0], lambda span: [column[span] for column in columns]


def as_column(values: Any) -> Array:
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind in "OSU":
        found = "text" if array.size and isinstance(array.flat[0], str | bytes) else "lists"
        raise ValueError(f"expected one number in each row of a column, found {found}")
    return _real(array).astype(np.float64, copy=False)


def as_labels(values: Any) -> list[str]:
    cells = np.asarray(values).tolist()
    if not all(isinstance(cell, str | bytes | int) for cell in cells):
        raise ValueError("a column of labels must hold text or integers")
    return [cell.decode() if isinstance(cell, bytes) else str(cell) for cell in cells]


class Archive(ABC):
    def __init__(self, file: Any, keys: list[str]) -> None:
        self._file, self._keys = file, keys

    @property
    def keys(self) -> list[str]:
        return [key for key in self._keys if not key.endswith(DESCRIPTION)]

    @property
    def objects(self) -> list[str]:
        """One key for each, where links give it several."""
        return self.keys

    def fields(self, key: str) -> Sequence[str]:
        """The columns of an object that is a table by itself."""
        return ()

    def choose(self, key: str | None) -> str:
        """The key, which may be left out if there is just one object."""
        keys = self.objects if key is None else self.keys
        if key is None and len(keys) != 1:
            raise ValueError(f"it has {len(keys)} objects, so name one. {advice('', keys)}")
        require_names("object", [chosen := keys[0] if key is None else key], keys)
        return chosen

    def description(self, key: str) -> str | None:
        return self._text(key + DESCRIPTION) if key + DESCRIPTION in self._keys else None

    @abstractmethod
    def _text(self, key: str) -> str: ...

    @abstractmethod
    def array(self, key: str) -> Stored: ...

    @abstractmethod
    def table(self, key: str | None, columns: Sequence[str]) -> Rows: ...

    @abstractmethod
    def tables(self) -> dict[str | None, list[str]]:
        """The columns under each key that `table` takes."""


class _Arrays(Archive):
    """A table is an array of records, or arrays side by side in the file or in a group."""

    @abstractmethod
    def _open(self, key: str) -> Any: ...

    def fields(self, key: str) -> Sequence[str]:
        return self._open(key).dtype.names or ()

    def array(self, key: str) -> Stored:
        stored = self._open(key)
        if stored.dtype.names:
            raise ValueError(f"it is a table with the columns {', '.join(stored.dtype.names)}")
        if stored.size is None:
            raise ValueError("it is empty")
        require_size(stored.size)
        return Stored(_real(stored[()]))

    def table(self, key: str | None, columns: Sequence[str]) -> Rows:
        stem = "" if key is None else key + "/"
        inside = [k.removeprefix(stem) for k in self._keys if k.startswith(stem)]
        lone_table = key is None and len(self.objects) == 1 and not set(columns) <= set(inside)
        if inside and not lone_table:
            require_names("column", columns, inside)
            return _rows([self._open(stem + column) for column in columns])
        records = self._open(self.choose(key))
        require_names("column", columns, records.dtype.names or ())
        return _rows([records])[0], lambda span: [records[span][c] for c in columns]

    def tables(self) -> dict[str | None, list[str]]:
        found: dict[str | None, list[str]] = {}
        for key in self._keys:
            group, _, name = key.rpartition("/")
            if fields := self.fields(key):
                found[key] = list(fields)
            else:
                found.setdefault(group or None, []).append(name)
        return found


class _Npz(_Arrays):
    def _open(self, key: str) -> Any:
        # The header is read first, since a small file can claim or unpack to any size.
        with self._file.zip.open(key + ".npy") as member:
            first = np.lib.format.read_magic(member) == (1, 0)
            header = getattr(np.lib.format, f"read_array_header_{1 if first else 2}_0")
            shape, _, dtype = header(member)
        require_size(math.prod(shape) * max(dtype.itemsize // 8, 1))
        return self._file[key]

    def _text(self, key: str) -> str:
        return str(self._open(key))


class _Npy(_Arrays):
    def _open(self, key: str) -> Any:
        return self._file

    def _text(self, key: str) -> str:
        return str(self._file)


class _Hdf5(_Arrays):
    def __init__(self, file: Any) -> None:
        self._datasets = datasets(file)
        super().__init__(file, list(self._datasets))

    @property
    def objects(self) -> list[str]:
        return [key for key in distinct(self._datasets) if not key.endswith(DESCRIPTION)]

    def _open(self, key: str) -> Any:
        return local(self._file, key)

    def fields(self, key: str) -> Sequence[str]:
        return () if self._datasets[key] is None else super().fields(key)

    def choose(self, key: str | None) -> str:
        if key is not None:
            self._open(key := key.strip("/"))
        return super().choose(key)

    def table(self, key: str | None, columns: Sequence[str]) -> Rows:
        return super().table((key or "").strip("/") or None, columns)

    def tables(self) -> dict[str | None, list[str]]:
        first: dict[Any, tuple[str | None, list[str]]] = {}
        for key, names in super().tables().items():
            first.setdefault(self._open(key or "/").id, (key, names))
        return dict(first.values())

    def _text(self, key: str) -> str:
        dataset = self._open(key)
        require_size(dataset.nbytes)
        return str(dataset.asstr()[()])


class _Root(Archive):
    def _text(self, key: str) -> str:
        return str(self._file[key])

    def fields(self, key: str) -> Sequence[str]:
        stored = self._file[key]
        is_tree = root_objects.is_tree(stored.classname)
        return list(stored.keys() if is_tree else root_objects.curve_columns(stored))

    def array(self, key: str) -> Stored:
        stored = self._file[key]
        if stored.classname.startswith(("TMatrixT<", "TMatrixTSym<")):
            return Stored(root_objects.matrix(stored))
        if stored.classname.startswith("TVectorT<"):
            return Stored(np.asarray(stored.member("fElements"), np.float64))
        if not stored.classname.startswith(("TH1", "TH2", "TH3")):
            found = f"found a {stored.classname}; trees and graphs load with load_columns"
            raise ValueError(f"expected a histogram, a matrix or a vector, {found}")
        axes = histogram_axes(stored)
        return Stored(_real(stored.values()).astype(np.float64), axes, stored.variances())

    def table(self, key: str | None, columns: Sequence[str]) -> Rows:
        stored = self._file[self.choose(key)]
        if root_objects.is_tree(stored.classname):
            require_names("column", columns, stored.keys())

            # A column is looked up by its name: uproot would evaluate one given as an expression.
            def read(span: slice) -> list[Any]:
                limits = {"entry_start": span.start, "entry_stop": span.stop}
                return [stored[name].array(library="np", **limits) for name in columns]

            # Geant4 writes the number of entries as a float.
            return int(stored.num_entries), read
        if not (present := root_objects.curve_columns(stored)):
            found = f"found a {stored.classname}"
            raise ValueError(f"expected the columns {', '.join(columns)}, {found}")
        for name in (name for name in columns if name not in present):
            raise ValueError(f'no column "{name}". A {stored.classname} has {", ".join(present)}')
        return _rows([present[name] for name in columns])

    def tables(self) -> dict[str | None, list[str]]:
        kinds = self._file.classnames(cycle=False)
        trees = [key for key in self._keys if root_objects.is_tree(kinds[key])]
        return {key: self._file[key].keys() for key in trees}


class _Parquet(Archive):
    """One table, which as a matrix is without the index that pandas may have added."""

    def _text(self, key: str) -> str:
        raise NotImplementedError("Only files that gna saves describe their arrays.")

    def fields(self, key: str) -> Sequence[str]:
        return list(self._file.schema_arrow.names)

    def array(self, key: str) -> Stored:
        index = (self._file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        names = [name for name in self.fields(key) if name not in index]
        count, read = self.table(key, names)
        require_size(count * len(names))
        return Stored(np.column_stack([as_column(x) for x in read(slice(0, count))]))

    def table(self, key: str | None, columns: Sequence[str]) -> Rows:
        require_names("column", columns, self.fields(self.choose(key)))
        names = list(dict.fromkeys(columns))
        batches = self._file.iter_batches(_PARQUET_ROWS, columns=names)
        waiting: list[Any] = []

        def read(span: slice) -> list[Any]:
            parts: list[Any] = []
            missing = span.stop - span.start
            while missing:
                batch = waiting.pop() if waiting else next(batches)
                parts.append(batch[:missing])
                waiting.extend([batch[missing:]] if len(batch) > missing else [])
                missing -= len(parts[-1])
            return [_parquet_column(parts, name, span.start) for name in columns]

        return self._file.metadata.num_rows, read

    def tables(self) -> dict[str | None, list[str]]:
        return {None: list(self.fields(""))}


def _parquet_column(batches: Sequence[Any], name: str, first: int) -> NDArray[Any]:
    parts = []
    for batch in batches:
        if (column := batch.column(name)).null_count:
            row = first + column.is_null().to_pylist().index(True) + 1
            raise ValueError(f'data row {row} has no value in the column "{name}"')
        if str(column.type).startswith("decimal"):  # As databases export their numbers.
            column = column.cast("string").cast("int64" if column.type.scale == 0 else "float64")
        parts.append(column.to_numpy(zero_copy_only=False))
        first += len(batch)
    return np.concatenate(parts) if parts else np.empty(0)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Gives the file's contents, for a `with` block.

    Those have the `keys` of all arrays and tables, and `objects` with one key for each.
    `choose(key)` checks a key, or takes the only one for None. `fields(key)` gives the columns of
    a table, and `array(key).values` an array.
    """
    # Given a name instead of a file, uproot would take a colon in it for a URL or an object.
    with path.open("rb") as file:
        if path.suffix.lower() == ".npy":
            yield _Npy(np.lib.format.open_memmap(path, "r"), [path.stem])
        elif path.suffix.lower() == ".npz":
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as npz:
                archive = _Npz(npz, list(npz))
                if {"format", "version", "gna"} <= set(npz):
                    stamped_kind(
                        {key: archive._open(key).tolist() for key in ("format", "version")}
                    )
                yield archive
        elif path.suffix.lower() in HDF5_SUFFIXES:
            h5py = optional_module("h5py", f"reading {path}")
            with h5py.File(file) as hdf5:
                stamped_kind(hdf5.attrs)
                yield _Hdf5(hdf5)
        elif is_parquet(path):
            parquet = optional_module("pyarrow.parquet", f"reading {path}")
            yield _Parquet(parquet.ParquetFile(file), [path.stem])
        else:
            with optional_module("uproot", f"reading {path}").open(file) as root:
                kinds = root.classnames(cycle=False)
                yield _Root(root, [key for key in kinds if not kinds[key].startswith("TDirectory")])
