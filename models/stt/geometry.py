"""The tubes of a straw tracker, and which of them touch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna import WiringError
from gna.application import as_array, as_numbers
from gna.models.stt.neighbours import halves, links_between, symmetric

MAX_ID = 2**24 - 1
MAX_TUBES = 2**20
# A wire that leans by less than this, in radians, is axial: tables round their directions.
_LEAN = 1e-4

Numbers = NDArray[np.float64]
Integers = NDArray[np.int32]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Geometry:
    """Straight tubes of one radius, roughly along the beam axis z. Lengths are in cm.

    All arrays are read-only and in the order of increasing id. A tube's *position* is its place
    in them. Those of the neighbours of position k are
    `neighbours[neighbour_offsets[k]:neighbour_offsets[k + 1]]`, in ascending order.

    direction: of the wires; stored as unit vectors that point towards +z.
    layer: any whole numbers that grow outwards; stored as 0, 1, 2, ...
    dead: a flag for each tube. A dead tube never fires, but remains a neighbour.
    links: pairs of ids that are neighbours. Without them, the distances of the wires decide.

    Sectors that no link joins, directly or through others, differ in `half`.

    >>> row = Geometry([7, 9, 12], [[20, y, 0] for y in range(3)], [0, 0, 1], 75, layer=0)
    >>> row.neighbours_of(9).tolist()
    [7, 12]
    """

    ids: Integers
    centre: Numbers
    direction: Numbers
    half_length: Numbers
    layer: Integers
    sector: Integers
    half: Integers
    skewed: Flags
    dead: Flags
    radius: float
    neighbour_offsets: Integers
    neighbours: Integers

    def __init__(
        self,
        ids: ArrayLike,
        centre: ArrayLike,
        direction: ArrayLike,
        half_length: ArrayLike,
        layer: ArrayLike,
        sector: ArrayLike = 0,
        *,
        radius: float = 0.5,
        dead: ArrayLike = False,
        links: ArrayLike | None = None,
    ) -> None:
        tubes = _Tubes(ids)
        if not 0 < radius < np.inf:
            raise WiringError(f"The radius of a tube must be positive and finite, not {radius}.")
        wires = tubes.numbers("direction", direction, 3)
        length = np.linalg.norm(wires, axis=1)
        tubes.require(2 * abs(wires[:, 2]) > length, "the wire must be within 60° of the z axis")
        wires = wires / np.copysign(length, wires[:, 2])[:, None]
        skewed = np.hypot(wires[:, 0], wires[:, 1]) > _LEAN
        self._set(
            ids=tubes.ids,
            centre=tubes.numbers("centre", centre, 3),
            direction=np.where(skewed[:, None], wires, [0.0, 0.0, 1.0]),
            half_length=tubes.numbers("half_length", half_length),
            layer=np.unique(tubes.whole("layer", layer), return_inverse=True)[1].astype(np.int32),
            sector=tubes.whole("sector", sector),
            skewed=skewed,
            dead=tubes.numbers("dead", dead) != 0,
            radius=float(radius),
        )
        tubes.require(self.half_length > 0, "the length must be positive")
        if links is None:
            pairs = links_between(self)
        elif (pairs := self._known(links)).size and pairs.shape[1:] != (2,):
            raise WiringError(f"links must be pairs of ids, but has the shape {pairs.shape}.")
        offsets, neighbours = symmetric(pairs.reshape(-1, 2), len(self))
        half = halves(self.sector, pairs.reshape(-1, 2))
        self._set(neighbour_offsets=offsets, neighbours=neighbours, half=half)

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self._set(**fields)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return (
            f"<Geometry: {len(self)} tubes ({self.skewed.sum()} skewed, {self.dead.sum()} dead)"
            f" of radius {self.radius:g} cm, in {self.layer.max() + 1} layers"
            f" and {len(np.unique(self.sector))} sectors>"
        )

    def positions(self, ids: ArrayLike) -> Integers:
        """Where each id is in the arrays, or -1 if no tube has it."""
        wanted = as_array(ids, "The tube ids")
        if self.ids[-1] - self.ids[0] + 1 == len(self):
            inside = (wanted >= self.ids[0]) & (wanted <= self.ids[-1])
            place = np.where(inside, wanted, self.ids[0]).astype(np.int32) - self.ids[0]
        else:
            place = np.minimum(np.searchsorted(self.ids, wanted), len(self) - 1)
        return np.where(self.ids[place] == wanted, place, -1).astype(np.int32, copy=False)

    def _known(self, ids: ArrayLike) -> Integers:
        if np.asarray(ids).dtype.kind not in "iuf":
            raise WiringError(f"Expected a list of tube ids, but got {str(ids)[:60]}.")
        if ((place := self.positions(ids)) < 0).any():
            raise WiringError(f"There is no tube {np.asarray(ids)[place < 0][0]:.15g}.")
        return place

    def neighbours_of(self, tube: int) -> Integers:
        """The ids of the neighbours of the tube with this id."""
        place = int(self._known(tube))
        first, last = self.neighbour_offsets[place : place + 2]
        return self.ids[self.neighbours[first:last]]

    def with_dead(self, ids: ArrayLike) -> "Geometry":
        """A copy in which the tubes with these ids are dead too."""
        dead = self.dead.copy()
        dead[self._known(ids)] = True
        changed = object.__new__(Geometry)
        changed._set(**vars(self) | {"dead": dead})
        return changed


class _Tubes:
    """Puts each argument into the order of the ids, and names the tube at fault."""

    def __init__(self, ids: ArrayLike) -> None:
        given = as_array(ids, "The tube ids")
        if given.ndim != 1 or given.dtype.kind not in "iuf" or not 0 < len(given) <= MAX_TUBES:
            found = f"{given.dtype} of the shape {given.shape}"
            raise WiringError(f"Expected 1 to {MAX_TUBES} tube ids, but got {found}.")
        self._order = np.argsort(given, kind="stable")
        self.ids = given = given[self._order]
        valid = (given >= 0) & (given <= MAX_ID) & (given == np.floor(given))
        self.require(valid, f"the id must be a whole number from 0 to {MAX_ID}")
        self.ids = given.astype(np.int32)
        self.require(np.diff(self.ids, prepend=-1) > 0, "the id appears twice")

    def require(self, valid: Flags, rule: str) -> None:
        if not valid.all():
            raise WiringError(f"Tube {self.ids[np.argmin(valid)]:.15g}: {rule}.")

    def numbers(self, name: str, values: ArrayLike, *width: int) -> Numbers:
        shape = (len(self.ids), *width)
        given = as_numbers(values, name)
        try:
            array: Numbers = np.broadcast_to(given, shape)[self._order]
        except ValueError:
            raise WiringError(f"{name} must be numbers of the shape {shape}.") from None
        finite = np.asarray(np.isfinite(array).reshape(len(array), -1).all(1))
        self.require(finite, f"{name} must be finite")
        return array

    def whole(self, name: str, values: ArrayLike) -> Integers:
        array = self.numbers(name, values)
        valid = (array >= 0) & (array < 2**31) & (array == np.floor(array))
        self.require(valid, f"{name} must be a whole number, 0 or more")
        return array.astype(np.int32)
