"""The collaboration's file, which comes with Phys. Rev. Lett. 122, 091803."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import gna
from gna import Output
from gna.application import Array, blaming, open_archive, require_finite

SELECTIONS = ("CC", "NC")
BASELINES = {"FD": 735e3, "ND": 1040.0}  # in m, in the order of the covariance
CHANNELS = ("NuMu", "BeamNue", "AppNue", "AppNuTau", "TrueNC")
RUNS = ("minos", "minosPlus")


@dataclass(frozen=True)
class Detector:
    """low, high: the bins of true L / E that hold any events, in km / GeV, along "true".
    events: by selection, those without oscillation along (channel, true, bin).
    bins: by selection, those of reconstructed energy.
    """

    low: Output
    high: Output
    events: dict[str, Output]
    bins: dict[str, gna.Axis]


@dataclass(frozen=True)
class Release:
    """By selection, the counts and their fractional covariance, along both detectors' bins."""

    detectors: dict[str, Detector]
    counts: dict[str, Array]
    covariances: dict[str, Array]


def read(path: Path, widths: Mapping[str, float]) -> Release:
    """MINOS and MINOS+ are added. widths: by detector, up to which bins of L / E are merged."""
    with blaming(str(path)), open_archive(path) as archive:

        def stored(key: str) -> Any:
            require_finite((found := archive.array(archive.choose(key))).values)
            return found

        def summed(key: str) -> tuple[Array, Any]:
            runs = [stored(f"{key}_{run}") for run in RUNS]
            return np.sum([run.values for run in runs], axis=0, dtype=float), runs[0].axes

        detectors = {}
        for name in BASELINES:
            events, bins = {}, {}
            for selection in SELECTIONS:
                found = [summed(f"hRecoToTrue{name}{selection}Selected{x}") for x in CHANNELS]
                events[selection] = np.array([values for values, _ in found])
                true, seen = (np.asarray(axis.edges) for axis in found[0][1])
                bins[selection] = gna.Axis("energy", edges=seen, unit="GeV")
            if name in widths:
                first = np.unique(np.floor(true[:-1] / widths[name] + 1e-9), return_index=True)[1]
                events = {k: np.add.reduceat(x, first, axis=1) for k, x in events.items()}
                true = np.append(true[first], true[-1])
            used = np.any([x.any(axis=(0, 2)) for x in events.values()], axis=0)
            axes: list[gna.Axis | str] = [gna.Axis("channel", labels=CHANNELS), "true", "bin"]
            detectors[name] = Detector(
                gna.constant(true[:-1][used], "true"),
                gna.constant(true[1:][used], "true"),
                {
                    k: gna.constant(x[:, used], axes, f"{name} {k} events")
                    for k, x in events.items()
                },
                bins,
            )
        counts = {x: np.hstack([summed(f"data{d}{x}")[0] for d in BASELINES]) for x in SELECTIONS}
        return Release(detectors, counts, {x: stored(f"Total{x}Covar").values for x in SELECTIONS})
