"""A fourth, sterile neutrino: its parameters, where fits look for it, and the grid of its map."""

import numpy as np

import gna
from gna.application import Array

# Above 0.3 eV^2 the oscillation begins to outrun the quadrature. There, with sin2_2theta14 = 0.1,
# 13 times the points move the signal by 0.0007 in chi-square.
BOUNDS = {"sin2_2theta14": (0.0, 1.0), "dm2_41": (1e-4, 0.3)}

# From dm2_41 in eV^2 to sin2_2theta14. Here the fourth neutrino blends with the third. The first
# is the end of a long, curved valley, along which a search would crawl.
_BLENDED = {2.5e-4: 1.0, 2.9e-3: 0.04}
# From each of these splittings to the next, the signal's direction in the space of the data turns
# by the same 2.8 radians, so that nearly every minimum has one on its slope. Each amplitude is 2.5
# times its error, as high as the best of a toy's bumps. Newton's step in the splitting goes as one
# over the amplitude: from a smaller one it leaps over the minimum, and at zero there is none.
_RESOLVED = {
    **{0.0057: 0.014, 0.0085: 0.013, 0.012: 0.010, 0.017: 0.007, 0.023: 0.006, 0.030: 0.005},
    **{0.039: 0.005, 0.049: 0.006, 0.061: 0.008, 0.074: 0.009, 0.087: 0.012, 0.100: 0.013},
    **{0.113: 0.015, 0.126: 0.016, 0.140: 0.017, 0.154: 0.018, 0.169: 0.019, 0.185: 0.021},
    **{0.201: 0.025, 0.219: 0.030, 0.236: 0.036, 0.254: 0.043, 0.272: 0.053, 0.291: 0.062},
}


def parameters() -> dict[str, gna.Parameter]:
    """Without mixing, so that the nominal point is that of three neutrinos."""
    return {
        name: gna.Parameter(name, value, bounds=BOUNDS[name], unit=unit)
        for name, value, unit in (("sin2_2theta14", 0.0, ""), ("dm2_41", 0.01, "eV^2"))
    }


def atmospheric_range(nominal: float) -> tuple[float, float]:
    """Bounds of dm2_32, which say which of the two heavy neutrinos is the third.

    Without them the two could trade places, and every minimum would have a twin.
    """
    return min(0.8 * nominal, 1.2 * nominal), max(0.8 * nominal, 1.2 * nominal)


def starts() -> list[dict[str, float]]:
    """Checked on toys with a frozen covariance, against a raster of 1,000 splittings.

    The raster's best was refined by fits, and seven further starts at small splittings were added.
    No fit failed, and none missed that minimum by over 0.01 in chi-square. A fit with both
    parameters fixed takes about 5 evaluations, and one from these starts takes:

        true sin2_2theta14, dm2_41    toys    evaluations
        no mixing                      160            220
        0.005, 0.03                     32            230
        0.02, 0.2                       32            220
        0.05, 0.001                     32            330

    In 1,000 toys of the model linearised in the mixing, the 24 starts above 0.003 eV^2 missed 0.6%
    of the minima by over 0.01, and 0.5% by over 0.1. 20 starts missed 2%, 16 missed 6%, 12 missed
    20%, and 32 missed none.
    """
    return [{"sin2_2theta14": y, "dm2_41": x} for x, y in (_BLENDED | _RESOLVED).items()]


def grid() -> dict[str, Array]:
    return {"sin2_2theta14": np.geomspace(1e-3, 1, 31), "dm2_41": np.geomspace(1e-4, 0.3, 71)}
