"""A geometry as the constants that the digitizer's nodes take."""

import numpy as np

import gna
from gna import Output
from gna.models.tpc.geometry import Geometry


def constants(geometry: Geometry) -> dict[str, Output]:
    lower = geometry.row_centres - geometry.row_heights / 2
    upper = geometry.row_centres + geometry.row_heights / 2
    # Rows that touch share one number as their edge, so that no charge falls between them.
    upper[:-1] = np.where(lower[1:] - upper[:-1] < 1e-5, lower[1:], upper[:-1])
    angles = geometry.angles[: geometry.sectors]
    tables = {
        "rows": {
            "lower": lower,
            "upper": upper,
            "width": geometry.pad_widths,
            "pads": geometry.pads.astype(float),
        },
        "sectors": {"cos": np.cos(angles), "sin": np.sin(angles)},
    }
    made = {
        name: gna.constant(
            np.column_stack(list(fields.values())),
            [f"pad_{name}", {"field": list(fields)}],
            name,
            dtype=np.float32,
        )
        for name, fields in tables.items()
    }
    return {**made, "drift_length": gna.constant(geometry.drift_length, name="drift_length")}
