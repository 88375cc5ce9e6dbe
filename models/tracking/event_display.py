"""What the pictures of events share."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import WiringError
from gna.application import PathLike, new_figure, optional_module, save_figure

# Matplotlib's own cycle without its grey, which is for the hits that no track has.
COLOURS = [f"C{k}" for k in (0, 1, 2, 3, 4, 5, 6, 8, 9)]


def position_of(event: int, numbers: NDArray[Any]) -> int:
    if not isinstance(event, Integral) or event not in numbers:
        span = f"run from {numbers.min()} to {numbers.max()}" if len(numbers) else "are none"
        raise WiringError(f"There is no event {event!r}; the events {span}.")
    return int(np.argmax(numbers == event))


def show(draw: Callable[[Any], None], path: PathLike | None) -> Any:
    """A Figure that `draw` has filled: saved if there is a path, and otherwise pyplot's."""
    if path is None:
        draw(figure := optional_module("matplotlib.pyplot", "drawing").figure(layout="constrained"))
    else:
        draw(figure := new_figure())
        save_figure(figure, path, dpi=200)
    return figure
