"""Simulated steps of central gold collisions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.application import PathLike
from gna.models.tpc.energy_loss import pt_behind, wall_along
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tpc.pions import MASS, Spectrum, each_event
from gna.models.tracking.helices import BENDING, point_at

# In MPD, these free about 1e7 electrons.
PARTICLES = 1400
_STEP, _LOSS = 1.0, 2500.0  # cm, and eV/cm
_LIGHT = 29.9792458  # cm/ns
_BEYOND_ROWS = 3.0  # cm of gas
_GOLD = Spectrum(
    pt=lambda random, count: 0.02 + random.gamma(2, 0.2, count),
    pseudorapidity=lambda random, count: random.normal(0, 0.9, count),
)


class Collisions(NamedTuple):
    """The `steps`, and the `particles` that made them."""

    steps: Table
    particles: Table


def simulate_steps(
    events: int = 1,
    geometry: Geometry | PathLike = "mpd",
    *,
    particles: int = PARTICLES,
    seed: int = 0,
) -> Collisions:
    """Pions from the origin, on helices up to their outermost point, that lose 2.5 keV/cm.

    A helix has the momentum that is left behind the geometry's wall and half of its gas.
    The particles have `pt`, `charge`, `azimuth`, `tan_lambda` and `primary`. An event depends on
    the seed and its number alone.

    >>> steps, pions = simulate_steps(2, particles=10)
    >>> pions.offsets.tolist()
    [0, 10, 20]
    """
    parts = list(each_collision(events, read_geometry(geometry), particles, seed))
    return Collisions(*map(Table.concatenate, zip(*parts, strict=True)))


def each_collision(
    events: int, geometry: Geometry, particles: int, seed: int
) -> Iterator[Collisions]:
    for pions, random in each_event(events, particles, 100_000, seed, _GOLD):
        steps = _steps(pions, geometry, random)
        yield Collisions(Table(steps, [0, len(steps["track"])], pions.events), pions)


def _steps(
    pions: Table, geometry: Geometry, random: np.random.Generator
) -> dict[str, NDArray[Any]]:
    slope, depth = pions["tan_lambda"], geometry.regions[-1].end - geometry.regions[0].start
    layer = wall_along(geometry, geometry.field, pions["pt"]) + geometry.gas_density * depth / 2
    pt = pt_behind(pions["pt"], slope, layer)
    stopped = np.isnan(pt)
    pt[stopped] = pions["pt"][stopped]
    curvature = -pions["charge"] * BENDING * geometry.field / pt

    def arc_at(radius: float) -> NDArray[np.float64]:
        bend = np.maximum(abs(curvature), 1e-12)
        arc = 2 * np.arcsin(np.minimum(bend * radius / 2, 1)) / bend
        return np.asarray(np.minimum(arc, geometry.drift_length / np.maximum(abs(slope), 1e-12)))

    corner = geometry.regions[-1].end / np.cos(np.pi / geometry.sectors)
    enters = arc_at(max(geometry.regions[0].start - _BEYOND_ROWS, 0))
    arc, secant = arc_at(corner + _BEYOND_ROWS) - enters, np.hypot(1, slope)
    counts = np.ceil(arc * secant / _STEP).astype(np.int64) * ~stopped
    track = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    number = np.arange(len(track)) - (np.cumsum(counts) - counts)[track]
    stride = arc[track] / counts[track]
    helix = {"x": np.zeros(1), "y": np.zeros(1)}
    helix |= {"azimuth": pions["azimuth"][track], "curvature": curvature[track]}
    time_per_arc = (np.hypot(secant, MASS / pt) / _LIGHT)[track]
    columns: dict[str, NDArray[Any]] = {}
    for end in (0, 1):
        s = enters[track] + (number + end) * stride
        point = (*point_at(helix, s), s * slope[track], s * time_per_arc)
        columns |= {f"{name}{end}": x for name, x in zip("xyzt", point, strict=True)}
    spread = 0.5
    straggling = random.lognormal(-(spread**2) / 2, spread, len(track))
    columns["energy"] = _LOSS * stride * secant[track] * straggling
    return {**{name: x.astype(np.float32) for name, x in columns.items()}, "track": track}
