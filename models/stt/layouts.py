"""Generated detectors: PANDA's, and a simple one of any size."""

import math
from collections.abc import Iterable
from functools import cache
from numbers import Integral

import numpy as np

from gna import WiringError
from gna.models.stt.geometry import MAX_TUBES, Geometry, Numbers
from gna.models.stt.neighbours import PITCH_OVER_RADIUS

_PITCH = 1.01
_STEP = math.sqrt(3) / 2  # from one close-packed layer to the next, in pitches
_MIDDLE, _HALF_LENGTH = 35.0, 75.0
_SKEW = math.radians(3)
# Each double layer's distance from the axis and the sign of its skew.
_SKEWED = {8: (23.7518, -1), 10: (25.8805, 1), 12: (28.0092, -1), 14: (30.1379, 1)}
# For sectors 0, 1 and 2: where the first wire of full length is along the side at z = 35, and
# where the side ends.
_SIDES = {
    8: ((-6.4879, -10.79, 13.01), (-9.2174, -13.21, 13.01), (-8.9128, -13.21, 10.59)),
    10: ((-8.0158, -12.03, 14.23), (-10.2396, -14.45, 14.23), (-10.4406, -14.45, 11.81)),
    12: ((-9.0164, -13.24, 15.47), (-11.2402, -15.17, 15.95), (-11.4413, -15.67, 13.05)),
    14: ((-10.5442, -14.48, 16.69), (-12.7681, -16.94, 16.69), (-12.9691, -16.90, 14.26)),
}


@cache
def panda() -> Geometry:
    """PANDA's straw tube tracker, with PandaRoot's ids.

    The wires match PandaRoot's to 0.0002 cm, except the 720 shortened ones at the sides of the
    skewed layers. Those match to 0.07 cm sideways, and some differ by centimetres in length.

    >>> panda()
    <Geometry: 4542 tubes (1744 skewed, 0 dead) of radius 0.5 cm, in 26 layers and 6 sectors>
    """
    rows = [
        (layer, sector, (_panda_skewed if 8 <= layer < 16 else _panda_axial)(layer, sector))
        for layer in range(26)
        for sector in range(6)
    ]
    return _assembled(rows, radius=0.5)


def or_panda(geometry: Geometry | None) -> Geometry:
    if not isinstance(geometry, Geometry | None):
        remedy = "For a file, use read_geometry."
        raise WiringError(f"Expected a Geometry, but got a {type(geometry).__name__}. {remedy}")
    return panda() if geometry is None else geometry


def _panda_axial(layer: int, sector: int) -> Numbers:
    ring = layer + (19 if layer < 8 else 21)
    # The corners of the hexagon belong to the sectors beside the target pipe.
    index = np.arange(1, ring) if sector % 3 == 1 else np.arange(ring + 1)
    azimuth = math.radians(120 + 60 * sector)
    wires = _side(azimuth, ring * _PITCH * _STEP, (index - ring / 2) * _PITCH)
    kept: Numbers = wires[(abs(wires[:, 0]) > 2) & (np.hypot(wires[:, 0], wires[:, 1]) < 40.5)]
    return kept


def _panda_skewed(layer: int, sector: int) -> Numbers:
    second = layer % 2
    distance, sign = _SKEWED[layer - second]
    first, low, high = _SIDES[layer - second][sector % 3]
    spacing, lean = _PITCH / math.cos(_SKEW), sign * math.sin(_SKEW)
    index = np.arange(-50, 50)
    along = first + (index - second / 2) * spacing
    limits = np.array([[low - second * _PITCH / 2], [high + second * _PITCH / 2]])
    start, end = np.sort(np.clip((limits - along) / lean, -_HALF_LENGTH, _HALF_LENGTH), axis=0)
    kept = np.flatnonzero(end > start)
    # The ids run through the wires of full length, then through the ever shorter ones at the two
    # ends of the side in turn.
    index = index[kept]
    full = index[-1] + index[0] + 1
    kept = kept[np.argsort(np.where(index < 0, full - index - 0.5, index))]
    return _side(
        math.radians(120 + 60 * sector),
        distance + second * _PITCH * _STEP,
        along[kept],
        skew=sign * _SKEW,
        ends=(start[kept], end[kept]),
    )


def polygon(
    layers: int = 12,
    sectors: int = 8,
    *,
    radius: float = 0.5,
    inner: float = 15.0,
    length: float = 100.0,
    skewed: Iterable[int] = (),
    skew: float = 3.0,
) -> Geometry:
    """A simple detector: close-packed flat layers on the sides of a regular polygon.

    radius, length: of a tube, in cm. Its middle is at z = 0.
    inner: the least distance from the axis to the first layer, in cm.
    skewed: the layers that lean by `skew` degrees. The sign changes after every two of them.

    >>> polygon(10, 4, radius=0.4, skewed=[4, 5, 6, 7]).layer.max().item()
    9
    """
    leaning = sorted(set(skewed))
    if not (isinstance(layers, Integral) and isinstance(sectors, Integral)):
        raise WiringError("The numbers of layers and sectors must be whole.")
    if layers < 1 or sectors < 3:
        raise WiringError("A polygon needs at least 1 layer and 3 sectors.")
    if not all(0 < size < math.inf for size in (radius, inner, length)) or not 0 < abs(skew) < 45:
        raise WiringError("radius, inner and length must be positive, and skew within 45 degrees.")
    if any(layer not in range(layers) for layer in leaning):
        raise WiringError(f"The skewed layers must be among 0 to {layers - 1}, not {leaning}.")
    pitch, slope = PITCH_OVER_RADIUS * radius, math.tan(math.pi / sectors)
    if layers * sectors * slope * (2 * inner / pitch + layers * _STEP) > MAX_TUBES:
        raise WiringError(f"This detector would have more than {MAX_TUBES} tubes.")
    angles = {k: math.radians(skew) * (-1) ** (n // 2) for n, k in enumerate(leaning)}
    # Half a pitch from the plane between two sectors, so that their tubes never overlap.
    margin = pitch / 2 / math.cos(math.pi / sectors)
    # The first layer moves out until it fills its sides, so that the sectors touch.
    distance = (math.ceil((inner * slope - margin) / pitch) * pitch + margin) / slope * (1 + 1e-12)
    rows = []
    for layer in range(layers):
        angle = angles.get(layer, 0.0)
        if layer:  # Only parallel tubes can lie in each other's grooves.
            distance += pitch * (_STEP if angle == angles.get(layer - 1, 0.0) else 1)
        along, ends = _filled(distance * slope - margin, pitch, layer % 2 / 2, angle, length / 2)
        if not len(along):
            raise WiringError("No tube fits on a side; take fewer sectors or a larger `inner`.")
        for sector in range(sectors):
            wires = _side(2 * math.pi * sector / sectors, distance, along, angle, ends, middle=0)
            rows.append((layer, sector, wires))
    return _assembled(rows, radius)


def _filled(
    limit: float, pitch: float, shift: float, skew: float, half_length: float
) -> tuple[Numbers, tuple[Numbers, Numbers]]:
    """The wires of a side that reaches to ±limit, with the skewed ones cut off there."""
    count = math.ceil((abs(limit) + half_length * abs(math.sin(skew))) / pitch) + 1
    along = (np.arange(-count, count + 1) + shift) * pitch / math.cos(skew)
    if skew:
        cuts = (np.array([[-limit], [limit]]) - along) / math.sin(skew)
        start, end = np.sort(np.clip(cuts, -half_length, half_length), axis=0)
    else:
        end = np.where(abs(along) <= limit, half_length, 0)
        start = -end
    kept = (end - start > 1e-6 * half_length) & (limit >= 0)
    return along[kept], (start[kept], end[kept])


def _side(
    azimuth: float,
    distance: float,
    along: Numbers,
    skew: float = 0.0,
    ends: tuple[Numbers | float, Numbers | float] = (-_HALF_LENGTH, _HALF_LENGTH),
    middle: float = _MIDDLE,
) -> Numbers:
    """Wires in the plane whose normal has this azimuth: a row of centre, direction, half length."""
    normal = np.array([math.cos(azimuth), math.sin(azimuth), 0])
    tangent = np.array([-normal[1], normal[0], 0])
    direction = math.sin(skew) * tangent + [0, 0, math.cos(skew)]
    start, end = (np.broadcast_to(at, along.shape)[:, None] for at in ends)
    centre = distance * normal + along[:, None] * tangent + [0, 0, middle]
    centre += (start + end) / 2 * direction
    return np.hstack([centre, np.broadcast_to(direction, centre.shape), (end - start) / 2])


def _assembled(rows: list[tuple[int, int, Numbers]], radius: float) -> Geometry:
    layers, sectors, sides = zip(*rows, strict=True)
    wires, counts = np.concatenate(sides), [len(side) for side in sides]
    layer, sector = np.repeat(layers, counts), np.repeat(sectors, counts)
    ids = np.arange(1, len(wires) + 1)
    return Geometry(ids, wires[:, :3], wires[:, 3:6], wires[:, 6], layer, sector, radius=radius)
