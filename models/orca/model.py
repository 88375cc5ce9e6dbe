"""ORCA6's chi-square in theta23 and dm2_31, for 433 kton years."""

from pathlib import Path

import numpy as np

import gna
from gna import Output
from gna.application import Array, PathLike, read_table
from gna.models.neutrinos.data import folder_with
from gna.models.neutrinos.wiring import in_float64

FILES = ("chi2_maps/",)
MEASURED = ("sin2_theta23", "dm2_31")
# A few points of the published grid are missing. Beyond this share, a file is taken to be cut.
_MOST_MISSING = 0.01


@in_float64
def build(
    data: PathLike | None = None, *, oscillation: gna.OscillationParameters | None = None
) -> gna.Model:
    """A model without data, whose statistic is the rise of the map over its lowest point.

    data: a folder with "chi2_maps"; by default the files are downloaded.
    oscillation: the parameters to build on.
    """
    mixing = oscillation or gna.OscillationParameters()
    angle, splitting = (mixing[name] for name in MEASURED)
    folder = folder_with(FILES, data) / "chi2_maps"
    maps = [_read(folder / f"orca6_chi2_landscape_{name}.csv") for name in ("NO", "IO")]
    lowest = min(chi2.min() for _, _, chi2 in maps)

    def surface(angles: Array, splittings: Array, chi2: Array) -> Output:
        """Bicubic, and along its tangents outside the map."""
        table = gna.constant(chi2 - lowest, ["angle", "splitting"], "ORCA's map")
        row = gna.response_spline(splitting, splittings, table, over="splitting")
        return gna.response_spline(angle, angles, row, over="angle")

    rise = gna.where(splitting > 0, surface(*maps[0]), surface(*maps[1]))
    return gna.Model({}, {}, gna.tabulated_term(rise, "ORCA"), [angle, splitting], name="ORCA")


def _read(path: Path) -> tuple[Array, Array, Array]:
    """The grid in sin^2 theta23 and dm2_31, and the chi-square on it."""
    table = read_table(path, ("theta23", "dm31", "chi2"))
    table.require("theta23", (table["theta23"] > 2) & (table["theta23"] < 90), "be in degrees")
    table.require("dm31", abs(table["dm31"]) < 0.1, "be in eV^2")
    # The best fit is listed too. It is alone in its row and its column.
    degrees, splittings = (_repeated(table[name]) for name in ("theta23", "dm31"))
    on_grid = np.isin(table["theta23"], degrees) & np.isin(table["dm31"], splittings)
    chi2 = np.full((degrees.size, splittings.size), np.nan)
    rows = np.searchsorted(degrees, table["theta23"][on_grid])
    chi2[rows, np.searchsorted(splittings, table["dm31"][on_grid])] = table["chi2"][on_grid]
    if min(chi2.shape) < 4 or np.isnan(chi2).mean() > _MOST_MISSING:
        raise table.error("the points do not fill a grid in theta23 and dm31")
    for column in chi2.T:
        known = ~np.isnan(column)
        column[~known] = np.interp(degrees[~known], degrees[known], column[known])
    return np.sin(np.radians(degrees)) ** 2, splittings, chi2


def _repeated(values: Array) -> Array:
    distinct, counts = np.unique(values, return_counts=True)
    return np.asarray(distinct[counts > 1])
