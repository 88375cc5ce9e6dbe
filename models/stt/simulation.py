"""Simulated events and continuous readouts, in any geometry."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

from gna import Table, WiringError
from gna.application import BLOCK_ROWS
from gna.models.stt.calibration import for_tubes
from gna.models.stt.generator import generate
from gna.models.stt.geometry import Geometry
from gna.models.stt.layouts import or_panda
from gna.models.stt.readout import continuous
from gna.models.stt.sample import Sample, joined, require_rows
from gna.models.stt.simulation_settings import checked
from gna.models.tracking.truth import Truth

MAX_EVENTS = 2**31 - 1


def simulate_hits(events: int | range, geometry: Geometry | None = None, **settings: Any) -> Sample:
    """Hits and their truth. An event depends only on its number and the settings.

    events: a count, or their numbers.
    seed=0, field=2.0: in T.
    hits=110: the mean of a collision, with noise. It sets the mean number of particles.
    particles: in place of `hits`, the exact number of primary particles in a collision.
    pt=(0.05, 1.5), tan_lambda=(-0.7, 1.7): uniform in these ranges, or one value. In GeV/c.
    beam: in place of those, pions as from antiprotons of this momentum on protons, in GeV/c.
    vertex=0.1: the Gaussian spread of each particle's start around the origin, in cm.
    decays=0.1: the share of particles that are kaons and decay on their way, to a muon or to two
        pions.
    secondaries=0: the share of the others that make secondaries in matter: slow electrons, pairs
        or fragments of nuclei. Above 0, pions also decay.
    material=4.4e-4: radiation lengths across a tube, which scatter a particle and slow it.
    resolution=0.015: of a drift radius, in cm.
    noise=2, pileup=0: the mean numbers of random hits and of further collisions in an event.
    ideal=False: exact helices of half a turn at most, and errors that stay Gaussian at the wire
        and at the wall. Decays, material and noise then default to 0.
    rate: in MHz. The result is then a continuous readout, through `calibration`. A particle's
        pile-up is then the number of other collisions within one longest drift time of its own.

    `truth.hits` has the `particle`, the true point and `radius`, and the `side`: +1 if the wire is
    on the left of the track. In a continuous readout it also has the `event` and its `start` time.
    `truth.particles` has the helix that each particle started on, in the finder's own columns.
    Under `with gna.cuda` this runs on the GPU, and gives the same events to rounding.

    >>> hits, truth = simulate_hits(100, seed=1, particles=1, pt=1.0, ideal=True)
    >>> len(hits.events), abs(truth.particles["curvature"][0]).round(6).item()
    (100, 0.005996)
    """
    return joined(simulate_chunks(events, geometry, **settings))


def simulate_chunks(
    events: int | range,
    geometry: Geometry | None = None,
    *,
    rows: int = BLOCK_ROWS,
    **settings: Any,
) -> Iterator[Sample]:
    """`simulate_hits` in bounded memory: about `rows` hits at a time."""
    numbers, tubes, chosen = _numbers(events), or_panda(geometry), checked(settings)
    require_rows(rows)
    # A particle crosses each layer about once.
    size = chosen.hits if chosen.particles is None else chosen.particles * (tubes.layer.max() + 1)
    step = max(int(rows / (size * (1 + chosen.pileup) + chosen.noise + 1)), 1)
    starts = range(0, max(len(numbers), 1), step)
    chunks = (generate(numbers[start : start + step], tubes, chosen) for start in starts)
    if not chosen.rate:
        return map(_triggered, chunks)
    calibration = for_tubes(chosen.calibration, tubes.radius)
    return continuous(chunks, len(numbers), tubes, replace(chosen, calibration=calibration))


def _numbers(events: int | range) -> range:
    numbers = range(events) if isinstance(events, Integral) and int(events) >= 0 else events
    if not isinstance(numbers, range) or numbers.step < 0:
        raise WiringError(f"Give the events as a count or a rising range, not {events!r}.")
    if numbers.start < 0 or numbers.stop > MAX_EVENTS:
        raise WiringError(f"The numbers of events must be from 0 to {MAX_EVENTS - 1}.")
    return numbers


def _triggered(sample: Sample) -> Sample:
    hits, truth = sample
    assert truth
    known = {name: values for name, values in truth.hits.columns.items() if name != "flight"}
    return Sample(hits, Truth(Table(known, hits.offsets, hits.events), truth.particles))
