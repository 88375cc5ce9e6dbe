"""What the digitizer gives."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gna import Table, WiringError
from gna.models.tpc.geometry import Geometry

DIGIT_COLUMNS = ("sector", "row", "pad", "bin", "amplitude", "track")
ELECTRONS = ("created", "outside", "attached", "late", "arrived")
CHARGES = ("amplified", "collected", "missed")


class Digitized(NamedTuple):
    """The digits of some events, and a ledger with a row for each event."""

    digits: Table
    ledger: Table


def joined(parts: Iterable[Digitized]) -> Digitized:
    return Digitized(*map(Table.concatenate, zip(*parts, strict=True)))


def as_dense(digits: Table, geometry: Geometry, bins: int) -> NDArray[np.float32]:
    if digits.offsets is not None and len(digits.offsets) != 2:
        raise WiringError("A dense array holds one event. Choose it with digits.event(k).")
    shape = 2 * geometry.sectors, geometry.rows, int(geometry.pads.max()), bins
    address = tuple(digits[name] for name in DIGIT_COLUMNS[:4])
    for name, values, size in zip(DIGIT_COLUMNS, address, shape, strict=False):
        if len(values) and not 0 <= values.min() <= values.max() < size:
            raise WiringError(f"These digits are another chamber's: {name} must be below {size}.")
    array = np.zeros(shape, np.float32)
    array[address] = digits["amplitude"]
    return array
