"""Writing complex arrays a strip at a time, as NPY, HDF5 or ENVI, whole or not at all."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gna
from gna.application import (
    HDF5_SUFFIXES,
    PathLike,
    check_writable,
    known_suffix,
    optional_module,
    stamp,
    write_atomically,
    write_hdf5,
)
from gna.models.sar.radar import Radar

ENVI = (".img", ".slc", ".envi")
_ENVI_TYPES = {"complex64": 6, "complex128": 9}

Strips = Iterable[NDArray[Any]]


def check_format(path: PathLike) -> str:
    suffix = known_suffix(path, (".npy", *HDF5_SUFFIXES, *ENVI), "write")
    if suffix in HDF5_SUFFIXES:
        optional_module("h5py", f"writing {path}")
    if suffix in ENVI:
        check_writable(header := envi_header(path))
        if (
            header.is_file()
            and not Path(path).exists()
            and b"{gna sar image" not in header.read_bytes()
        ):
            raise gna.Error(f"{header} describes another file; give {path} another name")
    return suffix


def envi_header(path: PathLike) -> Path:
    return Path(path).with_suffix(".hdr")


def image_facts(radar: Radar, samples: int, start: float) -> dict[str, float]:
    """Where the pixels lie on the ground, and how many at each border lack echoes."""
    return {
        "first_x": start + radar.shift(samples) * radar.line_spacing,
        "line_spacing": radar.line_spacing,
        "range_spacing": radar.range_spacing,
        "margin_lines": radar.margin(samples),
        "margin_samples": radar.range_margin(samples),
    }


def write_strips(
    path: PathLike,
    name: str,
    strips: Strips,
    shape: tuple[int, int],
    dtype: np.dtype[Any],
    facts: Mapping[str, Any],
) -> None:
    """`name` says what the array is. HDF5 and ENVI also keep the `facts`."""
    suffix = check_format(path)
    needed = math.prod(shape) * dtype.itemsize
    if suffix in HDF5_SUFFIXES:
        done = 0

        def add(file: Any, strip: NDArray[Any]) -> None:
            nonlocal done
            if name not in file:
                file.attrs.update(stamp(f"gna sar {name}"))
                file.create_dataset(name, shape, dtype).attrs.update(facts)
            file[name][done : (done := done + len(strip))] = strip

        return write_hdf5(path, strips, add, room=needed)
    with write_atomically(path, needed) as temporary:
        with temporary.open("wb") as file:
            if suffix == ".npy":
                header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            for strip in strips:
                file.write(np.ascontiguousarray(strip, dtype).data)
        if suffix in ENVI:
            with write_atomically(envi_header(path)) as beside:
                beside.write_text(_envi_text(name, shape, dtype, facts), "ascii")


def _envi_text(
    name: str, shape: tuple[int, int], dtype: np.dtype[Any], facts: Mapping[str, Any]
) -> str:
    version = stamp(name)["version"]
    entries = {
        "description": f"{{gna sar {name}, version {version}}}",
        "samples": shape[1],
        "lines": shape[0],
        "bands": 1,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": _ENVI_TYPES[dtype.name],
        "interleave": "bsq",
        "byte order": 0,
        **{key.replace("_", " "): value for key, value in facts.items()},
    }
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in entries.items())
