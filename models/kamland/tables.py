"""KamLAND's spectrum, efficiency and reactor sites, as arrays along "period"."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gna
from gna import Output
from gna.application import FileColumns, read_table

PERIOD = gna.Axis("period", labels=("1", "2", "3"))
CHAIN = gna.Axis("chain", labels=("U", "Th"))
COUNTS = ("observed", "reactor_best_fit", "accidentals", "alpha_n", "geo", "li9")


def spectrum(path: Path) -> dict[str, Output]:
    """By column, events along (period, energy)."""
    table = read_table(path, ("period", "e_low", "e_high", *COUNTS))
    rows = _rows_by_period(table)
    low, high = table["e_low"][rows[0]], table["e_high"][rows[0]]
    if not all(np.array_equal(table["e_low"][own], low) for own in rows):
        raise table.error("the three periods must have the same bins")
    if not (np.allclose(high[:-1], low[1:]) and (high > low).all() and high[-1] < 20):
        raise table.error("the bins must follow each other, in MeV")
    bins = gna.Axis("energy", edges=[*low, high[-1]], label="Prompt energy", unit="MeV")
    return {
        x: gna.constant(table.non_negative(x)[np.array(rows)], [PERIOD, bins], x) for x in COUNTS
    }


def efficiency(path: Path, energy: Output) -> Output:
    table = read_table(path, ("period", "E_MeV", "efficiency"))
    table.require(
        "efficiency", (table["efficiency"] > 0) & (table["efficiency"] <= 1), "be a fraction"
    )
    if not all((np.diff(table["E_MeV"][rows]) > 0).all() for rows in _rows_by_period(table)):
        raise table.error('column "E_MeV" must increase within each period')
    curves = [
        gna.interpolate(
            energy, table["E_MeV"][rows], table["efficiency"][rows], "row", outside="hold"
        )
        for rows in _rows_by_period(table)
    ]
    return gna.stack(curves, PERIOD).named("efficiency")


def sites(path: Path) -> tuple[Output, Output]:
    """The baselines in m, and the mean thermal powers in GW."""
    columns = [f"mean_mw_period{period}" for period in PERIOD.labels or ()]
    table = read_table(path, ("baseline_km", *columns))
    table.require("baseline_km", table["baseline_km"] > 0, "be positive")
    powers = [table.non_negative(column) / 1e3 for column in columns]
    baseline = gna.constant(1e3 * table["baseline_km"], "site", "baseline")
    return baseline, gna.constant(powers, [PERIOD, "site"], "power")


def geo_shapes(path: Path, bins: gna.Axis) -> Output:
    """The share of each bin, along "chain"."""
    table = read_table(path, ("E_MeV", "U", "Th"))
    points = gna.Quadrature(bins, 20, over="node")
    heights = gna.constant([table.non_negative(x) for x in ("U", "Th")], [CHAIN, "row"])
    curves = gna.interpolate(
        points.points, table.increasing("E_MeV"), heights, "row", outside="zero"
    )
    return gna.normalize((curves * points.weights).sum("node"), "energy")


def _rows_by_period(table: FileColumns) -> Sequence[NDArray[np.intp]]:
    table.require("period", np.isin(table["period"], (1, 2, 3)), "be 1, 2 or 3")
    rows = [np.flatnonzero(table["period"] == period) for period in (1, 2, 3)]
    if min(map(len, rows)) < 2:
        raise table.error("each of the periods 1, 2 and 3 needs at least two rows")
    return rows
