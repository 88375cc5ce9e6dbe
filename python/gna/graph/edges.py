"""Bin edges that files have rounded, to a few digits or to float32."""

import numpy as np

from gna.graph.axes import Array


def slack(low: Array, high: Array) -> Array:
    """How far apart two numbers may be that mean the same edge of each of these bins.

    ROOT computes even edges from the two outermost, so their rounding reaches all.
    """
    width = abs(high - low)
    greatest = np.max(abs(np.array([low, high])), where=np.isfinite(width), initial=0)
    rounding = 2 * float(np.finfo(np.float32).eps) * greatest
    return np.asarray(np.clip(rounding, 1e-6 * width, 1e-3 * width))


def same_edges(one: Array, other: Array) -> bool:
    room = slack(one[:-1], one[1:])
    with np.errstate(invalid="ignore"):
        apart = np.where(one == other, 0, abs(one - other))
    return bool((apart[:-1] <= room).all() and (apart[1:] <= room).all())


def joined_edges(low: Array, high: Array) -> Array:
    """The edges of bins that must follow each other without gaps."""
    for k in np.flatnonzero(abs(high[:-1] - low[1:]) > slack(low, high)[:-1]):
        raise ValueError(
            f"bin {k + 1} ends at {high[k]:.9g}, but the next starts at {low[k + 1]:.9g}"
        )
    return np.append(low, high[-1:])
