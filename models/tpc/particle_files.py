"""The table of particles behind a file of clusters."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gna import DataError, Table
from gna.application import PathLike, read_block
from gna.models.tracking.column_names import ALIASES, detector_form
from gna.models.tracking.truth import Truth

_ALIASES = {**ALIASES, "primary": ("is_primary",), "charge": ("q",)}
_PARTICLES = (
    detector_form(
        ("particle", "pt"),
        ("event", "primary", "charge"),
        _ALIASES,
        {"GeV/c": ("pt",)},
        vital=("event",),
    ),
)
_MOST_PARTICLES = 2**25


def beside(path: Path) -> Path | None:
    other = path.with_name(path.name.replace("space_points", "mc_track_params"))
    return other if other != path and other.exists() else None


class _Particles(NamedTuple):
    """In the order of `keys`, which have the event as real part and the particle as imaginary."""

    source: str
    by_event: bool
    keys: NDArray[np.complex128]
    pt: NDArray[np.float64]
    primary: NDArray[np.bool_]
    charge: NDArray[np.float64] | None


def read_particles(path: PathLike | None) -> _Particles | None:
    if path is None:
        return None
    block = read_block(path, _PARTICLES, _MOST_PARTICLES)
    has = block.columns
    keys = (block.whole("event") if "event" in has else 0) + 1j * block.whole("particle")
    distinct, order = np.unique(keys, return_index=True)
    block.require("particle", np.isin(np.arange(len(keys)), order), "is listed twice")
    block.require("pt", ~(has["pt"] < 0), "is negative")
    primary = block.whole("primary") != 0 if "primary" in has else np.ones(len(keys), bool)
    charge = np.sign(has["charge"][order]) if "charge" in has else None
    return _Particles(
        block.source, "event" in has, distinct, has["pt"][order], primary[order], charge
    )


def truth_of(
    event: NDArray[Any], particle: NDArray[Any], clusters: Table, listed: _Particles | None
) -> Truth:
    real = particle >= 0
    keys = np.unique(event[real] + 1j * particle[real])
    starts = np.append(np.searchsorted(keys.real, np.asarray(clusters.events)), len(keys))
    pt, primary = np.full(len(keys), np.nan), np.ones(len(keys), bool)
    known = {}
    if listed:
        if not listed.by_event and len(starts) > 2:
            raise DataError(f'{listed.source}: it needs the column "event", as there are several')
        wanted = keys if listed.by_event else 1j * keys.imag
        places = np.searchsorted(listed.keys, wanted).clip(0, len(listed.keys) - 1)
        if len(missing := keys[listed.keys[places] != wanted]):
            which = f"particle {missing[0].imag:.0f} of event {missing[0].real:.0f}"
            raise DataError(f"{listed.source}: it lacks {which}, which has clusters")
        pt, primary = listed.pt[places], listed.primary[places]
        known = {} if listed.charge is None else {"charge": listed.charge[places]}
    columns = {
        "particle": keys.imag.astype(np.int64),
        "pt": pt,
        "primary": primary.astype(np.int32),
        **known,
    }
    labels = Table({"particle": np.maximum(particle, -1)}, clusters.offsets, clusters.events)
    return Truth(labels, Table(columns, starts, clusters.events))
