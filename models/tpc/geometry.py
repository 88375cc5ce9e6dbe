"""The sectors, rows and pads of a time projection chamber. Lengths are in cm."""

import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna import DataError, WiringError
from gna.application import (
    PathLike,
    blaming,
    cached_property,
    read_document,
    require_keys,
    require_number,
    write_document,
)

Numbers = NDArray[np.float64]

FORMAT = "gna tpc geometry"
MAX_SECTORS = 64
MAX_ROWS = 255
MAX_PADS = 1024


@dataclass(frozen=True)
class Region:
    """Contiguous pad rows of one height and pad width, from the lower edge `start` outward."""

    start: float
    rows: int
    height: float
    pad_width: float

    def __post_init__(self) -> None:
        require_number("start", self.start, 0.1, 2000)
        require_number("rows", self.rows, 1, MAX_ROWS, whole=True)
        require_number("height", self.height, 0.01, 100)
        require_number("pad_width", self.pad_width, 0.01, 100)

    @property
    def end(self) -> float:
        return self.start + self.rows * self.height


@dataclass(frozen=True)
class Geometry:
    """A cathode at z = 0, and pad planes at z = ±`drift_length` with `sectors` sectors each.

    Sectors at z ≥ 0 are numbered first. In a sector, x points outward and y along a row.

    first_angle: the azimuth of the middle of sector 0, in degrees.
    margin: the width without pads on each side of a sector.
    field: along z, in T.
    wall: all the material between the beam and the gas, in g/cm².
    gas_density: in g/cm³, by default that of argon with 10% methane.

    >>> mpd = read_geometry("mpd")
    >>> mpd.rows, int(mpd.pads.sum())
    (53, 4188)
    """

    sectors: int
    drift_length: float
    regions: tuple[Region, ...]
    first_angle: float = 0.0
    margin: float = 0.0
    field: float = 0.5
    wall: float = 0.0
    gas_density: float = 1.56e-3

    def __post_init__(self) -> None:
        object.__setattr__(self, "regions", tuple(self.regions))
        require_number("sectors", self.sectors, 3, MAX_SECTORS, whole=True)
        require_number("drift_length", self.drift_length, 0.1, 2000)
        require_number("first_angle", self.first_angle, -360, 360)
        require_number("margin", self.margin, 0, 100)
        require_number("field", self.field, -100, 100)
        require_number("wall", self.wall, 0, 100)
        require_number("gas_density", self.gas_density, 0, 0.1)
        if not 1 <= self.rows <= MAX_ROWS:
            raise WiringError(f"a geometry has from 1 to {MAX_ROWS} rows, not {self.rows}")
        for inner, outer in zip(self.regions, self.regions[1:], strict=False):
            if outer.start < inner.end - 1e-6:
                raise WiringError(
                    f"the region that starts at {outer.start:g} cm lies below the end of the one "
                    f"before it, {inner.end:g} cm"
                )
        if len(wrong := np.flatnonzero((self.pads < 2) | (self.pads > MAX_PADS))):
            count = max(self.pads[wrong[0]], 0)
            raise WiringError(f"row {wrong[0]} would have {count} pads, but needs 2 to {MAX_PADS}")

    @property
    def rows(self) -> int:
        return sum(region.rows for region in self.regions)

    @cached_property
    def angles(self) -> Numbers:
        """The azimuth of the middle of each sector of both sides, in radians."""
        side = np.radians(self.first_angle + 360 / self.sectors * np.arange(self.sectors))
        return _fixed(np.tile(side, 2))

    @cached_property
    def row_heights(self) -> Numbers:
        return self._of_rows([region.height for region in self.regions])

    @cached_property
    def pad_widths(self) -> Numbers:
        """Of each row."""
        return self._of_rows([region.pad_width for region in self.regions])

    @cached_property
    def row_centres(self) -> Numbers:
        """The local x of each row."""
        parts = [r.start + r.height * (np.arange(r.rows) + 0.5) for r in self.regions]
        return _fixed(np.concatenate(parts))

    @cached_property
    def pads(self) -> NDArray[np.int64]:
        """How many each row has: 2n, of which pad j covers y from (j - n) w to (j - n + 1) w."""
        lower = self.row_centres - self.row_heights / 2
        room = lower * math.tan(math.pi / self.sectors) - self.margin
        pads: NDArray[np.int64] = 2 * np.floor(room / self.pad_widths + 1e-9).astype(np.int64)
        pads.flags.writeable = False
        return pads

    def to_global(self, sector: ArrayLike, x: ArrayLike, y: ArrayLike) -> tuple[Numbers, Numbers]:
        """X and Y of points that are given in their sectors."""
        angle = self.angles[np.asarray(sector)]
        cos, sin = np.cos(angle), np.sin(angle)
        return cos * x - sin * y, sin * x + cos * y

    def to_local(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike
    ) -> tuple[NDArray[np.int64], Numbers, Numbers]:
        """The sector of each global point, and its x and y there."""
        turns = (np.arctan2(y, x) - self.angles[0]) / (2 * np.pi)
        sector = np.rint(turns * self.sectors).astype(np.int64) % self.sectors
        cos, sin = np.cos(self.angles[sector]), np.sin(self.angles[sector])
        return sector + self.sectors * (np.asarray(z) < 0), cos * x + sin * y, cos * y - sin * x

    def save(self, path: PathLike) -> None:
        """As YAML, for `read_geometry`."""
        write_document(path, FORMAT, asdict(self))

    def _of_rows(self, values: list[float]) -> Numbers:
        return _fixed(np.repeat(np.array(values, float), [r.rows for r in self.regions]))


def _fixed(values: Numbers) -> Numbers:
    values.flags.writeable = False
    return values


# MpdRoot's settings of 2017. The wall is that which its simulated pions show.
MPD = Geometry(
    12, 170.0, (Region(40.3, 27, 1.2, 0.5), Region(72.7, 26, 1.8, 0.5)), margin=0.15, wall=1.0
)

# Runs 1 and 2, with neon and 10% of carbon dioxide.
ALICE = Geometry(
    18,
    250.0,
    (Region(84.82, 63, 0.75, 0.4), Region(134.68, 64, 1.0, 0.6), Region(198.68, 32, 1.5, 0.6)),
    first_angle=10.0,
    gas_density=0.94e-3,
)

_BUILT_IN = {"mpd": MPD, "alice": ALICE}


def read_geometry(path: Geometry | PathLike = "mpd") -> Geometry:
    """`"mpd"`, `"alice"`, or the path of a YAML file."""
    if isinstance(path, Geometry):
        return path
    if isinstance(path, str) and path.lower() in _BUILT_IN:
        return _BUILT_IN[path.lower()]
    if not Path(path).exists():
        raise DataError(f'The geometry "{path}" is not mpd, alice or an existing file.')
    values = read_document(path, FORMAT)
    with blaming(os.fspath(path)):
        require_keys(values, Geometry, "the geometry")
        if not isinstance(values["regions"], list):
            raise ValueError('"regions" must be a list')
        for number, region in enumerate(values["regions"]):
            require_keys(region, Region, f"region {number}")
        return Geometry(**{**values, "regions": [Region(**r) for r in values["regions"]]})
