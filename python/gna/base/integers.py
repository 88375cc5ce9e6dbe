"""Integers, which a float64 holds exactly only up to 2^53."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import WiringError

EXACT_UP_TO = 2**53


def require_exact_integer(value: int, place: str = "") -> None:
    if value.bit_length() > 1000 or int(float(value)) != value:
        raise ValueError(
            f"{place}the integer {value} is beyond 2^53, and would be rounded. Subtract an offset,"
            " or make it a float if its last digits do not matter"
        )


def require_exact_integers(array: NDArray[Any]) -> None:
    if array.dtype.kind not in "iu" or array.itemsize < 8:
        return
    if int(array.min(initial=0)) >= -EXACT_UP_TO and int(array.max(initial=0)) <= EXACT_UP_TO:
        return
    large = array[abs(array.astype(np.float64)) >= EXACT_UP_TO]
    with np.errstate(invalid="ignore"):
        changed = large.astype(np.float64).astype(array.dtype) != large
    # The greatest integer rounds to a float that its type cannot hold.
    for value in large[changed | (large == np.iinfo(array.dtype).max)][:1]:
        require_exact_integer(int(value))


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise WiringError(f"The {name} must be a whole number, not {value!r}.")
    if not lowest <= int(value) <= highest:
        raise WiringError(f"The {name} must be from {lowest} to {highest}, not {value}.")
    return int(value)
