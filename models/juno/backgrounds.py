"""The expected backgrounds. Rates are from arXiv:2204.13249, and shapes are our approximations."""

import numpy as np

import gna
from gna import Output
from gna._axes import Array

# Events per day, and the relative uncertainty.
RATES = {
    "geo": (1.2, 0.30),
    "world": (1.0, 0.02),
    "accidentals": (0.8, 0.01),
    "li9he8": (0.8, 0.20),
    "atmospheric": (0.16, 0.50),
    "fast_neutrons": (0.1, 1.00),
    "alpha_neutron": (0.05, 0.50),
}


def shapes(unoscillated: Output) -> Output:
    """The share of each source in each bin, as a constant."""
    bins = unoscillated.axis("energy")
    edges = np.asarray(bins.edges)

    def gaussian(mean: float, width: float) -> Array:
        return gna.resolution_matrix(0, 0, width, bins, energy=mean).data

    def falling(length: float) -> Array:
        return np.asarray(np.diff(-np.exp(-edges / length)))

    contents = {
        "geo": 0.6 * gaussian(1.2, 0.13) + 0.4 * gaussian(1.95, 0.3),
        "world": unoscillated.data,
        "accidentals": falling(0.5),
        "li9he8": gaussian(5.2, 2.5),
        "atmospheric": np.diff(edges),
        "fast_neutrons": np.diff(edges),
        "alpha_neutron": falling(1.5),
    }
    table = gna.constant([contents[name] for name in RATES], [{"source": RATES}, bins], "shapes")
    return gna.normalize(table, "energy")
