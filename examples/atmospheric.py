"""An atmospheric experiment, fitted by reweighting a million simulated events.

    python examples/atmospheric.py [--events N] [--flux HONDA.d] [--device cpu|cuda]

Neutrinos come up through four shells of the Earth, and the detector sorts what it sees into
cascades and tracks. Each simulated event has its own oscillation probability, and its own response
to five uncertainties of the flux. The detector is made up. So is the flux, unless one of Honda's
tables is given.
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gna

Table = dict[str, NDArray[Any]]

EARTH = gna.Earth(
    radii=[1220e3, 3480e3, 5701e3, 6371e3],
    densities=[13.0, 11.3, 5.0, 3.3],
    electron_fractions=[0.468, 0.468, 0.497, 0.497],
)
HEIGHT = 15e3  # m
KNOWN = {"sin2_theta12": 0.307, "sin2_theta13": 0.022, "dm2_21": 7.49e-5}
START = {"sin2_theta23": 0.56, "dm2_31": 2.5e-3, "delta_cp": -1.5}
TRUE = {"sin2_theta23": 0.6, "dm2_31": 2.42e-3, "delta_cp": -1.5}
# The widths of the flux's uncertainties. Each scales an event by exp(value * its lever).
FLUX_SIGMAS = {"norm": 0.2, "index": 0.1, "electrons": 0.05, "antineutrinos": 0.1, "vertical": 0.05}

LOWEST, HIGHEST, PIVOT = 1e3, 1e5, 1e4  # MeV
SAMPLES = gna.Axis("sample", labels=["cascades", "tracks"])
SEEN = gna.Axis("energy", edges=np.geomspace(2e3, 8e4, 16))
ZENITH = gna.Axis("cos_zenith", edges=np.linspace(-1, 0, 11))
EXPECTED = 200_000  # events without oscillations
E, MU, TAU = 0, 1, 2


def power_law() -> gna.AtmosphericFlux:
    energies, edges = np.array([LOWEST, HIGHEST]), np.linspace(-1, 1, 5)
    shape = np.outer(energies**-2.7, [0.8, 1.2, 1.2, 0.8])
    return gna.AtmosphericFlux(energies, edges, np.multiply.outer(shape, [[1, 0.8], [2.5, 2]]))


def simulate(count: int, flux: gna.AtmosphericFlux | None = None, seed: int = 1) -> Table:
    """Stands for the files of a Monte Carlo: the selected events, weighted without oscillation."""
    random, made = np.random.default_rng(seed), 2 * count
    energy = LOWEST * (HIGHEST / LOWEST) ** random.random(made)
    cosine = random.uniform(-1, 0.3, made)
    seen = energy * random.lognormal(0, 0.25, made)
    seen_cosine = abs(1 + cosine + random.normal(0, 0.25 * (energy / 1e3) ** -0.4)) - 1
    selected = (seen > SEEN.edges[0]) & (seen < SEEN.edges[-1]) & (seen_cosine < 0)
    energy, cosine, seen, seen_cosine = (
        x[selected][:count] for x in (energy, cosine, seen, seen_cosine)
    )

    initial, final = random.integers(2, size=count), random.integers(3, size=count)
    sign = random.choice([1, -1], count)
    with gna.cpu:
        columns = (gna.constant(x, "event") for x in (energy, cosine, initial, sign))
        arriving = (flux or power_law())(*columns).data
    cross_section = energy * np.where(sign > 0, 1, 0.5)
    cross_section *= np.where(final == TAU, np.maximum(1 - 3500 / energy, 0) ** 2, 1)
    weight = arriving * cross_section * energy / (1 + (3000 / energy) ** 2)
    return {
        "initial": initial,
        "final": final,
        "lepton_number": sign,
        "true_energy": energy,
        "true_cos_zenith": cosine,
        "sample": random.random(count) < np.where(final == MU, 0.75, 0.08),
        "energy": seen,
        "cos_zenith": seen_cosine,
        "weight": weight * EXPECTED / weight[initial == final].sum(),
    }


def levers(simulation: Table) -> NDArray[Any]:
    """By uncertainty and event."""
    return np.array(
        [
            np.ones_like(simulation["weight"]),
            np.log(simulation["true_energy"] / PIVOT),
            simulation["initial"] == E,
            simulation["lepton_number"] < 0,
            abs(simulation["true_cos_zenith"]) - 0.5,
        ]
    )


def build(simulation: Table, seed: int = 2) -> gna.Model:
    """The model, with data drawn at `TRUE` and at random values of the flux's uncertainties."""
    event = {name: gna.constant(x, "event", name) for name, x in simulation.items()}
    mixing = gna.OscillationParameters(
        ordering="normal", octant="upper", fixed=[*KNOWN, "delta_cp"], **KNOWN, **START
    )
    kinds = gna.Axis("uncertainty", labels=list(FLUX_SIGMAS))
    flux = gna.Parameter("flux", 0.0, sigma=list(FLUX_SIGMAS.values()), axes=kinds)

    probability = gna.oscillation(
        event["true_energy"],
        EARTH.path(event["true_cos_zenith"], HEIGHT),
        event["initial"],
        event["final"],
        lepton_number=event["lepton_number"],
        **mixing,
    )
    lever = gna.constant(levers(simulation), [kinds, "event"], "levers")
    scale = gna.exp(gna.contract(flux, lever, over="uncertainty"))
    places = {axis: event[axis.name] for axis in (SAMPLES, SEEN, ZENITH)}
    prediction = gna.histogram(places, event["weight"] * scale * probability, over="event")

    parameters = gna.Parameters(mixing, flux)
    random = np.random.default_rng(seed)
    with parameters.temporarily({**TRUE, "flux": random.normal(0, flux.sigma)}):
        data = gna.variable(random.poisson(prediction.data), [SAMPLES, SEEN, ZENITH], "data")
    statistic = gna.poisson(prediction, data) + gna.pulls(flux)
    return gna.Model(prediction, data, statistic, parameters, name="atmospheric")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit an atmospheric experiment event by event.")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--flux", metavar="FILE", help="one of Honda's tables")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    if options.events < 10_000:
        parser.error("--events must be at least 10000, to fill the bins")
    simulation = simulate(options.events, options.flux and gna.load_honda(options.flux))
    with getattr(gna, options.device):
        model = build(simulation)
    result = model.fit()
    print(f"-2 ln L = {result.statistic:.2f} in {model.data.size} bins, {result.status}")
    for name in ("sin2_theta23", "dm2_31"):
        found = f"{result.values[name]:.4g} +/- {result.errors[name]:.2g}"
        print(f"{name:<14}{found:<24}true {TRUE[name]:g}")


if __name__ == "__main__":
    main()
