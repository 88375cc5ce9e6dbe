"""Fluxes, cross sections and matter profiles as GLoBES has them, in its GeV and km.

Its rounded constants are kept, since a file's @norm was tuned with them.
"""

from __future__ import annotations

import numpy as np

from gna.base.errors import DataError
from gna.globes.definitions import Experiment, Group
from gna.graph.axes import Array
from gna.io.files import read_positions
from gna.ops.propagation.layers import MOST_LAYERS

COLUMNS = 6  # e, mu, tau, and their antiparticles
PI, MUON_MASS, ELECTRON_MASS = 3.1415, 0.1056, 0.511e-3
BUILT_IN_NORM, BUILT_IN_POINTS = 6.02204e-16, 501
OLD_NORM = 6.02204e-12 * 295**2 * 9.92033e6  # of a file in flux(), the predecessor of nuflux()

# Its Earth, after Stacey, Physics of the Earth, has 500 shells that count from the surface. Above
# the core their densities lie on these lines, rounded to 0.01 g/cm^3.
EARTH_RADIUS, SHELLS, AVERAGED_POINTS = 6371.0, 500, 1000
MANTLE = {0: 2.797, 3: 3.178, 4: 3.2958, 31: 3.4913, 32: 3.73, 33: 3.8087, 51: 4.0945}
MANTLE |= {52: 4.3964, 223: 5.5904}


def flux(group: Group, energies: Array) -> Array:
    """At 1 km, with a row for each of the six columns."""
    if "@builtin" in group:
        knots, table = _built_in(group)
    else:
        knots, table = _table(group, "@flux_file")
        table = table * (OLD_NORM if group.kind == "flux" else 1)
    stored = "@stored_ions" if "@stored_ions" in group else "@stored_muons"
    factor = np.prod([group.number(key, 1.0) for key in ("@time", "@power", "@norm", stored)])
    return np.array([factor * np.interp(energies, knots, row, 0, 0) for row in table])


def cross_section(group: Group, energies: Array) -> Array:
    """The file has it over the energy, against the logarithm of the energy."""
    knots, table = _table(group, "@cross_file")
    return np.array([energies * np.interp(np.log10(energies), knots, row, 0, 0) for row in table])


def _table(group: Group, key: str) -> tuple[Array, Array]:
    name = group.text(key)
    path = group.settings[key].place.find(name)
    try:
        table = read_positions(path, range(1 + COLUMNS), "*", None)
        if len(table["0"]) < 2:
            raise table.error("it needs two rows or more")
        return table.increasing("0"), np.array([table[str(1 + k)] for k in range(COLUMNS)])
    except DataError as error:
        raise group.error(key, str(error)) from error


def _built_in(group: Group) -> tuple[Array, Array]:
    """Decays of mu+ or mu- in a storage ring, or of ions by beta+ or beta-, seen on the axis."""
    kind = group.whole("@builtin", 1, 4)
    y = np.arange(BUILT_IN_POINTS) / BUILT_IN_POINTS
    table = np.zeros((COLUMNS, y.size))
    electron, muon = (0, 4) if kind % 2 else (3, 1)
    if kind <= 2:
        highest = group.number("@parent_energy", positive=True)
        gamma = highest / MUON_MASS
        table[electron], table[muon] = 12 * y**2 * (1 - y), 2 * y**2 * (3 - 2 * y)
    else:
        gamma = group.number("@gamma", positive=True)
        released = group.number("@end_point", positive=True) + ELECTRON_MASS
        highest, mass = 2 * gamma * released, ELECTRON_MASS / released
        # Burguet-Castell and others, Nucl. Phys. B 695, 217, but with a decimal logarithm.
        speed = np.sqrt(1 - mass**2)
        logarithm = np.log10((1 + speed) / mass)
        phase_space = (speed * (2 - 9 * mass**2 - 8 * mass**4) + 15 * mass**4 * logarithm) / 60
        momentum = np.sqrt(np.maximum((1 - y) ** 2 - mass**2, 0))
        table[electron] = y**2 * (1 - y) * momentum / phase_space
    return highest * y, BUILT_IN_NORM * np.square(gamma) / (PI * highest) * table


def profile(experiment: Experiment) -> tuple[Array, Array]:
    """The lengths and densities of the layers."""
    kind = experiment.whole("$profiletype", 1, 3)
    if kind == 3:
        lengths = experiment.numbers("$lengthtab")
        if len(lengths) > MOST_LAYERS or not lengths.any():
            cause = f"$lengthtab needs up to {MOST_LAYERS} lengths, whose sum is positive"
            raise experiment.error("$lengthtab", cause)
        return lengths, experiment.numbers("$densitytab", len(lengths))
    baseline = experiment.number("$baseline", positive=True)
    count = AVERAGED_POINTS if kind == 1 else experiment.whole("$densitysteps", 1, MOST_LAYERS)
    along = (np.arange(count) + 0.5) / count * baseline
    radii = np.sqrt(np.maximum(EARTH_RADIUS**2 - along * (baseline - along), 0))
    shells = np.floor(SHELLS * (1 - radii / EARTH_RADIUS))
    if shells.max() > max(MANTLE):
        cause = "this baseline reaches the core. Give its layers, with $profiletype = 3"
        raise experiment.error("$baseline", cause)
    densities = np.interp(shells, list(MANTLE), list(MANTLE.values())).round(2)
    if kind == 1:
        return np.array([baseline]), densities.mean(keepdims=True)
    return np.full(count, baseline / count), densities
