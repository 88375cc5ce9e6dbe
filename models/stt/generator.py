"""Events from the transformation SimulateStraws, as tables."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gna
from gna import Table, WiringError
from gna.models.stt.geometry import Geometry, Numbers
from gna.models.stt.sample import Sample
from gna.models.stt.simulation_settings import Settings
from gna.models.tracking.helices import arc_to, point_at
from gna.models.tracking.truth import Truth

# Enough for the mean number of hits to come out within about 0.5%.
_TRIAL_PARTICLES = 2**14
_MAX_PARTICLES = 1e6


def generate(numbers: range, geometry: Geometry, settings: Settings) -> Sample:
    """The truth of a hit has its `flight` time too, and NaN for what noise lacks."""
    events = np.arange(numbers.start, numbers.stop, numbers.step)
    raw = _run(events, geometry, settings, mean_particles(geometry, settings))
    radius, distance, x, y, z, flight = raw["hits"].T
    measured = {"tube": geometry.ids[raw["tube"]], "radius": radius.astype(np.float32)}
    if settings.resolution:
        measured["error"] = np.full(len(radius), settings.resolution, np.float32)
    real = raw["particle"] >= 0
    exact = {"x": x, "y": y, "z": z, "radius": abs(distance), "flight": flight}
    known = {
        "particle": raw["particle"].astype(np.int64),
        **{name: np.where(real, values, np.nan) for name, values in exact.items()},
        "side": np.sign(distance).astype(np.int32),
    }
    starts = raw["particle_offsets"]
    particles = {
        "particle": np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts)),
        **_at_beam_axis(raw["particles"]),
        "pileup": np.repeat(raw["pileup"], np.diff(starts)),
    }
    truth = Truth(Table(known, raw["hit_offsets"], events), Table(particles, starts, events))
    return Sample(Table(measured, raw["hit_offsets"], events), truth)


def _at_beam_axis(births: Numbers) -> dict[str, NDArray[Any]]:
    """The helices that particles start on, as a finder gives them."""
    x, y, z, cos, sin, tan_lambda, curvature, pt, charge, secondary = births.T.copy()
    helix = {"x": x, "y": y, "azimuth": np.arctan2(sin, cos), "curvature": curvature}
    s = arc_to(helix, np.zeros(1), np.zeros(1))
    x, y = point_at(helix, s)
    return {
        "x": x,
        "y": y,
        "azimuth": (helix["azimuth"] + curvature * s + np.pi) % (2 * np.pi) - np.pi,
        "curvature": curvature,
        "pt": pt,
        "z0": z + s * tan_lambda,
        "tan_lambda": tan_lambda,
        "charge": charge.astype(np.int32),
        "secondary": secondary.astype(np.int32),
    }


def mean_particles(geometry: Geometry, settings: Settings) -> float:
    """The primary particles of one collision."""
    if settings.particles is not None:
        return settings.particles
    trial = replace(settings, seed=0, hits=0, noise=0, pileup=0, rate=None, calibration=None)
    wanted = settings.hits - settings.noise * (1 - geometry.dead.mean())
    each = hits_a_particle(geometry, trial)
    if wanted > each * _MAX_PARTICLES:
        raise WiringError(
            f"No number of particles gives {settings.hits:g} hits: they miss the tubes."
            " Check pt, tan_lambda and the field against the geometry."
        )
    return float(wanted / each) if wanted else 0.0


@lru_cache(maxsize=16)
def hits_a_particle(geometry: Geometry, settings: Settings) -> float:
    raw = _run(np.arange(_TRIAL_PARTICLES), geometry, replace(settings, particles=1), 1)
    return len(raw["tube"]) / _TRIAL_PARTICLES


def _run(
    events: NDArray[Any], geometry: Geometry, settings: Settings, particles: float
) -> dict[str, NDArray[Any]]:
    reach = geometry.direction * geometry.half_length[:, None]
    ends = np.concatenate([geometry.centre - reach, geometry.centre + reach])
    same = ("seed", "ideal", "pileup", "noise", "field", "vertex", "decays", "material")
    node = gna.Node(
        "SimulateStraws",
        **{name: getattr(settings, name) for name in same},
        beam=settings.beam or 0.0,
        secondaries=settings.secondaries,
        particles=particles,
        exact_count=settings.particles is not None,
        pt_low=settings.pt[0],
        pt_high=settings.pt[1],
        tan_lambda_low=settings.tan_lambda[0],
        tan_lambda_high=settings.tan_lambda[1],
        resolution=settings.resolution,
        radius=geometry.radius,
        outer=np.hypot(ends[:, 0], ends[:, 1]).max() + geometry.radius,
        z_low=ends[:, 2].min() - geometry.radius,
        z_high=ends[:, 2].max() + geometry.radius,
    )
    wires = [geometry.centre, geometry.direction, geometry.half_length, geometry.dead]
    with gna.precision("float64"):
        gna.constant(events, "event", dtype=np.int32) >> node.inputs["events"]
        gna.constant(np.column_stack(wires), ["wire", "field"]) >> node.inputs["wires"]
    return {name: output.data for name, output in node.outputs.items()}
