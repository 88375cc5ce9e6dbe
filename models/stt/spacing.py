"""How far a detector's axial layers lie apart, which decides how tracks are followed."""

from dataclasses import dataclass

import numpy as np

from gna import WiringError
from gna.models.stt.geometry import Geometry, Integers, Numbers
from gna.models.stt.neighbours import pitch

# Wires within so many radii of a tube belong to tubes that touch.
_TOUCHING = 2.4
# From so many close-packed axial layers on, a track's neighbouring hits fix its circle.
_THICK = 6
# A circle fits any three hits.
FEWEST_LAYERS = 4
_SAMPLED_TUBES = 32


@dataclass(frozen=True)
class Spacing:
    """rank: of each tube's layer among the axial ones.
    steps: the usual distance from a wire of each axial layer to the nearest of the next, in cm.
    has_gaps: whether most of a track's hits are in tubes that do not touch, or in thin stacks.
    """

    rank: Integers
    steps: Numbers
    has_gaps: bool

    @property
    def layers(self) -> int:
        return len(self.steps) + 1


def spacing_of(geometry: Geometry) -> Spacing:
    axial, touching = ~geometry.skewed, _TOUCHING * geometry.radius
    numbers = np.unique(geometry.layer[axial])
    steps = _steps(geometry.centre[axial], geometry.layer[axial])
    stacks = np.diff(np.flatnonzero(np.concatenate([[True], steps > touching, [True]])))
    loose = pitch(geometry.centre[axial], geometry.layer[axial]) > touching
    in_thin = stacks[stacks < FEWEST_LAYERS].sum()
    thin = len(stacks) > 1 and (stacks.max() < _THICK or 2 * in_thin > len(numbers))
    has_gaps = bool(loose or thin) and len(numbers) >= FEWEST_LAYERS
    if not has_gaps and thin and geometry.layer.max() + 1 < FEWEST_LAYERS:
        raise WiringError(
            f"These {len(numbers)} layers do not touch, and a circle fits any three hits."
            f" Tracks across gaps need {FEWEST_LAYERS} layers of axial tubes."
        )
    return Spacing(np.searchsorted(numbers, geometry.layer).astype(np.int32), steps, has_gaps)


def _steps(centre: Numbers, layer: Integers) -> Numbers:
    order = np.argsort(layer, kind="stable")
    wires = centre[order, 0] + 1j * centre[order, 1]
    layers = np.split(wires, np.flatnonzero(np.diff(layer[order])) + 1)
    steps = []
    for inner, outer in zip(layers, layers[1:], strict=False):
        some = inner[:: len(inner) // _SAMPLED_TUBES + 1]
        steps.append(np.median([abs(outer - wire).min() for wire in some]))
    return np.array(steps, float)
