"""Finding the tables of a data folder, whichever of the four formats holds them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import gna
from gna.application import (
    Array,
    FileColumns,
    PathLike,
    blaming,
    is_archive,
    open_archive,
    optional_module,
    read_matrix,
    read_table,
)

_ARCHIVES = (".npz", ".hdf5", ".root")
# The ROOT files hold spectra as histograms, and curves too, with the points at the lower edges.
_OF_HISTOGRAM = {2: ("xlow", "y"), 3: ("xlow", "xhigh", "y")}
# In MeV. Text files round energies that the binary formats hold in full.
ENERGY_TOLERANCE = 1e-6


def same_grid(one: Array, other: Array) -> bool:
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=ENERGY_TOLERANCE)


def _is_histogram(path: Path, key: str) -> bool:
    if path.suffix != ".root":
        return False
    with blaming(f'{path}, "{key}"'), open_archive(path) as archive:
        return "xlow" in archive.fields(archive.choose(key))


class Folder:
    """A copy of the data release. `name` below is a file's path in it, without a suffix."""

    def __init__(self, path: PathLike | None) -> None:
        if path is None:
            package = optional_module("dayabay_data_official", "the default Daya Bay data set")
            path = package.get_path_data("npz")
        self.path = Path(path)
        self.parameters = self.path / "parameters"
        if not self.path.is_dir():
            raise gna.DataError(f"{self.path}: no such folder")
        if not self.parameters.is_dir():
            raise gna.DataError(
                f"{self.parameters}: no such folder. "
                "Give the folder of one format of the Daya Bay data: npz, hdf5, root or tsv."
            )

    def table(self, name: str, key: str, columns: Sequence[str]) -> FileColumns:
        path = self.locate(name, key)
        if len(columns) not in _OF_HISTOGRAM or not _is_histogram(path, key):
            return read_table(path, columns, key if is_archive(path) else None)
        table = read_table(path, _OF_HISTOGRAM[len(columns)], key)
        return FileColumns(table.source, dict(zip(columns, table.columns.values(), strict=True)))

    def matrix(self, name: str, key: str, size: int) -> Array:
        """A square matrix without negative elements."""
        path = self.locate(name, key)
        matrix = read_matrix(path, key if is_archive(path) else None)
        if matrix.shape != (size, size):
            raise gna.DataError(f"{path}: shape {matrix.shape} does not match {size} energy bins")
        if (matrix < 0).any():
            row, column = np.argwhere(matrix < 0)[0] + 1
            raise gna.DataError(f"{path}: row {row}, column {column} is negative")
        return matrix

    def curves(
        self, name: str, keys: Sequence[str], column: str, *, positive: bool = False
    ) -> tuple[Array, Array]:
        """The energies that some curves share, and a row of heights for each key."""
        tables = [self.table(name, key, ("E_MeV", column)) for key in keys]
        for table in tables:
            if len(table.increasing("E_MeV")) < 4:
                raise table.error("a curve needs at least 4 points")
            if not same_grid(table["E_MeV"], tables[0]["E_MeV"]):
                raise table.error(f"its energies differ from those of {tables[0].source}")
            if positive:
                table.require(column, table[column] > 0, "be positive")
        return tables[0]["E_MeV"], np.array([table[column] for table in tables])

    def histogram(self, name: str, key: str) -> tuple[Array, FileColumns]:
        """The bin edges, and the table whose column N has the contents."""
        table = self.table(name, key, ("E_min_MeV", "E_max_MeV", "N"))
        table.non_negative("N")
        low, high = table.increasing("E_min_MeV"), table["E_max_MeV"]
        joined = np.append(abs(high[:-1] - low[1:]) < ENERGY_TOLERANCE, high[-1] > low[-1])
        table.require("E_max_MeV", joined, "be where the next bin starts")
        return np.append(low, high[-1]).round(9), table

    def grid(self, name: str, column: str) -> FileColumns:
        """One of the increasing lists of energies beside the parameters."""
        table = read_table(self.parameters / f"{name}.tsv", [column])
        if len(table.increasing(column)) < 2:
            raise table.error("at least 2 energies are needed")
        return table

    def locate(self, name: str, key: str) -> Path:
        base = self.path / name
        text = [f"{base}.tsv/{base.name}_{key}", f"{base}.tsv/{key}", f"{base}_{key}"]
        candidates = [f"{base}{suffix}" for suffix in _ARCHIVES]
        candidates += [stem + suffix for stem in text for suffix in (".tsv.bz2", ".tsv")]
        found = [path for path in map(Path, candidates) if path.exists()]
        if len(found) > 1:
            raise gna.DataError(f'{found[0]} and {found[1]} both hold "{key}"; keep one of them')
        if found:
            return found[0]
        for suffix in _ARCHIVES:
            if any(self.path.glob(f"*{suffix}")):
                raise gna.DataError(f"{base}{suffix}: no such file")
        raise gna.DataError(
            f"{base}.tsv: no such file as {base.name}_{key}.tsv.bz2 or {key}.tsv.bz2"
        )
