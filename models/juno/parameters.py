"""The parameters. JUNO's own are in the group "juno", so that other models can join it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import gna
from gna.models.juno.setups import Rates, Setup

OSCILLATION = ("sin2_theta12", "dm2_21", "dm2_31", "sin2_theta13")


def oscillation(setup: Setup, given: gna.OscillationParameters | None) -> gna.OscillationParameters:
    if set(setup.oscillation) != set(OSCILLATION):
        raise gna.Error(f"a set-up's oscillation must give exactly {', '.join(OSCILLATION)}")
    values: dict[str, Any] = dict(setup.oscillation)
    return given or gna.OscillationParameters(**values)


def experiment(setup: Setup, sigmas: Mapping[str, float]) -> list[gna.Parameter]:
    """Those that have no entry in `sigmas` are fixed."""

    def own(name: str, value: float, label: str, unit: str = "") -> gna.Parameter:
        sigma = sigmas.get(name)
        return gna.Parameter(
            f"juno.{name}", value, sigma=sigma, fixed=sigma is None, label=label, unit=unit
        )

    power = np.array([power for power, _ in setup.cores.values()])
    a, b, c = setup.resolution
    matter = [] if setup.density is None else [own("density", setup.density, "rock", "g/cm^3")]
    return [
        own("normalization", 1, "factor on the flux of all cores"),
        own("efficiency_factor", 1, "factor on the efficiency"),
        gna.Parameter(
            "juno.power",
            power,
            sigma=sigmas["power"] * power if "power" in sigmas else None,
            fixed="power" not in sigmas,
            axes={"core": setup.cores},
            label="thermal power",
            unit="GW",
        ),
        *matter,
        own("resolution_constant", a, "constant term of sigma / E"),
        own("resolution_photons", b, "photon statistics", "MeV^(1/2)"),
        own("resolution_noise", c, "noise", "MeV"),
        own("energy_scale", 0, "relative shift of the visible energy"),
    ]


def shape(bins: gna.Axis) -> gna.Parameter:
    label = "shift of a bin's signal, in units of the shape error"
    return gna.Parameter("juno.shape", 0.0, sigma=1.0, axes=bins, label=label)


def background_rates(table: Rates) -> list[gna.Parameter]:
    """Those with an uncertainty share one parameter. Each other one has its own: free, or fixed."""
    known = {name: (rate, rate * error) for name, (rate, error) in table.items() if rate and error}
    described: dict[str, Any] = {"label": "background rate", "unit": "1/day"}
    found = [
        gna.Parameter(f"juno.{name}", rate, bounds=(0, None), fixed=error is not None, **described)
        for name, (rate, error) in table.items()
        if name not in known
    ]
    if known:
        rates, sigmas = np.transpose(list(known.values()))
        axes = {"source": known}
        found.append(gna.Parameter("juno.background", rates, sigma=sigmas, axes=axes, **described))
    return found
