"""The measured spectrum and the two ratios, from the user's tables or from published figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import gna
from gna import Output
from gna.application import Array, FileColumns, PathLike, read_table, warn
from gna.models.juno.corrections import FLUX_RATIO, Nonlinearity

# In MeV: the bins that the rates of the measured backgrounds refer to.
MEASURED_RANGE = (0.7, 12.0)
# A spline through the published figures is sampled so finely that its kinks leave no trace.
_CURVE_POINTS = 400


@dataclass(frozen=True)
class Ratio:
    """A curve along the axis "row"."""

    energy: Output
    ratio: Output


def flux_ratio(path: PathLike | None) -> Ratio:
    """The measured antineutrino spectrum over that of Huber and Mueller; by default Daya Bay's."""
    if path is None:
        return _curve(list(FLUX_RATIO), list(FLUX_RATIO.values()), "flux ratio")
    return _ratio(read_table(path, ("e_nu", "ratio")), "e_nu", "flux ratio")


def nonlinearity(source: PathLike | Nonlinearity) -> Ratio:
    """Visible over deposited energy."""
    if isinstance(source, Mapping):
        return _curve(*_smooth(source, 0), "non-linearity")
    return _ratio(read_table(source, ("e_dep", "ratio")), "e_dep", "non-linearity")


def nonlinearity_band(source: PathLike | Nonlinearity) -> Output:
    """Half the width of the uncertainty of `nonlinearity`."""
    if isinstance(source, Mapping):
        _, half_width = _smooth(source, 1)
    else:
        table = read_table(source, ("err_low", "err_high"))
        table.require("err_low", table["err_low"] <= 0, "be the signed lower edge, so not positive")
        half_width = (table.non_negative("err_high") - table["err_low"]) / 2
    return gna.constant(half_width, "row", "non-linearity band")


def _smooth(figures: Nonlinearity, column: int) -> tuple[Array, Array]:
    """Energies, and a cubic spline in their logarithm."""
    energy = np.geomspace(min(figures), max(figures), _CURVE_POINTS)
    with gna.cpu, gna.precision("float64"):
        heights = gna.constant([row[column] for row in figures.values()], "knot")
        return energy, gna.spline(
            np.log(energy), np.log(list(figures)), heights, "knot", "row"
        ).data


def spectrum(path: PathLike, sources: Sequence[str]) -> tuple[gna.Variable, dict[str, Array]]:
    """The observed counts, and the shape of each background."""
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
    return gna.variable(table["observed"], bins, "data"), {name: table[name] for name in sources}


def _ratio(table: FileColumns, energy: str, name: str) -> Ratio:
    if table.increasing(energy).size < 2:
        raise table.error("a curve needs at least two rows")
    _require_mev(table, energy)
    table.require("ratio", (table["ratio"] > 0) & (table["ratio"] < 10), "be between 0 and 10")
    return _curve(table[energy], table["ratio"], name)


def _curve(energy: ArrayLike, ratio: ArrayLike, name: str) -> Ratio:
    return Ratio(gna.constant(energy, "row", f"{name} energy"), gna.constant(ratio, "row", name))


def _require_mev(table: FileColumns, column: str) -> None:
    """Reactor antineutrinos have a few MeV, so a table that misses those has another unit."""
    low, high = table[column][[0, -1]]
    if low > 10 or high < 1 or high > 1000:
        raise table.error(f'column "{column}" must be in MeV, but runs from {low:g} to {high:g}')
