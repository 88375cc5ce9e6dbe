"""A long-baseline experiment, fitted by reweighting a million simulated events.

    python examples/appearance.py [--events N] [--device cpu|cuda]

A beam of muon neutrinos or antineutrinos crosses 1300 km of rock, and the detector sorts what it
sees into electron-like and muon-like events. Each simulated event has its own oscillation
probability. Fifty dials of the interaction model have a response spline in each bin of interaction
mode and true energy. All numbers are made up, and only resemble a real experiment.
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gna

Table = dict[str, NDArray[Any]]

BASELINE = 1300e3  # m
DENSITY = 2.85  # g/cm^3
SOLAR = {"sin2_theta12": 0.307, "dm2_21": 7.53e-5}
START = {"sin2_theta13": 0.0218, "sin2_theta23": 0.56, "dm2_32": 2.45e-3, "delta_cp": -1.0}
TRUE = {"sin2_theta13": 0.0220, "sin2_theta23": 0.59, "dm2_32": 2.50e-3, "delta_cp": -2.2}
THETA13_SIGMA = 0.0007

SAMPLES = gna.Axis("sample", labels=["nu e-like", "nu mu-like", "anti e-like", "anti mu-like"])
MODES = gna.Axis("mode", labels=["quasi-elastic", "two nucleons", "resonant", "deep inelastic"])
SEEN = gna.Axis("energy", edges=np.geomspace(500, 8000, 25))  # MeV
REAL = gna.Axis("true_energy", edges=np.geomspace(300, 20_000, 21))
DIALS = gna.Axis("dial", 50)
KNOTS = np.arange(-3.0, 4.0)  # in standard deviations

E, MU = 0, 1
CHANNELS = [
    # sample, initial and final flavour, lepton number, events if the probability were 1
    (0, MU, E, 1, 40_000),
    (0, MU, E, -1, 2_000),
    (0, E, E, 1, 400),
    (1, MU, MU, 1, 40_000),
    (1, MU, MU, -1, 2_000),
    (2, MU, E, -1, 16_000),
    (2, MU, E, 1, 4_000),
    (2, E, E, -1, 250),
    (3, MU, MU, -1, 16_000),
    (3, MU, MU, 1, 4_000),
]


def simulate(count: int, seed: int = 1) -> Table:
    """Stands for the files of a Monte Carlo: columns of events, and the dials' "responses"."""
    random = np.random.default_rng(seed)
    sample, initial, final, lepton_number, rate = np.repeat(
        CHANNELS, np.diff(np.linspace(0, count, len(CHANNELS) + 1).astype(int)), axis=0
    ).T
    energy = random.lognormal(np.log(2600), 0.45, count)
    mode = random.choice(MODES.size, count, p=[0.3, 0.1, 0.35, 0.25])
    # Each dial tilts and bends the rate of each mode by a few per cent, smoothly in the energy.
    waves = np.cos(np.outer(np.arange(3), np.linspace(0, np.pi, REAL.size)))
    slope, bend = random.normal(0, 1, (2, DIALS.size, MODES.size, 3)) @ waves
    return {
        "sample": sample,
        "initial": initial,
        "final": final,
        "lepton_number": lepton_number,
        "mode": mode,
        "true_energy": energy,
        "energy": energy * random.normal(1 - 0.03 * mode, 0.06 + 0.02 * mode),
        "weight": rate * len(CHANNELS) / count,
        "responses": np.exp(0.01 * slope[..., None] * KNOTS + 0.001 * bend[..., None] * KNOTS**2),
    }


def histogram(simulation: Table, initial: int, final: int, mixing: dict[str, Any]) -> gna.Output:
    """The events of one channel, each weighted by its probability."""
    chosen = (simulation["initial"] == initial) & (simulation["final"] == final)
    event = {k: gna.constant(x[chosen], "event", k) for k, x in simulation.items() if x.ndim == 1}
    probability = gna.oscillation(
        event["true_energy"],
        BASELINE,
        initial,
        final,
        lepton_number=event["lepton_number"],
        density=DENSITY,
        **SOLAR,
        **mixing,
    )
    places = {axis: event[axis.name] for axis in (SAMPLES, SEEN, MODES, REAL)}
    return gna.histogram(places, event["weight"] * probability, over="event")


def build(simulation: Table, seed: int = 2) -> gna.Model:
    """The model, with data drawn at `TRUE` and at random settings of the dials."""
    responses = gna.constant(simulation["responses"], [DIALS, MODES, REAL, "knot"], "responses")
    mixing = {
        name: gna.Parameter(
            name,
            value,
            sigma=THETA13_SIGMA if name == "sin2_theta13" else None,
            bounds=(0, 1) if name.startswith("sin2") else None,
        )
        for name, value in START.items()
    }
    dials = gna.Parameter("dials", 0.0, sigma=1.0, axes=DIALS)

    # Flavours could be columns too, but a node for one channel has half the work.
    oscillated = sum(histogram(simulation, *pair, mixing) for pair in ((MU, E), (MU, MU), (E, E)))
    response = gna.product(gna.response_spline(dials, KNOTS, responses, over="knot"), over="dial")
    prediction = gna.contract(oscillated, response, over=["mode", "true_energy"])

    parameters = gna.Parameters(mixing.values(), dials)
    random = np.random.default_rng(seed)
    with parameters.temporarily({**TRUE, "dials": random.normal(0, 1, DIALS.size)}):
        data = gna.variable(random.poisson(prediction.data), [SAMPLES, SEEN], "data")
    statistic = gna.poisson(prediction, data) + gna.pulls([mixing["sin2_theta13"], dials])
    return gna.Model(prediction, data, statistic, parameters, name="appearance")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit a long-baseline experiment event by event.")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    if options.events < 1000:
        parser.error("--events must be at least 1000, to fill the bins")
    with getattr(gna, options.device):
        model = build(simulate(options.events))
    result = model.fit()
    print(f"-2 ln L = {result.statistic:.2f} in {model.data.size} bins, {result.status}")
    for name, true in TRUE.items():
        found = f"{result.values[name]:.4g} +/- {result.errors[name]:.2g}"
        print(f"{name:<14}{found:<24}true {true:g}")


if __name__ == "__main__":
    main()
