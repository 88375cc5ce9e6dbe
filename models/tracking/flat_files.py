"""Columns that come in chunks, as CSV or NPZ files that appear whole or not at all."""

import gzip
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.application import (
    HDF5_SUFFIXES,
    PathLike,
    as_path,
    known_suffix,
    optional_module,
    stamp,
    write_atomically,
)

Columns = Mapping[str, NDArray[Any]]

_LINES_AT_ONCE = 2**16


def output_suffix(path: PathLike, what: str) -> str:
    """That of a CSV, HDF5 or NPZ file that can be written."""
    if as_path(path).name.lower().endswith(".csv.gz"):
        return ".gz"
    known = (".csv", ".csv.gz", *HDF5_SUFFIXES, ".npz")
    if (suffix := known_suffix(path, known, f"write {what}")) in HDF5_SUFFIXES:
        optional_module("h5py", f"writing {path}")
    return suffix


def flat(table: Table) -> Columns:
    """With each row's `event` in front, if the table has events."""
    if table.events is None or table.offsets is None:
        return table.columns
    return {"event": np.repeat(table.events, np.diff(table.offsets)), **table.columns}


def write_csv(path: PathLike, names: Sequence[str], chunks: Iterable[Columns]) -> None:
    """Floats keep the digits of a float32."""
    packed = as_path(path).suffix.lower() == ".gz"
    with (
        write_atomically(path) as temporary,
        gzip.open(temporary, "wb", 1) if packed else temporary.open("wb") as file,
    ):
        file.write(",".join(names).encode() + b"\n")
        for chunk in chunks:
            columns = [chunk[name] for name in names]
            line = b",".join(b"%.9g" if x.dtype.kind == "f" else b"%d" for x in columns) + b"\n"
            # One format for many lines is several times faster than numpy.savetxt.
            for start in range(0, len(columns[0]), _LINES_AT_ONCE):
                part = [values[start : start + _LINES_AT_ONCE] for values in columns]
                cells = np.stack(part, axis=1, dtype=object).ravel().tolist()
                file.write(line * len(part[0]) % tuple(cells))


def write_npz(path: PathLike, kind: str, chunks: Iterable[Columns]) -> None:
    """Each column waits in a temporary file, since its length goes before it."""
    with write_atomically(path) as temporary, ExitStack() as stack:
        waiting: dict[str, IO[bytes]] = {}
        headers: dict[str, dict[str, Any]] = {}
        for chunk in chunks:
            for name, values in chunk.items():
                if name not in waiting:
                    waiting[name] = stack.enter_context(tempfile.TemporaryFile())
                    headers[name] = {"descr": values.dtype.str, "shape": (0,)}
                header = headers[name]
                header["shape"] = (header["shape"][0] + len(values), *values.shape[1:])
                waiting[name].write(values.astype(header["descr"], copy=False).tobytes())
        archive = stack.enter_context(zipfile.ZipFile(temporary, "w"))
        for name, value in stamp(kind).items():
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, np.asarray(value))
        for name, file in waiting.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                header = {**headers[name], "fortran_order": False}
                np.lib.format.write_array_header_1_0(entry, header)
                file.seek(0)
                shutil.copyfileobj(file, entry)
