"""What the functions on arrays do when they meet an open axis."""

from __future__ import annotations

import numpy as np

from gna.base.errors import WiringError
from gna.graph.output import Operand, Output, apply, require_axis
from gna.graph.sources import as_output


def as_positions(given: object, role: str) -> Output:
    positions = as_output(given, role)
    return positions if positions.dtype == np.int32 else positions.astype("int32")


def running_sum(x: Output, over: str, reverse: bool) -> Output:
    if over != x.axes[0] or reverse:
        raise WiringError(f'A column is summed forwards, along its open axis "{x.axes[0]}".')
    return apply("ScanRows", x)


def taken(x: Output, over: str, index: Operand) -> Output:
    require_axis(as_output(x, "array to take from"), over)
    if not (isinstance(index, Output) and index._is_open):
        raise WiringError("The positions of rows to take must be a column of a table too.")
    first = x if x.axes[0] == over else x.transpose(over)
    return apply("TakeRows", first, as_positions(index, "index"))
