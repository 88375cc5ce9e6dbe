"""The collaboration's files, which come with arXiv:2006.11210."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gna
from gna import Output
from gna.application import Array, read_matrix

GROUP = gna.Axis("group", labels=[str(k) for k in range(1, 11)])  # of segments, by baseline
ENERGY = gna.Axis("energy", edges=np.linspace(0.8, 7.2, 17), label="Prompt energy", unit="MeV")
NEUTRINO = gna.Axis("neutrino", edges=np.linspace(1.8, 10, 83))
SEGMENTS, COLUMNS = 154, 14


@dataclass(frozen=True)
class Release:
    """Arrays along "segment" hold the live ones.

    baseline: in m. member: 1 where a segment belongs to a group.
    response: times the efficiency, along (segment, energy, neutrino).
    counts: less the backgrounds. null: their prediction without oscillation.
    covariance: of the counts, with the statistical errors.
    """

    baseline: Output
    member: Output
    response: Output
    counts: Array
    null: Output
    covariance: Output


def read(folder: Path) -> Release:
    def matrix(name: str, rows: int, columns: int) -> Array:
        if (found := read_matrix(folder / f"{name}.txt")).shape != (rows, columns):
            raise gna.DataError(
                f"{folder / name}.txt: expected {rows} rows of {columns} numbers, but found"
                f" {found.shape[0]} of {found.shape[1]}"
            )
        return found

    group, baseline, number = matrix("1.1_Osc_SegmentMap", SEGMENTS, 5).T[:3]
    column, row, value = matrix("1.5_Osc_RelativeEfficiencies", SEGMENTS, 3).T
    by_number = dict(zip(column + COLUMNS * row, value, strict=True))
    efficiency = np.array([by_number.get(k, 0.0) for k in number])
    live = efficiency > 0
    numbers = number[live].astype(int)
    member = group[live] == np.arange(1, GROUP.size + 1)[:, None]

    response = [matrix(f"1.3_Osc_DetResponse{k}", ENERGY.size, NEUTRINO.size) for k in numbers]
    counts = np.array([matrix(f"1.4_Osc_Prompt{k}", ENERGY.size, 5)[:, 1] for k in numbers])
    null = [matrix(f"1.6_Osc_NullOscPred{k}", ENERGY.size, 2)[:, 1] for k in GROUP.labels or ()]
    bins = GROUP.size * ENERGY.size
    covariance = matrix("1.2_Osc_CovarianceMatrix", bins, bins)
    axes = [GROUP, ENERGY, GROUP.primed, ENERGY.primed]
    return Release(
        gna.constant(baseline[live], "segment", "baseline"),
        gna.constant(member.astype(float), [GROUP, "segment"], "membership"),
        gna.constant(efficiency[live, None, None] * response, ["segment", ENERGY, NEUTRINO]),
        member @ counts,
        gna.constant(null, [GROUP, ENERGY], "null prediction"),
        gna.constant(covariance.reshape([x.size for x in axes]), axes, "covariance"),
    )
