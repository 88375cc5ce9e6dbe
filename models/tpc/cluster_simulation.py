"""Clusters of helices from the origin, with scattering, energy loss, Gaussian errors and noise."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.application import PathLike, require_number
from gna.models.tpc import pions
from gna.models.tpc.energy_loss import pt_behind, wall_along
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tpc.tracker import LONG_CHAMBER
from gna.models.tracking.helices import BENDING
from gna.models.tracking.truth import Truth

Numbers = NDArray[np.float64]
Columns = dict[str, NDArray[Any]]

ERROR_Y, ERROR_Z = 0.08, 0.15
_RADIATION_LENGTH = 12_000.0
# dN/dpT ~ pT exp(-pT / T), with a mean of 0.55 GeV/c, and flat in pseudorapidity.
_THERMAL = pions.Spectrum(
    pt=lambda random, count: random.gamma(2, 0.275, count),
    pseudorapidity=lambda random, count: random.uniform(-0.9, 0.9, count),
)
_STEEPEST = 0.99


def simulate_clusters(
    events: int = 1,
    geometry: Geometry | PathLike = "mpd",
    *,
    particles: int | None = None,
    seed: int = 0,
    field: float | None = None,
    pt: float | None = None,
    noise: float = 0.1,
    scattering: bool = True,
) -> tuple[Table, Truth]:
    """Helices from the origin, and their truth. Each event's clusters are in random order.

    particles: in an event. By default 300, and in ALICE the 20,000 of a central lead collision.
    pt: of all particles, in GeV/c, in place of a thermal spectrum.
    noise: clusters spread evenly over the rows, as a share of the particles' clusters.

    The particles have `pt`, `primary`, `charge`, and at the origin `azimuth` and `tan_lambda`.
    """
    geometry = read_geometry(geometry)
    chunks = each_event(events, geometry, particles, seed, field, pt, noise, scattering)
    clusters, truths = zip(*chunks, strict=True)
    return Table.concatenate(clusters), Truth.concatenate(truths)


def each_event(
    events: int,
    geometry: Geometry,
    particles: int | None,
    seed: int,
    field: float | None = None,
    pt: float | None = None,
    noise: float = 0.1,
    scattering: bool = True,
) -> Iterator[tuple[Table, Truth]]:
    if particles is None:
        particles = 20_000 if geometry.rows >= LONG_CHAMBER else 300
    field = geometry.field if field is None else field
    require_number("field", field, -100, 100)
    require_number("noise", noise, 0, 100)
    spectrum = _THERMAL
    if pt is not None:
        require_number("pt", pt, 1e-3, 1e9)
        spectrum = spectrum._replace(pt=lambda _, count: np.full(count, float(pt)))
    for listed, random in pions.each_event(events, particles, 10**6, seed, spectrum):
        clusters = _clusters(random, geometry, listed, field, noise, scattering)
        event = [0, len(clusters["y"])], listed.events
        labels = Table({"particle": clusters.pop("particle")}, *event)
        yield Table(clusters, *event), Truth(labels, listed)


def _clusters(
    random: np.random.Generator,
    geometry: Geometry,
    particles: Table,
    field: float,
    noise: float,
    scattering: bool,
) -> Columns:
    rows = list(_crossings(random if scattering else None, geometry, particles, field))
    real = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    count = len(real["y"])
    real["y"] += random.normal(0, ERROR_Y, count)
    real["z"] += random.normal(0, ERROR_Z, count)
    extra = _noise(random, geometry, round(noise * count))
    order = random.permutation(count + len(extra["y"]))
    joined = {name: np.concatenate([real[name], extra[name]]) for name in real}
    return {
        name: column.astype(np.float32 if name in ("y", "z") else np.int32)[order]
        for name, column in joined.items()
    }


def _crossings(
    random: np.random.Generator | None, geometry: Geometry, particles: Table, field: float
) -> Iterator[Columns]:
    """Row by row, until a particle stops, turns back or reaches a pad plane."""
    curvature = -BENDING * field * particles["charge"] / particles["pt"]
    # The flight to just below the first row, in vacuum. `place` is X + iY.
    radius = geometry.regions[0].start
    particle = np.flatnonzero(abs(curvature) * radius / 2 < _STEEPEST)
    curvature, pt = curvature[particle], particles["pt"][particle]
    half_turn = np.arcsin(curvature * radius / 2)
    place = radius * np.exp(1j * (particles["azimuth"][particle] + half_turn))
    azimuth, dip = particles["azimuth"][particle] + 2 * half_turn, particles["tan_lambda"][particle]
    z = dip * radius / np.sinc(half_turn / np.pi)
    layer = wall_along(geometry, field, pt)
    for row, x in enumerate(geometry.row_centres):
        slower = pt_behind(pt, dip, layer)
        curvature, pt = curvature * pt / slower, slower
        sector, y, path, reached = _to_row(geometry, x, place, azimuth, curvature)
        z, azimuth = z + dip * path, azimuth + curvature * path
        place = (x + 1j * y) * np.exp(1j * geometry.angles[sector])
        if random is not None:
            secant2 = 1 + dip**2
            p2 = pt**2 * secant2
            thickness = abs(path) * np.sqrt(secant2) / _RADIATION_LENGTH
            theta = 0.0136 * np.sqrt((p2 + pions.MASS**2) * thickness) / p2
            azimuth = azimuth + theta * np.sqrt(secant2) * random.normal(size=len(z))
            dip = dip + theta * secant2 * random.normal(size=len(z))
        alive = reached & (abs(z) < geometry.drift_length)
        state: tuple[Any, ...] = (particle, curvature, pt, place, azimuth, dip, z, sector, y)
        particle, curvature, pt, place, azimuth, dip, z, sector, y = (part[alive] for part in state)
        layer = geometry.gas_density * abs(path[alive])
        sector = sector + geometry.sectors * (z < 0)
        yield {"sector": sector, "row": np.full(len(z), row), "y": y, "z": z, "particle": particle}


def _to_row(
    geometry: Geometry, x: float, place: NDArray[Any], azimuth: Numbers, curvature: Numbers
) -> tuple[NDArray[np.int64], Numbers, Numbers, NDArray[np.bool_]]:
    """The sector and y at which helices cross a row, the path there, and whether they do."""
    sector = geometry.to_local(place.real, place.imag, 0.0)[0]
    half_width = x * np.tan(np.pi / geometry.sectors)
    for last in (False, True):
        start, phi = (
            place * np.exp(-1j * geometry.angles[sector]),
            azimuth - geometry.angles[sector],
        )
        sine = np.sin(phi) + curvature * (x - start.real)
        reached = (abs(sine) < _STEEPEST) & (np.cos(phi) > 0)
        phi = np.where(reached, np.arcsin(np.sin(phi)), 0)
        turn = np.arcsin(np.where(reached, sine, 0)) - phi
        chord = (x - start.real) / np.cos(phi + turn / 2)
        y = start.imag + chord * np.sin(phi + turn / 2)
        beyond = np.where(abs(y) > half_width, np.sign(y), 0).astype(np.int64)
        if last or not beyond.any():
            break
        sector = (sector + beyond) % geometry.sectors
    return sector, y, chord / np.sinc(turn / (2 * np.pi)), reached & (beyond == 0)


def _noise(random: np.random.Generator, geometry: Geometry, count: int) -> Columns:
    row = random.integers(0, geometry.rows, count)
    z = random.uniform(-geometry.drift_length, geometry.drift_length, count)
    half_width = geometry.row_centres[row] * np.tan(np.pi / geometry.sectors)
    return {
        "sector": random.integers(0, geometry.sectors, count) + geometry.sectors * (z < 0),
        "row": row,
        "y": random.uniform(-1, 1, count) * half_width,
        "z": z,
        "particle": np.full(count, -1),
    }
