"""Checks of arguments: of settings, and of the values that a formula has when it is wired."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.graph.output import Operand, Output, operands

Range = tuple[Callable[[float], bool], str]

FINITE: Range = (math.isfinite, "be finite")
POSITIVE: Range = (lambda x: 0 < x < math.inf, "be positive and finite")
NON_NEGATIVE: Range = (lambda x: 0 <= x < math.inf, "be zero or positive, and finite")
FRACTION: Range = (lambda x: 0 <= x <= 1, "be from 0 to 1")
COSINE: Range = (lambda x: -1 <= x <= 1, "be from -1 to 1")


def in_range(**arguments: tuple[Operand, Range]) -> list[Output]:
    """The arguments as outputs, in order. The graph itself checks computed and later values."""
    wired = [Output(raw) for raw in operands(*(given for given, _ in arguments.values()))]
    for (name, (_, (is_valid, rule))), x in zip(arguments.items(), wired, strict=True):
        if not isinstance(x._raw.node, _core.Source) or not x.size or x._raw.side() != "cpu":
            continue
        for extreme in (x.data.min(), x.data.max()):
            if not is_valid(extreme):
                raise WiringError(
                    f"{name} must {rule}, but {'has' if x.axes else 'is'} {extreme:g}."
                )
    return wired


def require_number(
    name: str, value: object, low: float, high: float, *, whole: bool = False
) -> None:
    """Refuse a setting that is no number from `low` to `high`, or with `whole` no integer."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not low <= number <= high or (whole and not isinstance(value, int | np.integer)):
        kind = "a whole number" if whole else "a number"
        raise WiringError(f'"{name}" must be {kind} from {low:g} to {high:g}, not {value!r}')
