"""Digits as CSV, HDF5 or NPZ files, which appear whole or not at all."""

from collections.abc import Iterable

from gna.application import HDF5_SUFFIXES, PathLike, write_tables
from gna.models.tpc.digits import DIGIT_COLUMNS, Digitized
from gna.models.tracking.flat_files import flat, output_suffix, write_csv, write_npz


def check_format(path: PathLike) -> str:
    return output_suffix(path, "digits")


def write_digits(path: PathLike, digitized: Digitized | Iterable[Digitized]) -> None:
    """Write a digitizer's result, or its stream, to a .csv, .csv.gz, .npz, .h5 or .hdf5 file.

    CSV and NPZ have the columns `event`, `sector`, `row`, `pad`, `bin`, `amplitude` and `track`.
    HDF5 has the tables "digits" and "ledger", for `gna.Table.load`.
    """
    chunks = [digitized] if isinstance(digitized, Digitized) else digitized
    if (suffix := check_format(path)) in HDF5_SUFFIXES:
        write_tables(path, (chunk._asdict() for chunk in chunks))
    elif suffix == ".npz":
        write_npz(path, "gna tpc digits", (flat(chunk.digits) for chunk in chunks))
    else:
        write_csv(path, ("event", *DIGIT_COLUMNS), (flat(chunk.digits) for chunk in chunks))
