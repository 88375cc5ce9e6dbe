"""Writing outputs to files, from which `load` gives them back whole."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gna.base.errors import Error, WiringError
from gna.base.optional import optional_module
from gna.base.paths import PathLike, known_suffix, write_atomically
from gna.graph import complex_arrays
from gna.graph.output import Output
from gna.graph.services import services
from gna.graph.sources import as_output
from gna.graph.traversal import given_name
from gna.io.archives import DESCRIPTION, HDF5_SUFFIXES, SUFFIXES
from gna.io.hdf5_writing import write_hdf5
from gna.io.layouts import Whole, describe, write_text

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_KEY = re.compile(r"\w[\w.+-]*(?: [\w.+-]+)*", re.ASCII)


def save(path: PathLike, outputs: Output | Mapping[str, Output]) -> None:
    """Write a new .csv, .tsv, .npz, .h5, .hdf5 or .root file, whole or not at all.

    Several outputs go into an archive by key. A single one's key is its name, or else "values".

    >>> import gna
    >>> save("power.csv", gna.constant([2.9, 4.6], {"reactor": ["near", "far"]}))
    >>> gna.load("power.csv").sel(reactor="far").value
    4.6
    """
    suffix = known_suffix(path, (*SEPARATORS, *SUFFIXES), "save")
    wholes = _by_key(outputs)
    if suffix in SEPARATORS and (len(wholes) != 1 or not next(iter(wholes.values()))[0].size):
        raise Error(f"A {suffix} file holds one output that is not empty. Save to .npz instead.")
    if suffix in HDF5_SUFFIXES:
        return write_hdf5(path, wholes.items(), _add_to_hdf5)
    with write_atomically(path) as temporary:
        if suffix in SEPARATORS:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                write_text(file, next(iter(wholes.values())), SEPARATORS[suffix])
        else:
            {".npz": _npz, ".root": _root}[suffix](temporary, wholes)


def _by_key(outputs: Output | Mapping[str, Output]) -> dict[str, Whole]:
    def whole(given: object, name: str) -> Whole:
        output = as_output(given, "array to save")
        complex_arrays.require_real(output._raw, "gna.save")
        axes = [output.axis(axis) for axis in output.axes]
        return output.data, axes, name or given_name(output._raw.node) or "values"

    def is_key(key: object) -> bool:
        return isinstance(key, str) and bool(_KEY.fullmatch(key)) and not key.endswith(DESCRIPTION)

    if not isinstance(outputs, Mapping):
        single = whole(outputs, "")
        return {single[2] if is_key(single[2]) else "values": single}
    for key in outputs:
        if not is_key(key):
            raise WiringError(
                f"{key!r} cannot be a key in a file. Use letters, digits, spaces and _.+-,"
                f" and do not end in {DESCRIPTION}."
            )
    return {key: whole(output, key) for key, output in outputs.items()}


def _npz(path: Path, wholes: Mapping[str, Whole]) -> None:
    import zipfile

    # numpy.savez would take the keys "file" and "allow_pickle" for its own arguments.
    with zipfile.ZipFile(path, "w") as archive:
        for key, whole in wholes.items():
            for name, array in ((key, whole[0]), (key + DESCRIPTION, np.array(describe(*whole)))):
                with archive.open(name + ".npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def _add_to_hdf5(archive: Any, entry: tuple[str, Whole]) -> None:
    key, whole = entry
    archive[key], archive[key + DESCRIPTION] = whole[0], describe(*whole)


def _root(path: Path, wholes: Mapping[str, Whole]) -> None:
    uproot = optional_module("uproot", "saving to ROOT")
    with path.open("w+b") as file, uproot.recreate(file) as archive:
        for key, whole in wholes.items():
            values, axes, _ = whole
            edges = [np.arange(a.size + 1.0) if a.edges is None else a.edges for a in axes]
            if not 1 <= len(axes) <= 3 or not values.size:
                values = values.ravel() if values.size else np.zeros(1)
                edges = [np.arange(values.size + 1.0)]
            # uproot also stores moments of the contents, which may overflow harmlessly.
            with np.errstate(all="ignore"):
                archive[key] = (values.astype(np.float64), *edges)
            archive[key + DESCRIPTION] = describe(*whole)


services.save = save
