"""A magnetic field as a polynomial, fitted to a map."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna import WiringError
from gna.application import PathLike, as_numbers, blaming, read_block
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tracking.column_names import detector_form

Numbers = NDArray[np.float64]

# The tracker's polynomial takes X, Y and Z in this unit, in cm.
_SCALE = 256.0
_HIGHEST_DEGREE = 8
_MOST_POINTS = 2**23
_FITTED_POINTS = 20_000
_AZIMUTHS = 2 * _HIGHEST_DEGREE + 4
_UNITS = {"cm": ("x", "y", "z", "r"), "T": ("bx", "by", "bz", "br")}
_FORMS = (
    detector_form(("x", "y", "z", "bx", "by", "bz"), units=_UNITS),
    detector_form(("r", "z", "br", "bz"), units=_UNITS),
)


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """What `Field.fit` and `read_field` give. Call it on points (X, Y, Z) for B in T.

    largest_error: of |B - map| over the map's points in the chamber, in T.
    """

    degree: int
    largest_error: float
    _terms: Numbers

    @staticmethod
    def fit(
        points: ArrayLike, values: ArrayLike, geometry: Geometry | PathLike = "mpd", degree: int = 4
    ) -> "Field":
        """From rows of (X, Y, Z) in cm and (Bx, By, Bz) in T. Those outside the chamber are unused.

        >>> points = np.random.default_rng(0).uniform(-120, 120, (500, 3))
        >>> field = Field.fit(points, [0, 0, 0.5] + 1e-4 * points * [-0.5, -0.5, 1], degree=1)
        >>> field([100, 0, 100]).round(4).tolist()[::2]
        [-0.005, 0.51]
        """
        if not isinstance(degree, Integral) or not 1 <= degree <= _HIGHEST_DEGREE:
            raise WiringError(f"the degree must be from 1 to {_HIGHEST_DEGREE}, not {degree!r}")
        where, field = as_numbers(points, "The points"), as_numbers(values, "The field")
        if where.ndim != 2 or where.shape[1] != 3 or field.shape != where.shape:
            shapes = f"{where.shape} and {field.shape}"
            raise WiringError(f"points and values must both have the shape (n, 3), not {shapes}")
        if not (np.isfinite(where).all() and (abs(field) <= 100).all()):
            raise WiringError("a field map needs finite points in cm, and values of up to 100 T")
        chamber = read_geometry(geometry)
        inside = _inside(where, chamber)
        where, field = where[inside], field[inside]
        some = np.random.default_rng(0).permutation(len(where))[:_FITTED_POINTS]
        design = _monomials(where[some], degree)
        norms = np.linalg.norm(design, axis=0) + 1e-300
        terms, _, rank, _ = np.linalg.lstsq(design / norms, field[some], rcond=1e-9)
        if rank < len(terms):
            raise WiringError(
                f"the map's {len(where)} points in the chamber do not determine a polynomial of "
                f"degree {degree}; give more, in cm, or lower the degree"
            )
        if np.ptp(where[:, 2]) < chamber.drift_length * 1.2:
            span = f"z from {where[:, 2].min():g} to {where[:, 2].max():g}"
            raise WiringError(
                f"the map has only {span} cm; it must cover both sides of the chamber"
            )
        fitted = Field(int(degree), 0.0, terms / norms[:, None])
        parts = np.array_split(np.arange(len(where)), len(where) // _FITTED_POINTS + 1)
        errors = (np.linalg.norm(fitted(where[k]) - field[k], axis=1).max() for k in parts)
        return Field(fitted.degree, float(max(errors)), fitted._terms)

    def __call__(self, points: ArrayLike) -> Numbers:
        return _monomials(as_numbers(points, "The points"), self.degree) @ self._terms

    def _central(self) -> float:
        """Bz at the centre."""
        return float(self._terms[-1, 2])

    def __repr__(self) -> str:
        return f"<Field of degree {self.degree}, within {self.largest_error:.2g} T of its map>"


def _inside(points: Numbers, geometry: Geometry) -> NDArray[np.bool_]:
    corner = geometry.regions[-1].end / np.cos(np.pi / geometry.sectors)
    near = np.hypot(points[:, 0], points[:, 1]) <= 1.05 * corner
    inside: NDArray[np.bool_] = near & (abs(points[:, 2]) <= 1.05 * geometry.drift_length)
    return inside


def _monomials(points: Numbers, degree: int) -> Numbers:
    """In the order in which Horner's rule takes them."""
    x, y, z = np.moveaxis((points[..., None] / _SCALE) ** np.arange(degree + 1), -2, 0)
    powers = [
        (i, j, k)
        for i in range(degree, -1, -1)
        for j in range(degree - i, -1, -1)
        for k in range(degree - i - j, -1, -1)
    ]
    return np.stack([x[..., i] * y[..., j] * z[..., k] for i, j, k in powers], axis=-1)


def read_field(path: PathLike, geometry: Geometry | PathLike = "mpd", degree: int = 4) -> Field:
    """From a table with the columns x, y, z, bx, by, bz; or r, z, br, bz of a solenoid."""
    block, chamber = read_block(path, _FORMS, _MOST_POINTS), read_geometry(geometry)
    has = {name: block.finite(name) for name in block.columns}
    if "r" in has:
        turns = np.exp(2j * np.pi * np.arange(_AZIMUTHS) / _AZIMUTHS)
        place, radial = np.outer(has["r"], turns).ravel(), np.outer(has["br"], turns).ravel()
        has = {name: np.repeat(has[name], _AZIMUTHS) for name in ("z", "bz")}
        has |= {"x": place.real, "y": place.imag, "bx": radial.real, "by": radial.imag}
    points = np.column_stack([has[axis] for axis in "xyz"])
    values = np.column_stack([has[f"b{axis}"] for axis in "xyz"])
    with blaming(block.source):
        return Field.fit(points, values, chamber, degree)
