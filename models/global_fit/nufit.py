"""Another global fit, to compare with. It is no input."""

import math

# JHEP 12 (2024) 216, in the variant without Super-K's atmospheric table. It predates JUNO.
REFERENCE = "NuFIT 6.0"
_SOLAR = {"sin2_theta12": (0.3075, 0.0118), "dm2_21": (7.493e-5, 0.193e-5)}
# Values, and half the widths of the intervals at 1 sigma.
RESULTS = {
    "normal": {
        **_SOLAR,
        "sin2_theta13": (0.02194, 0.00058),
        "sin2_theta23": (0.561, 0.014),
        "delta_cp": (math.radians(177), math.radians(21)),
        "dm2_31": (2.534e-3, 0.024e-3),
    },
    "inverted": {
        **_SOLAR,
        "sin2_theta13": (0.02224, 0.00058),
        "sin2_theta23": (0.562, 0.014),
        "delta_cp": (math.radians(285 - 360), math.radians(27)),
        "dm2_31": (-2.508e-3 + 7.493e-5, 0.025e-3),  # It is published as dm2_32.
    },
}
