"""One event in parts, for several GPUs or workers. Charges are whole numbers, and add exactly."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gna import Table

NO_CHARGES = Table(
    {
        "charge_cell": np.empty(0, np.int64),
        "charge_track": np.empty(0, np.int32),
        "charge_units": np.empty(0, np.int64),
    },
    [0],
)


def parts_of(event: Table, parts: int) -> Iterator[Table]:
    """Runs of its numbered steps, with about equal energies."""
    energy = np.cumsum(np.nan_to_num(event["energy"], posinf=0).clip(0), dtype=float)
    cuts = np.searchsorted(energy, energy[-1:].sum() * np.arange(1, parts) / parts)
    for start, stop in pairwise([0, *cuts, len(event)]):
        columns = {name: values[start:stop] for name, values in event.columns.items()}
        yield Table(columns, [0, stop - start], event.events)


def summed_charges(parts: Table) -> Table:
    """One event, with one row for each cell and track, in their order."""
    order = np.lexsort((parts["charge_track"], parts["charge_cell"]))
    cell, track, units = (parts[name][order] for name in NO_CHARGES.columns)
    is_new = np.ones(len(order), bool)
    is_new[1:] = (cell[1:] != cell[:-1]) | (track[1:] != track[:-1])
    first = np.flatnonzero(is_new)
    columns = cell[first], track[first], np.add.reduceat(units, first)
    named = dict(zip(NO_CHARGES.columns, columns, strict=True))
    return Table(named, [0, len(first)], np.asarray(parts.events)[:1])


def summed_ledger(parts: Table) -> Table:
    columns = {name: values.sum(keepdims=True) for name, values in parts.columns.items()}
    return Table(columns | {"amplified": columns["collected"] + columns["missed"]})
