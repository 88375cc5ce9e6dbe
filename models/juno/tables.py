"""The tables that the user supplies: two ratios, and the measured spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import gna
from gna import Output
from gna._errors import warn
from gna._files import Table, read_table
from gna._paths import PathLike

# In MeV: the bins that the rates of the measured backgrounds refer to.
MEASURED_RANGE = (0.7, 12.0)


@dataclass(frozen=True)
class Ratio:
    """A curve along the axis "row"."""

    energy: Output
    ratio: Output


def flux_ratio(path: PathLike) -> Ratio:
    """The measured antineutrino spectrum over that of Huber and Mueller."""
    return _ratio(read_table(path, ("e_nu", "ratio")), "e_nu", "flux ratio")


def nonlinearity(path: PathLike) -> Ratio:
    """Visible over deposited energy."""
    return _ratio(read_table(path, ("e_dep", "ratio")), "e_dep", "non-linearity")


def nonlinearity_band(path: PathLike) -> Output:
    """Half the width of the uncertainty of `nonlinearity`."""
    table = read_table(path, ("err_low", "err_high"))
    table.require("err_low", table["err_low"] <= 0, "be the signed lower edge, so not positive")
    half_width = (table.non_negative("err_high") - table["err_low"]) / 2
    return gna.constant(half_width, "row", "non-linearity band")


def missing_ratios(nonlinearity: PathLike | None, flux_ratio: PathLike | None) -> tuple[str, ...]:
    """Warn of the ratios that are taken as 1, and give the same sentences."""
    paths = {"non-linearity": nonlinearity, "flux ratio": flux_ratio}
    notes = tuple(f"no table for the {name}: using 1" for name in paths if paths[name] is None)
    if notes:
        warn("; ".join(notes))
    return notes


def spectrum(path: PathLike, sources: Sequence[str]) -> tuple[gna.Variable, Output]:
    """The observed counts, and the share of each background in each bin."""
    table = read_table(path, ("e_low", "e_high", "observed", *sources))
    low, high = table.increasing("e_low"), table["e_high"]
    table.require("e_high", high > low, 'exceed "e_low"')
    table.require("e_high", np.isclose(high, [*low[1:], high[-1]]), 'be the next row\'s "e_low"')
    _require_mev(table, "e_low")
    if not np.allclose((low[0], high[-1]), MEASURED_RANGE):
        warn(
            f"{table.source}: the bins run from {low[0]:g} to {high[-1]:g} MeV, but the backgrounds"
            f" get their rates for {MEASURED_RANGE[0]:g} to {MEASURED_RANGE[1]:g} MeV"
        )
    for column in ("observed", *sources):
        if not table.non_negative(column).any():
            raise table.error(f'column "{column}" has no events')
    bins = gna.Axis("energy", edges=[*low, high[-1]])
    shapes = gna.constant([table[s] for s in sources], [{"source": sources}, bins], "backgrounds")
    return gna.variable(table["observed"], bins, "data"), gna.normalize(shapes, "energy")


def _ratio(table: Table, energy: str, name: str) -> Ratio:
    if table.increasing(energy).size < 2:
        raise table.error("a curve needs at least two rows")
    _require_mev(table, energy)
    table.require("ratio", (table["ratio"] > 0) & (table["ratio"] < 10), "be between 0 and 10")
    return Ratio(
        gna.constant(table[energy], "row", f"{name} energy"),
        gna.constant(table["ratio"], "row", name),
    )


def _require_mev(table: Table, column: str) -> None:
    """Reactor antineutrinos have a few MeV, so a table that misses those has another unit."""
    low, high = table[column][[0, -1]]
    if low > 10 or high < 1 or high > 1000:
        raise table.error(f'column "{column}" must be in MeV, but runs from {low:g} to {high:g}')
