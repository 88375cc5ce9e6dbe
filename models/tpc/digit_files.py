"""Digits as CSV, HDF5 or NPZ files, which appear whole or not at all."""

import gzip
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna._archives import HDF5, h5py_for
from gna._paths import PathLike, as_path, known_suffix, write_atomically
from gna._table_files import write_parts
from gna.models.tpc.digits import DIGIT_COLUMNS, Digitized

FORMAT, VERSION = "gna tpc digits", 1
_LINES_AT_ONCE = 2**16


def check_format(path: PathLike) -> str:
    if as_path(path).name.lower().endswith(".csv.gz"):
        return ".gz"
    if (suffix := known_suffix(path, (".csv", ".csv.gz", ".npz", *HDF5), "write digits")) in HDF5:
        h5py_for(f"writing {path}")
    return suffix


def write_digits(path: PathLike, digitized: Digitized | Iterable[Digitized]) -> None:
    """Write a digitizer's result, or its stream, to a .csv, .csv.gz, .npz, .h5 or .hdf5 file.

    CSV and NPZ have the columns `event`, `sector`, `row`, `pad`, `bin`, `amplitude` and `track`.
    HDF5 has the tables "digits" and "ledger", for `gna.Table.load`.
    """
    chunks = [digitized] if isinstance(digitized, Digitized) else digitized
    if (suffix := check_format(path)) in HDF5:
        write_parts(path, (chunk._asdict() for chunk in chunks))
        return
    with write_atomically(path) as temporary:
        write = _write_npz if suffix == ".npz" else _write_csv
        write(temporary, (_flat(chunk.digits) for chunk in chunks))


def _flat(digits: Table) -> dict[str, NDArray[Any]]:
    events = np.repeat(np.asarray(digits.events), np.diff(np.asarray(digits.offsets)))
    return {"event": events, **{name: digits[name] for name in DIGIT_COLUMNS}}


def _write_csv(path: Path, chunks: Iterable[dict[str, NDArray[Any]]]) -> None:
    with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write(",".join(("event", *DIGIT_COLUMNS)).encode() + b"\n")
        for columns in chunks:
            for start in range(0, len(columns["event"]), _LINES_AT_ONCE):
                part = [values[start : start + _LINES_AT_ONCE] for values in columns.values()]
                cells = np.stack(part, axis=1, dtype=object).ravel()
                file.write(b"%d,%d,%d,%d,%d,%.9g,%d\n" * len(part[0]) % tuple(cells))


def _write_npz(path: Path, chunks: Iterable[dict[str, NDArray[Any]]]) -> None:
    """Each column waits in a temporary file, since its length goes before it."""
    with ExitStack() as stack:
        waiting: dict[str, IO[bytes]] = {}
        dtypes, rows = {}, 0
        for columns in chunks:
            rows += len(columns["event"])
            for name, values in columns.items():
                if name not in waiting:
                    waiting[name] = stack.enter_context(tempfile.TemporaryFile())
                    dtypes[name] = values.dtype
                waiting[name].write(values.astype(dtypes[name], copy=False).tobytes())
        archive = stack.enter_context(zipfile.ZipFile(path, "w"))
        archive.comment = f"{FORMAT}, version {VERSION}".encode()
        for name, file in waiting.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                header = {"descr": dtypes[name].str, "fortran_order": False, "shape": (rows,)}
                np.lib.format.write_array_header_1_0(entry, header)
                file.seek(0)
                shutil.copyfileobj(file, entry)
