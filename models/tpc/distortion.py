"""Displacements of drifting electrons, on a regular grid."""

import numpy as np
from numpy.typing import ArrayLike

from gna import WiringError
from gna.application import PathLike, as_numbers, blaming, read_block
from gna.models.tracking.column_names import detector_form

_COLUMNS = ("x", "y", "z", "dx", "dy", "dz")
_FORM = detector_form(_COLUMNS, units={"cm": _COLUMNS})
MAX_POINTS = 2**24


class Distortion:
    """An electron that is freed at (x[i], y[j], z[k]) arrives as if from `displacement[i, j, k]`
    further on. It is linear between the points, and constant beyond them.

    x, y, z: evenly spaced, rising global coordinates in cm; at least two of each.
    displacement: (dx, dy, dz) in cm, along its last axis.
    """

    def __init__(self, x: ArrayLike, y: ArrayLike, z: ArrayLike, displacement: ArrayLike) -> None:
        self.x, self.y, self.z = (as_numbers(a, "A distortion's grid") for a in (x, y, z))
        for name, points in zip("xyz", (self.x, self.y, self.z), strict=True):
            if points.ndim != 1 or not 2 <= len(points) <= 1024 or not np.isfinite(points).all():
                raise WiringError(f"a distortion needs from 2 to 1024 finite values of {name}")
            even, spacing = np.linspace(points[0], points[-1], len(points), retstep=True)
            if not spacing > 0 or abs(points - even).max() > 0.01 * spacing:
                raise WiringError(f"a distortion's values of {name} must rise in even steps")
        self.displacement = as_numbers(displacement, "A distortion's displacement")
        if self.displacement.shape != (shape := (len(self.x), len(self.y), len(self.z), 3)):
            raise WiringError(
                f"the displacement must have the shape {shape}, not {self.displacement.shape}"
            )
        if not (abs(self.displacement) < 1e3).all():
            raise WiringError("every displacement must be finite, and under 1000 cm")


def read_distortion(path: PathLike) -> Distortion:
    """From a table with `x`, `y`, `z`, `dx`, `dy`, `dz`: a row for each point, in any order."""
    table = read_block(path, [_FORM], MAX_POINTS)
    with blaming(table.source):
        axes, places = zip(
            *(np.unique(table.finite(name), return_inverse=True) for name in "xyz"), strict=True
        )
        nx, ny, nz = map(len, axes)
        cells = (places[0] * ny + places[1]) * nz + places[2]
        if len(table) != nx * ny * nz or len(np.unique(cells)) != len(table):
            raise ValueError(
                f"its {len(table)} rows do not give each point of a {nx} x {ny} x {nz} grid once"
            )
        given = np.column_stack([table.finite(f"d{name}") for name in "xyz"])
        return Distortion(
            axes[0], axes[1], axes[2], given[np.argsort(cells)].reshape(nx, ny, nz, 3)
        )
