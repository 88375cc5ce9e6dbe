"""Choosing among arrays, joining them, and holding their values."""

from collections.abc import Iterable, Mapping

import numpy as np

from gna.base.errors import WiringError
from gna.graph.axes import Axis, is_several
from gna.graph.output import Operand, Output, apply


def where(condition: Operand, yes: Operand, no: Operand) -> Output:
    """`yes` where the condition is not zero, and `no` where it is. `&`, `|` and `~` join them.

    The branch that is not chosen may be NaN, and so may the slope of its elementwise formula.

    >>> import gna
    >>> x = gna.constant([-4.0, 9.0], axes="i")
    >>> where(x > 0, gna.sqrt(x), 0).data
    array([0., 3.])
    """
    return apply("Where", condition, yes, no)


def clip(x: Operand, low: Operand | None = None, high: Operand | None = None) -> Output:
    """x, held between the limits. None is no limit, and `high` wins if they cross."""
    return apply("Clip", x, -np.inf if low is None else low, np.inf if high is None else high)


def switch(choice: Operand, options: Iterable[Operand]) -> Output:
    """The option whose position is `choice`. All are kept up to date, so switching is quick."""
    listed = _several(options)
    return apply("Switch", choice, *listed, operands=len(listed))


def concatenate(outputs: Iterable[Output], over: str) -> Output:
    """End to end along an axis that they all have. Their other axes align.

    The axis keeps its labels if they all differ, and its edges if they meet.
    """
    listed = _several(outputs)
    return apply("Concatenate", *listed, operands=len(listed), over=over)


def stack(outputs: Iterable[Operand] | Mapping[str, Operand], axis: str | Axis) -> Output:
    """As the entries of a new first axis, which the keys of a mapping label.

    >>> stack({"near": 500.0, "far": 1600.0}, "hall").sel(hall="far").data
    array(1600.)
    """
    labels = [str(key) for key in outputs] if isinstance(outputs, Mapping) else None
    listed = _several(outputs.values() if isinstance(outputs, Mapping) else outputs)
    if isinstance(axis, str):
        axis = Axis(axis, len(listed), labels=labels)
    elif labels is not None and tuple(labels) != axis.labels:
        raise WiringError(f'The keys {labels} are not the labels of axis "{axis.name}", in order.')
    return apply("Stack", *listed, operands=len(listed), axis=axis)


def snapshot(x: Output) -> Output:
    """The values that x has now, whatever changes later.

    To take them anew, call `.node.unfreeze()` and then `.node.freeze()`.
    """
    held = apply("Snapshot", x)
    held.node.freeze()
    return held


def _several(given: Iterable[Operand]) -> list[Operand]:
    if not is_several(given):
        raise WiringError(f"Expected a list of outputs, but got {given!r}.")
    return list(given)
