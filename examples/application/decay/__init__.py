"""The lifetime of a decay, from counts in bins of time."""

import numpy as np

import gna
from gna.application import Form, PathLike, read_block

_COUNTS = Form(("time", "counts"), aliases={"time": ("t",)}, units={"us": ("time",)})


def build(data: PathLike | None = None) -> gna.Model:
    """data: a table with the columns `time` and `counts`; by default, a muon's expected counts."""
    if data is None:
        times = np.arange(0.25, 10, 0.5)
        counts = 1000 * np.exp(-times / 2.197)
    else:
        table = read_block(data, [_COUNTS], limit=10**6)
        times, counts = table.finite("time"), table.finite("counts")
        table.require("counts", counts >= 0, "is negative")
    lifetime = gna.Parameter("lifetime", times.mean(), bounds=(0, None), unit="us")
    rate = gna.Parameter("rate", counts.max())
    expected = rate * gna.exp(-gna.constant(times, "time") / lifetime)
    seen = gna.variable(counts, "time")
    return gna.Model(expected, seen, gna.poisson(expected, seen), [lifetime, rate], name="decay")
