"""The cells of a grid that lie near a contour."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from gna.graph.axes import as_names, shaped
from gna.graph.output import Output, apply
from gna.graph.sources import as_output


def grid_filter(
    z: Output,
    level: float,
    *,
    over: str | Iterable[str] | None = None,
    half_width: float = 0.0,
    mode: str = "section",
    deviation: int = 1,
    influence: float = 1.0,
    multiplier: int = 1,
    mean: str = "grid",
    steps: ArrayLike = 1.0,
) -> Output:
    """1 within r cells of the section, where |z - level| <= half_width, and 0 elsewhere.

    over: the grid's one or two axes; by default all of z's.
    mode: r is 0 for "section". It is `multiplier` times: `deviation` for "fixed",
        ceil(influence * mean G) for "automatic", and ceil(influence * G) for "variable".
        G is the length of z's forward differences, divided by the grid's `steps`.
    mean: of G, over the "grid" or the "section".

    Reading it is an error if the section is empty.

    >>> import gna
    >>> z = gna.constant([0.0, 1.0, 4.0, 9.0, 16.0], "x")
    >>> grid_filter(z, 4.0, mode="fixed", deviation=1).data
    array([0., 1., 1., 1., 0.])
    """
    grid = as_output(z, "z of a grid filter").axes if over is None else as_names(over)
    return apply(
        "GridFilter",
        z,
        over=list(grid),
        level=level,
        half_width=half_width,
        mode=mode,
        deviation=deviation,
        influence=influence,
        multiplier=multiplier,
        mean=mean,
        steps=np.array(shaped(steps, (len(grid),), "`steps`")),
    )
