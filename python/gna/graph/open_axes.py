"""What the functions on arrays do when they meet an open axis."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np

from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.graph.output import Operand, Output, apply
from gna.graph.sources import as_output


def _require_axis(x: Output, name: str) -> None:
    if name not in x.axes:
        raise WiringError(f'"{x.name}" has no axis "{name}". {advice(name, x.axes)}')


def as_positions(given: object, role: str) -> Output:
    positions = as_output(given, role)
    return positions if positions.dtype == np.int32 else positions.astype("int32")


def summed(x: Output, over: Iterable[str]) -> Output:
    fields = list(over)
    for name in fields:
        _require_axis(x, name)
    if x.axes[0] in fields:
        fields.remove(x.axes[0])
        total = apply("ReduceRows", x)
        return total.sum(fields) if fields else total
    for name in fields:
        entries = (apply("Field", x, over=name, entry=k) for k in range(x.axis(name).size))
        x = reduce(operator.add, entries)
    return x


def running_sum(x: Output, over: str, reverse: bool) -> Output:
    if over != x.axes[0] or reverse:
        raise WiringError(f'A column is summed forwards, along its open axis "{x.axes[0]}".')
    return apply("ScanRows", x)


def taken(x: Output, over: str, index: Operand) -> Output:
    _require_axis(as_output(x, "array to take from"), over)
    if not (isinstance(index, Output) and index._is_open):
        raise WiringError("The positions of rows to take must be a column of a table too.")
    first = x if x.axes[0] == over else x.transpose(over)
    return apply("TakeRows", first, as_positions(index, "index"))
