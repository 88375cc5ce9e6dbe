"""The table of steps: straight pieces of tracks, each with the energy that it left in the gas."""

import numpy as np

from gna import Table, WiringError

POINTS = ("x0", "y0", "z0", "t0", "x1", "y1", "z1", "t1")
DTYPES: dict[str, type[np.generic]] = {
    **dict.fromkeys((*POINTS, "energy"), np.float32),
    "track": np.int32,
    "event_number": np.int64,
    "step_number": np.int32,
}
NO_STEPS = Table({name: np.empty(0, dtype) for name, dtype in DTYPES.items()}, [0])


def numbered(steps: Table) -> Table:
    """With the columns `event_number` and `step_number`, on which the random numbers depend.

    Those that it has already are kept. A table without offsets is one event.

    >>> numbered(Table({"energy": [5, 9, 4]}, [0, 1, 3], events=[7, 8]))["step_number"].tolist()
    [0, 0, 1]
    """
    if not isinstance(steps, Table):
        raise WiringError(f"Expected a gna.Table of steps, not a {type(steps).__name__}.")
    offsets = np.array([0, len(steps)]) if steps.offsets is None else steps.offsets
    events = np.zeros(1, np.int64) if steps.events is None else steps.events
    columns, sizes = dict(steps.columns), np.diff(offsets)
    if "event_number" not in columns:
        columns["event_number"] = np.repeat(events, sizes)
    if "step_number" not in columns:
        first = np.repeat(offsets[:-1].astype(np.int32), sizes)
        columns["step_number"] = np.arange(len(steps), dtype=np.int32) - first
    return Table(columns, offsets, events)
