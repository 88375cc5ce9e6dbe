"""Hamiltonians that a user supplies, as a whole or as non-standard interactions."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.graph.output import Operand, Output, apply
from gna.graph.ranges import POSITIVE, in_range
from gna.graph.sources import constant
from gna.ops.propagation.averaging import averaged
from gna.ops.propagation.layers import Baseline, Matter, as_precise_as, matter_of
from gna.ops.propagation.probability import (
    FLAVOURS,
    Phase,
    Probability,
    channel_ports,
    in_order_of,
    require,
    wired,
)
from gna.ops.selection import stack

ROWS, COLUMNS = "flavour", "flavour'"
MOST_FLAVOURS = 16
RADIANS_PER_EV_M = 5.068e6  # 1 / (hbar c), to count the points that an average needs
ROUNDING = 1e-6  # by which the two halves of a Hermitian matrix may differ


def propagate(
    hamiltonian: Any,
    energy: Operand,
    baseline: Baseline,
    initial: str | Operand | None = None,
    final: str | Operand | None = None,
    *,
    density: Operand | None = None,
    electron_fraction: Operand | None = None,
    decoherence: Operand | None = None,
    energy_width: Operand | None = None,
    l_over_e_width: Operand | None = None,
) -> Output:
    """The probability of a change of flavour under a Hamiltonian of your own.

    hamiltonian: a function of the energy, the density and the electron fraction, which are outputs.
        It returns a square matrix in eV: a list of rows, or an output along "flavour" and
        "flavour'". The matrix may be complex, and need not be Hermitian. For antineutrinos, give
        theirs. A matrix that depends on none of the three may be given as it is.
    initial, final: labels of the rows, or positions. Up to four rows without labels are "e", "mu",
        "tau" and "sterile".

    The other arguments are as in `oscillation`.

    >>> def two_flavours(energy, density, electron_fraction):
    ...     coupling = 2.5e-3 / (4e6 * energy)
    ...     return [[0, coupling], [coupling, 0]]
    >>> round(propagate(two_flavours, 600.0, 295e3, "e", "mu").value, 5)
    0.99982
    """
    matter = matter_of(baseline, density, electron_fraction, like=energy)
    (energy,) = in_range(energy=(energy, POSITIVE))
    own = _OwnHamiltonian(hamiltonian, matter, initial, final)
    return averaged(own, energy, energy_width, l_over_e_width, decoherence)


class _OwnHamiltonian(Probability):
    def __init__(self, hamiltonian: Any, matter: Matter, *channel: str | Operand | None) -> None:
        self.matter, self._channel = matter, channel
        self._function: Callable[..., Any] = (
            hamiltonian if callable(hamiltonian) else lambda *_: hamiltonian
        )

    def _matrix(self, energy: Operand) -> Output:
        medium = energy, self.matter.densities, self.matter.electron_fractions
        return as_matrix(self._function(*map(wired, medium)), "The Hamiltonian")

    def at(self, energy: Operand, **damping: Operand) -> Output:
        matrix = self._matrix(energy)
        rows = matrix.axis(ROWS)
        usual = (*FLAVOURS, "sterile")[: rows.size] if rows.size <= 4 else None
        labels = rows.labels or usual or [str(k) for k in range(rows.size)]
        initial, final = self._channel
        channel = channel_ports(initial, final, energy, labels).values()
        parts = (as_precise_as(energy, x) for x in (matrix.real, matrix.imag))
        inputs = *parts, self.matter.lengths, *channel
        result = apply("Propagate", *inputs, rows=ROWS, **self.matter.settings)
        return in_order_of(result, energy, self.matter.lengths, matrix, *channel)

    def phases(self, energy: Output) -> list[Phase]:
        matrix, over = self._matrix(energy), self.matter.over
        summed = (ROWS, COLUMNS, *([over] if over else []))
        reaches = (x * self.matter.crossed for x in (matrix.real, matrix.imag))
        return [Phase(wired(RADIANS_PER_EV_M), reach, summed) for reach in reaches]


def as_matrix(given: Any, what: str) -> Output:
    """A square matrix along "flavour" and "flavour'"."""
    if isinstance(given, Output):
        if given.ndim == 2 and ROWS not in given.axes:
            given = given.rename(dict(zip(given.axes, (ROWS, COLUMNS), strict=True)))
        if not {ROWS, COLUMNS} <= set(given.axes):
            raise WiringError(f'{what} needs the axes "{ROWS}" and "{COLUMNS}", not {given.axes}.')
        sizes = [given.axis(COLUMNS).size] * given.axis(ROWS).size
    else:
        try:
            sizes = [len(row) for row in given]
        except TypeError:
            raise WiringError(f"{what} must be a square matrix, not {given!r}.") from None
    if set(sizes) != {len(sizes)} or len(sizes) > MOST_FLAVOURS:
        raise WiringError(
            f"{what} must be a square matrix of up to {MOST_FLAVOURS} rows, but has {len(sizes)}"
            f" rows of the lengths {sorted(set(sizes))}."
        )
    if isinstance(given, Output):
        return given
    if not any(isinstance(x, Output) for row in given for x in row):
        return constant(given, [ROWS, COLUMNS])
    return stack([stack(list(row), COLUMNS) for row in given], ROWS)


def nsi_ports(nsi: Any, like: Operand) -> dict[str, Operand]:
    """The diagonal, and both parts of what is above it."""
    matrix = as_matrix(nsi, "nsi")
    if (size := matrix.axis(ROWS).size) != len(FLAVOURS):
        raise WiringError(f"nsi must be a 3 x 3 matrix, not {size} x {size}.")
    for axis in (ROWS, COLUMNS):
        if (labels := matrix.axis(axis).labels) not in (None, FLAVOURS):
            raise WiringError(f"nsi must have the flavours {FLAVOURS} in that order, not {labels}.")
    real, imaginary = matrix.real, matrix.imag
    swap = {ROWS: COLUMNS, COLUMNS: ROWS}
    excess = abs(real - real.rename(swap)) + abs(imaginary + imaginary.rename(swap))
    complaint = "nsi must be Hermitian, with conjugates across its diagonal, but is not"
    hermitian = excess <= ROUNDING * (abs(real) + abs(imaginary)) + 1e-15
    if matrix.node.kind == "Constant" and not np.all(hermitian.data):
        raise WiringError(f"{complaint}:\n{matrix.data}")
    real = require(real, hermitian, complaint)

    def entry(part: Output, i: int, j: int) -> Output:
        return as_precise_as(like, part.sel(**{ROWS: i, COLUMNS: j}))

    ports: dict[str, Operand] = {f"nsi_{k}{k}": entry(real, k, k) for k in range(3)}
    for i, j in combinations(range(3), 2):
        ports |= {f"nsi_{i}{j}": entry(real, i, j), f"nsi_{i}{j}_imag": entry(imaginary, i, j)}
    return ports
