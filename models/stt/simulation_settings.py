"""What a simulation can be told."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from gna import WiringError
from gna.application import advice
from gna.models.stt.calibration import Calibration

# The radiation lengths in one of PANDA's tubes, at right angles.
MATERIAL = 4.4e-4
_IDEAL = {"decays": 0.0, "material": 0.0, "noise": 0.0}
_LIMITS = {
    "seed": (0, 2**53 - 1),
    "field": (-1e3, 1e3),
    "hits": (0, 1e6),
    "particles": (0, 1e6),
    "pt": (1e-6, 1e6),
    "tan_lambda": (-1e3, 1e3),
    "vertex": (0, 1e6),
    "decays": (0, 1),
    "beam": (1e-3, 1e3),
    "secondaries": (0, 1),
    "material": (0, 1),
    "resolution": (0, 1e6),
    "noise": (0, 1e6),
    "pileup": (0, 1e3),
    "rate": (1e-6, 1e3),
}


@dataclass(frozen=True)
class Settings:
    """See `simulate_hits`."""

    seed: int = 0
    field: float = 2.0
    hits: float = 110.0
    particles: int | None = None
    pt: tuple[float, float] = (0.05, 1.5)
    tan_lambda: tuple[float, float] = (-0.7, 1.7)
    vertex: float = 0.1
    decays: float = 0.1
    material: float = MATERIAL
    resolution: float = 0.015
    noise: float = 2.0
    pileup: float = 0.0
    ideal: bool = False
    rate: float | None = None
    calibration: Calibration | None = None
    beam: float | None = None
    secondaries: float = 0.0


def checked(given: Mapping[str, Any]) -> Settings:
    known = [field.name for field in fields(Settings)]
    values: dict[str, Any] = dict(_IDEAL) if given.get("ideal") else {}
    for name, value in given.items():
        if name not in known:
            raise WiringError(f'A simulation has no setting "{name}". {advice(name, known)}')
        if value is not None:
            values[name] = _value(name, value)
    settings = Settings(**values)
    if "hits" in values and "particles" in values:
        raise WiringError("Give either the mean number of hits or that of particles, not both.")
    if settings.particles is None and settings.hits < settings.noise:
        raise WiringError(f"The {settings.hits:g} hits include the {settings.noise:g} of noise.")
    if settings.beam and values.keys() & {"pt", "tan_lambda"}:
        raise WiringError("The beam sets the spectrum, so give neither pt nor tan_lambda with it.")
    if settings.rate and settings.pileup:
        raise WiringError("In a continuous readout the pile-up follows from the rate; give one.")
    if settings.calibration and not settings.rate:
        raise WiringError("A calibration is for a continuous readout, so give a rate too.")
    return settings


def _value(name: str, value: Any) -> Any:
    if name in ("pt", "tan_lambda"):
        ends = [_number(name, end) for end in np.ravel(np.array(value, object))]
        if len(ends) not in (1, 2) or ends[0] > ends[-1]:
            raise WiringError(f"{name} must be a number or a range (low, high), not {value!r}.")
        return ends[0], ends[-1]
    if name == "calibration":
        if not isinstance(value, Calibration):
            raise WiringError(f"Expected a Calibration, but got a {type(value).__name__}.")
        return value
    return bool(value) if name == "ideal" else _number(name, value)


def _number(name: str, value: Any) -> float:
    (low, high), whole = _LIMITS[name], name in ("seed", "particles")
    typed: bool = isinstance(value, Integral if whole else Real)
    if not (typed and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise WiringError(f"{name} must be {kind} from {low:g} to {high:g}, not {value!r}.")
    return int(value) if whole else float(value)
