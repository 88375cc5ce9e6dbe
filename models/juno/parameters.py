"""The parameters. JUNO's own are in the group "juno", so that other models can join it."""

from collections.abc import Mapping

import numpy as np

import gna
from gna.models.juno.setups import Setup

OSCILLATION = ("sin2_theta12", "dm2_21", "dm2_31", "sin2_theta13")
UNITS = {"dm2_21": "eV^2", "dm2_31": "eV^2"}


def oscillation(setup: Setup) -> list[gna.Parameter]:
    if set(setup.oscillation) != set(OSCILLATION):
        raise gna.Error(f"a set-up's oscillation must give exactly {', '.join(OSCILLATION)}")
    return [
        gna.Parameter(
            name,
            setup.oscillation[name],
            bounds=(0, 1) if name.startswith("sin2") else None,
            unit=UNITS.get(name, ""),
        )
        for name in OSCILLATION
    ]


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


def background_rates(table: Mapping[str, tuple[float, float]]) -> gna.Parameter:
    """From events per day and relative uncertainties, by source."""
    rate, error = np.transpose(list(table.values()))
    return gna.Parameter(
        "juno.background",
        rate,
        sigma=rate * error,
        axes={"source": table},
        label="background rate",
        unit="1/day",
    )
