"""A time projection chamber, by default MPD's. Lengths are in cm, times in ns, energies in eV."""

from gna.models.tpc.geometry import Geometry, Region, read_geometry

__all__ = [
    "Geometry",
    "Region",
    "read_geometry",
]
