"""The particles that every simulation of the TPC starts from."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.application import require_number

MASS = 0.13957  # GeV

Draw = Callable[[np.random.Generator, int], NDArray[np.float64]]


class Spectrum(NamedTuple):
    pt: Draw
    pseudorapidity: Draw


def each_event(
    events: int, particles: int, most_particles: int, seed: int, spectrum: Spectrum
) -> Iterator[tuple[Table, np.random.Generator]]:
    """Pions from the origin, and their event's random numbers for what then happens to them."""
    require_number("events", events, 1, 2**31, whole=True)
    require_number("particles", particles, 0, most_particles, whole=True)
    require_number("seed", seed, 0, 2**53 - 1, whole=True)
    for event in range(events):
        random = np.random.default_rng([seed, event])
        pions: dict[str, NDArray[Any]] = {
            "particle": np.arange(particles, dtype=np.int32),
            "pt": spectrum.pt(random, particles),
            "primary": np.ones(particles, np.int32),
            "charge": random.choice(np.array([-1, 1], np.int32), particles),
            "azimuth": random.uniform(-np.pi, np.pi, particles),
            "tan_lambda": np.sinh(spectrum.pseudorapidity(random, particles)),
        }
        yield Table(pions, [0, particles], [event]), random
