"""Reading NPY, NPZ, HDF5 and ROOT files. Nothing in one is ever executed or unpickled."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna._allowance import require_room
from gna._axes import Array, Axis
from gna._optional import optional_module
from gna._reading import require_names
from gna._spelling import advice
from gna._versions import stamped_kind

HDF5 = (".h5", ".hdf5")
SUFFIXES = (".npz", *HDF5, ".root")
MAX_VALUES = 2**28
# What `save` knows about an array is in an object named like it, with this ending.
DESCRIPTION = ".gna"

_GRAPH_COLUMNS = {
    **{"x": "fX", "y": "fY", "ex": "fEX", "ey": "fEY"},
    **{"exlow": "fEXlow", "exhigh": "fEXhigh", "eylow": "fEYlow", "eyhigh": "fEYhigh"},
}

# The number of rows, and a function that reads some of them.
Rows = tuple[int, Callable[[slice], list[Array]]]


@dataclass(frozen=True)
class Stored:
    """An array, with the axes and the variances of a histogram if it is one."""

    values: NDArray[Any]
    axes: list[Axis] | None = None
    variances: Array | None = None


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in (*SUFFIXES, ".npy")


def require_size(count: int) -> None:
    if count > MAX_VALUES:
        raise ValueError(f"{count} values are more than the limit of {MAX_VALUES} for one read")
    require_room(8 * count, f"Reading {count} values")


def _real(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"expected real numbers, found {array.dtype}")
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _rows(columns: Sequence[Any]) -> Rows:
    shapes = [column.shape for column in columns]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise ValueError(f"expected flat columns of one length, found the shapes {shapes}")
    return shapes[0][0], lambda span: [as_column(column[span]) for column in columns]


def as_column(values: Any) -> Array:
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype == object:
        raise ValueError("expected one number in each row of a column, found lists")
    return _real(array).astype(np.float64, copy=False)


class Archive(ABC):
    def __init__(self, file: Any, keys: list[str]) -> None:
        self._file, self._keys = file, keys

    @property
    def keys(self) -> list[str]:
        return [key for key in self._keys if not key.endswith(DESCRIPTION)]

    def fields(self, key: str) -> Sequence[str]:
        """Those of an array of records."""
        return ()

    def choose(self, key: str | None) -> str:
        """The key, which may be left out if there is just one object."""
        keys = self.keys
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
        require_size(stored.size)
        return Stored(_real(stored[()]))

    def table(self, key: str | None, columns: Sequence[str]) -> Rows:
        stem = "" if key is None else key + "/"
        inside = [k.removeprefix(stem) for k in self._keys if k.startswith(stem)]
        lone_table = key is None and len(inside) == 1 and inside != list(columns)
        if inside and not lone_table:
            require_names("column", columns, inside)
            return _rows([self._open(stem + column) for column in columns])
        records = self._open(self.choose(key))
        require_names("column", columns, records.dtype.names or ())
        return _rows([records])[0], lambda span: [as_column(records[span][c]) for c in columns]

    def tables(self) -> dict[str | None, list[str]]:
        found: dict[str | None, list[str]] = {}
        for key in self._keys:
            group, _, name = key.rpartition("/")
            if fields := self._open(key).dtype.names:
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
    def _open(self, key: str) -> Any:
        dataset = self._file[key]
        if dataset.external or dataset.is_virtual:
            raise ValueError("its values are in other files, which are not followed")
        return dataset

    def _text(self, key: str) -> str:
        dataset = self._open(key)
        require_size(dataset.nbytes)
        return str(dataset.asstr()[()])


class _Root(Archive):
    def _text(self, key: str) -> str:
        return str(self._file[key])

    def array(self, key: str) -> Stored:
        stored = self._file[key]
        if stored.classname.startswith("TMatrixT<"):
            shape = stored.member("fNrows"), stored.member("fNcols")
            return Stored(np.reshape(stored.member("fElements"), shape).astype(np.float64))
        if not stored.classname.startswith(("TH1", "TH2", "TH3")):
            found = f"found a {stored.classname}; trees and graphs load with load_columns"
            raise ValueError(f"expected a histogram or a TMatrixT, {found}")
        axes = [
            Axis(name, labels=axis.labels()) if axis.labels() else Axis(name, edges=axis.edges())
            for name, axis in zip("xyz", stored.axes, strict=False)
        ]
        return Stored(stored.values().astype(np.float64), axes, stored.variances())

    def table(self, key: str | None, columns: Sequence[str]) -> Rows:
        stored = self._file[self.choose(key)]
        kind = stored.classname
        if _is_tree(kind):
            require_names("column", columns, stored.keys())

            # A column is looked up by its name: uproot would evaluate one given as an expression.
            def read(span: slice) -> list[Array]:
                limits = {"entry_start": span.start, "entry_stop": span.stop}
                return [as_column(stored[name].array(library="np", **limits)) for name in columns]

            return stored.num_entries, read
        if kind in ("TGraph", "TGraphErrors", "TGraphAsymmErrors"):
            present = [name for name, member in _GRAPH_COLUMNS.items() if stored.has_member(member)]
            require_names("column", columns, present)
            return _rows([stored.member(_GRAPH_COLUMNS[name]) for name in columns])
        if kind.startswith("TH1") and len(columns) in (2, 3):
            heights, edges = stored.to_numpy()
            return _rows([*(edges[:-1], edges[1:])[: len(columns) - 1], heights])
        raise ValueError(f"expected the columns {', '.join(columns)}, found a {kind}")

    def tables(self) -> dict[str | None, list[str]]:
        kinds = self._file.classnames(cycle=False)
        return {key: self._file[key].keys() for key in self._keys if _is_tree(kinds[key])}


def _is_tree(kind: str) -> bool:
    return kind in ("TTree", "TNtuple") or kind.endswith("RNTuple")


def h5py_for(purpose: str) -> Any:
    return optional_module("h5py", "'gna[hdf5]'", purpose)


def uproot_for(purpose: str) -> Any:
    return optional_module("uproot", "'gna[root]'", purpose)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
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
        elif path.suffix.lower() in HDF5:
            h5py = h5py_for(f"reading {path}")
            with h5py.File(file) as hdf5:
                stamped_kind(hdf5.attrs)
                keys: list[str] = []
                hdf5.visit(keys.append)
                yield _Hdf5(hdf5, [key for key in keys if isinstance(hdf5[key], h5py.Dataset)])
        else:
            with uproot_for(f"reading {path}").open(file) as root:
                kinds = root.classnames(cycle=False)
                yield _Root(root, [key for key in kinds if not kinds[key].startswith("TDirectory")])
