"""Echoes in NPY, NPZ, HDF5 and headerless files. Nothing in one is ever unpickled."""

import math
import mmap
import os
import shutil
import struct
import tempfile
import weakref
import zipfile
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gna.application import HDF5_SUFFIXES, PathLike, advice, as_path, blaming, open_datasets
from gna.models.sar.echoes import Echoes, holds_echoes

Form = tuple[tuple[int, ...], np.dtype[Any]]

_SIGNATURES = {b"\x93NUMPY": ".npy", b"PK\x03\x04": ".npz", b"\x89HDF\r\n": ".h5"}


def read_echoes(
    path: PathLike,
    key: str | None = None,
    *,
    samples: int | None = None,
    dtype: DTypeLike | None = None,
    bias: float | None = None,
) -> Echoes:
    """Open a file of complex samples or I/Q pairs, a pulse to a row.

    key: the array in an NPZ or HDF5 file, if several could be the echoes.
    samples, dtype: of a headerless file. A real type, such as "int8" or ">i2", is that of I and Q.
    bias: the stored value of I and Q that stands for zero. Unsigned types need it.
    """
    path = as_path(path)
    with blaming(str(path)):
        kind = _format(path)
        if kind and not (samples is None and dtype is None):
            raise ValueError("it states its own shape and type, so leave `samples` and `dtype` out")
        if key is not None and kind not in (".npz", *HDF5_SUFFIXES):
            raise ValueError(f'it holds one array, so it has no object "{key}"')
        if kind == ".npy":
            with path.open("rb") as file:
                stored = _npy(file, path.stat().st_size)
        elif kind == ".npz":
            stored = _npz(path, key)
        else:
            stored = _hdf5(path, key) if kind else _headerless(path, samples, dtype)
        return Echoes(stored, str(path), bias)


def _format(path: Path) -> str | None:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError("it is a pipe or a device, but echoes are read from a regular file")
    with path.open("rb") as file:
        if not (start := file.read(8)):
            raise ValueError("it is empty")
    if (suffix := path.suffix.lower()) in (".npy", ".npz", *HDF5_SUFFIXES):
        return suffix
    return next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), None)


class _Mapped:
    """An array from a file's position on. Only what is asked for is mapped, and only while it is
    held, so that a file of any length takes no more memory or addresses than that."""

    def __init__(self, file: IO[bytes], form: Form, by_columns: bool = False) -> None:
        (self.shape, self.dtype), self.by_columns = form, by_columns
        self._offset, self._file = file.tell(), os.dup(file.fileno())
        weakref.finalize(self, os.close, self._file)

    def __getitem__(self, tile: tuple[slice, slice]) -> NDArray[Any]:
        rows, columns = tile
        count, (pulses, samples, *pair) = rows.stop - rows.start, self.shape
        if not self.by_columns:
            width = math.prod(self.shape[1:])
            run = self._run(rows.start * width, count * width)
            return run.reshape(count, samples, *pair)[:, columns]
        wanted = range(samples)[columns]
        runs = np.empty((math.prod(pair), len(wanted), count), self.dtype)
        for part, k in np.ndindex(runs.shape[:2]):
            runs[part, k] = self._run((part * samples + wanted[k]) * pulses + rows.start, count)
        return runs.T if pair else runs[0].T

    def _run(self, first: int, count: int) -> NDArray[Any]:
        start = self._offset + first * self.dtype.itemsize
        end, lead = start + count * self.dtype.itemsize, start % mmap.ALLOCATIONGRANULARITY
        if os.fstat(self._file).st_size < end:
            raise ValueError("it was truncated while it was being read")
        window = mmap.mmap(self._file, end - start + lead, prot=mmap.PROT_READ, offset=start - lead)
        return np.frombuffer(window, self.dtype, count, lead)


def _header(file: IO[bytes]) -> tuple[Form, bool]:
    try:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = getattr(np.lib.format, f"read_array_header_{1 if first else 2}_0")
        shape, by_columns, dtype = read(file)
    except ValueError as error:
        raise ValueError(f"it is truncated or no NPY array ({error})") from error
    if min(shape, default=0) < 0:
        raise ValueError(f"its header is damaged: the shape is {shape}")
    return (shape, dtype), by_columns


def _npy(file: IO[bytes], size: int) -> _Mapped:
    end = file.tell() + size
    (shape, dtype), by_columns = _header(file)
    needed, present = math.prod(shape) * dtype.itemsize, end - file.tell()
    if present < needed and not dtype.hasobject:
        raise ValueError(
            f"it is truncated: {dtype} of shape {shape} takes {needed} bytes, but it has {present}"
        )
    return _Mapped(file, (shape, dtype), by_columns)


def _choose(forms: Mapping[str, Form], key: str | None) -> str:
    if key is not None:
        if (key := key.strip("/")) not in forms:
            raise ValueError(f'no array "{key}". {advice(key, forms)}')
        return key
    suitable = [name for name, form in forms.items() if holds_echoes(*form)]
    if len(suitable) > 1:
        raise ValueError(f"name the echoes with `key`; it has {', '.join(suitable)}")
    if not suitable and len(forms) != 1:
        found = ", ".join(f"{name} ({dtype}, {shape})" for name, (shape, dtype) in forms.items())
        raise ValueError(f"it has no complex matrix or I/Q pairs, but {found or 'nothing'}")
    return (suitable or list(forms))[0]


def _npz(path: Path, key: str | None) -> _Mapped:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is truncated or no NPZ file: the list of its arrays is missing")
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        forms = {}
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    forms[name.removesuffix(".npy")] = _header(member)[0]
        entry = archive.getinfo(_choose(forms, key) + ".npy")
        if entry.compress_type == zipfile.ZIP_STORED:
            # A member's header ends with the lengths of the two fields between it and the data.
            file.seek(entry.header_offset + 26)
            file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
            return _npy(file, entry.file_size)
        # Overlapping blocks would each unpack it from its start.
        if entry.file_size > shutil.disk_usage(folder := tempfile.gettempdir()).free:
            raise ValueError(f"{folder} has no room to unpack {entry.file_size} bytes; set TMPDIR")
        with tempfile.TemporaryFile() as unpacked, archive.open(entry) as member:
            shutil.copyfileobj(member, unpacked, 2**22)
            size = unpacked.tell()
            unpacked.seek(0)
            return _npy(unpacked, size)


def _hdf5(path: Path, key: str | None) -> Any:
    found = open_datasets(path, key, lambda x: holds_echoes(x.shape or (), x.dtype))
    return found[_choose({name: (x.shape or (), x.dtype) for name, x in found.items()}, key)]


def _headerless(path: Path, samples: int | None, dtype: DTypeLike | None) -> _Mapped:
    if samples is None or dtype is None:
        raise ValueError(
            "it is no NPY, NPZ or HDF5 file. If it is headerless, give the `samples` in a pulse "
            "and their `dtype`, such as complex64, or int8 for I/Q pairs"
        )
    if not isinstance(samples, Integral) or samples < 1:
        raise ValueError(f"`samples` must be a whole number from 1 up, not {samples!r}")
    try:
        form = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        form = np.dtype(object)
    if form.kind not in "iufc":
        raise ValueError(f"`dtype` must be one such as complex64, int8 or >i2, not {dtype!r}")
    row = (int(samples),) if form.kind == "c" else (int(samples), 2)
    pulses, rest = divmod(path.stat().st_size, pulse_bytes := math.prod(row) * form.itemsize)
    if rest:
        raise ValueError(
            f"it is truncated, or `samples` or `dtype` is wrong: {rest} bytes are left after "
            f"{pulses} pulses of {pulse_bytes} bytes"
        )
    with path.open("rb") as file:
        return _Mapped(file, ((pulses, *row), form))
