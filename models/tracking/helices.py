"""Helices along z, as the track finders report them. Units: cm, T, GeV/c.

A helix passes (x, y) with an azimuth, at z0. Its curvature is positive anticlockwise, and the arc
length s is measured in the transverse plane, so that z = z0 + s tan_lambda.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.application import Array

# pT = BENDING B / |curvature|
BENDING = 0.00299792458

Helices = Mapping[str, NDArray[Any]]


def point_at(helix: Helices, s: Array) -> tuple[Array, Array]:
    # The chord's length is 2 sin(turn) / curvature, written so that it holds for a straight line.
    turn = helix["curvature"] * s / 2
    chord, azimuth = s * np.sinc(turn / np.pi), helix["azimuth"] + turn
    return helix["x"] + chord * np.cos(azimuth), helix["y"] + chord * np.sin(azimuth)


def arc_to(helix: Helices, x: Array, y: Array) -> Array:
    """The arc length at which it comes nearest to a point, within half a turn either way."""
    cos, sin, curvature = np.cos(helix["azimuth"]), np.sin(helix["azimuth"]), helix["curvature"]
    dx, dy = x - helix["x"], y - helix["y"]
    ahead, left = dx * cos + dy * sin, dy * cos - dx * sin
    turned = np.arctan2(curvature * ahead, 1 - curvature * left)
    return np.where(curvature == 0, ahead, turned / np.where(curvature == 0, 1, curvature))


def curvature_through(a: Array, b: Array, c: Array) -> Array:
    """Of the circles through three points (x, y) each. NaN where two of them coincide."""
    ab, bc, ac = b - a, c - b, c - a
    sides = np.hypot(*ab.T) * np.hypot(*bc.T) * np.hypot(*ac.T)
    twice_area = ab[:, 0] * bc[:, 1] - ab[:, 1] * bc[:, 0]
    curvature: Array = 2 * twice_area / np.where(sides > 0, sides, np.nan)
    return curvature
