"""The experiment as it was planned, in the versions that have been published."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np

from gna import Error
from gna.application import advice

YEAR = 365.25  # days

# By source, the events per day and their relative uncertainty, or None if the rate is free.
Rates = Mapping[str, tuple[float, float | None]]

# arXiv:2204.13249.
DESIGN_RATES: Rates = {
    "geo": (1.2, 0.30),
    "world": (1.0, 0.02),
    "accidentals": (0.8, 0.01),
    "li9he8": (0.8, 0.20),
    "atmospheric": (0.16, 0.50),
    "fast_neutrons": (0.1, 1.00),
    "alpha_neutron": (0.05, 0.50),
}
# A term of the resolution beyond this was given in per cent.
_WORST_RESOLUTION = 0.5


@dataclass(frozen=True)
class Setup:
    """What a forecast assumes. Change one with `dataclasses.replace`.

    cores: by name, the thermal power in GW and the baseline in m.
    oscillation: the true sin2_theta12, sin2_theta13, dm2_21 and dm2_31.
    density: of the rock, in g/cm^3; None for vacuum.
    days, duty: the running time, and the share of it with the reactors on.
    resolution: a, b and c in sigma / E = sqrt(a^2 + b^2 / E + c^2 / E^2).
    edges: of the bins of reconstructed energy, in MeV.
    detailed: with the neutron's recoil in the deposited energy, the backgrounds, and uncertainties
        beyond the two normalisations.
    shape_error: the relative uncertainty of the signal, uncorrelated between bins; may be by bin.
    backgrounds: by source, the events per day and their relative uncertainty.
    """

    cores: Mapping[str, tuple[float, float]]
    oscillation: Mapping[str, float]
    density: float | None
    efficiency: float
    days: float
    duty: float
    resolution: tuple[float, float, float]
    edges: Sequence[float]
    detailed: bool
    shape_error: float | Sequence[float]
    backgrounds: Rates | None = None

    @property
    def rates(self) -> Rates:
        """The `backgrounds`, or without them those of the design."""
        return DESIGN_RATES if self.backgrounds is None else self.backgrounds


def require_valid(setup: Setup, sources: Collection[str]) -> None:
    """sources: the backgrounds that have a shape."""
    if not 0 < setup.days < math.inf:
        raise Error(f"a set-up needs positive days, not {setup.days:g}")
    for name, share in (("duty", setup.duty), ("efficiency", setup.efficiency)):
        if not 0 < share <= 1:
            raise Error(f"a set-up's {name} is a fraction from 0 to 1, not {share:g}")
    terms = setup.resolution
    if len(terms) != 3 or not any(terms) or not all(0 <= x < _WORST_RESOLUTION for x in terms):
        raise Error(f"the resolution is three fractions like (0.01, 0.033, 0), not {tuple(terms)}")
    for name, (rate, error) in setup.rates.items():
        if name not in sources:
            raise Error(f'unknown background "{name}". {advice(name, sources)}')
        if not (0 <= rate < math.inf and (error is None or 0 <= error < math.inf)):
            raise Error(f'the rate of "{name}" and its uncertainty must be finite and not negative')


def changed(
    setup: Setup,
    days: float | None,
    efficiency: float | None,
    resolution: Sequence[float] | None,
    background: Mapping[str, float | tuple[float, float | None]] | None,
) -> Setup:
    """With those that are not None. A rate that comes alone keeps its relative uncertainty."""
    rates = dict(setup.rates)
    for name, change in (background or {}).items():
        _, error = rates.get(name, (0, 0))
        rates[name] = (change[0], change[1]) if isinstance(change, Sequence) else (change, error)
    given: dict[str, Any] = {"days": days, "efficiency": efficiency, "backgrounds": rates}
    given["resolution"] = None if resolution is None else tuple(resolution)
    return replace(setup, **{name: value for name, value in given.items() if value is not None})


def _plant(name: str, power: float, *kilometres: float) -> dict[str, tuple[float, float]]:
    return {f"{name}{k}": (power, 1e3 * km) for k, km in enumerate(kilometres, start=1)}


_DAYA_BAY = {"DayaBay": (17.4, 215e3)}
_EDGES = np.r_[0.8, np.linspace(0.94, 7.44, 326), np.linspace(7.48, 7.8, 9), 7.9, 8, 8.1, 8.2, 12]

# arXiv:2204.13249. The shape error, 1% in bins of 36 keV, is our simplification.
DESIGN = Setup(
    cores=_plant("YJ", 2.9, 52.74, 52.82, 52.41, 52.49, 52.11, 52.19)
    | _plant("TS", 4.6, 52.77, 52.64)
    | _DAYA_BAY,
    oscillation={
        "sin2_theta12": 0.307,
        "sin2_theta13": 0.0218,
        "dm2_21": 7.53e-5,
        "dm2_31": 2.5283e-3,
    },
    density=2.45,
    efficiency=0.822,
    days=6 * YEAR,
    duty=11 / 12,
    resolution=(0.0082, 0.0261, 0.0123),
    edges=tuple(_EDGES.round(2).tolist()),
    detailed=True,
    shape_error=tuple((0.01 * np.sqrt(0.036 / np.diff(_EDGES))).tolist()),
)

# Without recoil, a neutrino deposits its energy less m_n - m_p - m_e, in MeV.
ENERGY_LOST = 939.56542052 - 938.27208816 - 0.51099895

# arXiv:1507.05613.
_IDEAL = Setup(
    cores={"ideal": (35.8, 52.5e3)},
    oscillation={
        "sin2_theta12": 0.307,
        "sin2_theta13": 0.0241,
        "dm2_21": 7.54e-5,
        "dm2_31": 2.468e-3,
    },
    density=None,
    efficiency=0.73,
    days=1980,
    duty=1,
    resolution=(0, 0.03, 0),
    edges=tuple((np.linspace(1.8, 8, 201) - ENERGY_LOST).tolist()),
    detailed=False,
    shape_error=0,
)
_NEAR = _plant("YJ", 2.9, 52.75, 52.84, 52.42, 52.51, 52.12, 52.21) | _plant(
    "TS", 4.6, 52.76, 52.63, 52.32, 52.20
)
_REMOTE = replace(_IDEAL, cores=_NEAR | _DAYA_BAY | {"Huizhou": (17.4, 265e3)})

SETUPS: Mapping[str, Setup] = MappingProxyType(
    {
        "design": DESIGN,
        # arXiv:2405.18008: 6.5 years at full power.
        "design-2024": replace(
            DESIGN, resolution=(0.0064, 0.0261, 0.0120), days=6.5 * YEAR / DESIGN.duty
        ),
        "yellow-book-ideal": _IDEAL,
        "yellow-book-baselines": replace(_IDEAL, cores=_NEAR),
        "yellow-book-remote": _REMOTE,
        "yellow-book": replace(_REMOTE, shape_error=0.01),
    }
)
