"""Where the elements of some parameters lie in a row, and the rows that a fit starts from."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.cached import cached_property
from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.fitting.parameters import as_values
from gna.graph.axes import Array, as_numbers, is_several, shaped
from gna.graph.labels import is_labelled, values_for
from gna.graph.output import Output
from gna.graph.sources import Parameter

Starts: TypeAlias = Iterable[Mapping[Any, ArrayLike]] | Mapping[Any, Iterable[ArrayLike]]

MAX_STARTS = 100_000
# In periods. Sines and cosines are flat at the quarters, where a search might stay.
AROUND_THE_CIRCLE = (1 / 8, 3 / 8, 5 / 8, 7 / 8)


class Elements:
    def __init__(self, parameters: list[Parameter]) -> None:
        self.parameters, self.identities = list(parameters), list(map(id, parameters))
        self.raw = _core.ParameterRow([p._parameter for p in parameters])
        self.shapes = dict(zip(self.raw.names, (p.shape for p in parameters), strict=True))
        if len(self.shapes) < len(parameters):
            name, count = next(x for x in Counter(self.raw.names).items() if x[1] > 1)
            raise WiringError(f'The name "{name}" stands for {count} of the parameters to fit.')
        ends = list(itertools.accumulate(p.size for p in parameters))
        self.places = {p: slice(end - p.size, end) for p, end in zip(parameters, ends, strict=True)}
        self.size = ends[-1] if ends else 0
        self.arrays = [p for p in parameters if p.shape]
        self.periodic = [p for p in parameters if p.periodic]
        self.discrete = [p for p in parameters if p.choices]

    @cached_property
    def names(self) -> list[str]:
        return [name for p in self.parameters for name in p.element_names]

    @cached_property
    def _wholes(self) -> dict[Output | str, Parameter]:
        pairs = zip(self.shapes, self.parameters, strict=True)
        return {key: p for name, p in pairs for key in (name, p)}

    def locate(self, key: Parameter | str) -> tuple[slice, Parameter | None]:
        """The place of a parameter, with that parameter, or the place of an element."""
        if isinstance(key, Output | str) and (whole := self._wholes.get(key)) is not None:
            return self.places[whole], whole
        if isinstance(key, str) and key in self.names:
            return slice(self.names.index(key), self.names.index(key) + 1), None
        name = key.name if isinstance(key, Output) else str(key)
        hint = advice(name, [*(p.name for p in self.parameters), *self.names])
        raise WiringError(f'"{name}" is not among the parameters to fit. {hint}')

    def write(self, row: Array, key: Parameter | str, value: ArrayLike) -> slice:
        place, whole = self.locate(key)
        what = f"The value for {key!r}"
        given = shaped(value, (), what) if whole is None else values_for(whole, value, what)
        row[..., place] = given.ravel()
        return place


def listed_starts(starts: Starts | None) -> list[dict[str, Array]] | None:
    """By name, with a mapping of lists multiplied out."""
    if starts is None:
        return None
    if isinstance(starts, Mapping):
        for key, values in starts.items():
            if not is_several(values):
                raise WiringError(f"The starts of {key!r} must be a list, not {values!r}.")
        lists = [_limited(values) for values in starts.values()]
        if not all(lists):
            raise WiringError("A list of starts is empty.")
        keys = list(starts)
        starts = (dict(zip(keys, values, strict=True)) for values in itertools.product(*lists))
    elif not is_several(starts):
        raise WiringError(f"The starts must be a list of dicts or a dict of lists, not {starts!r}.")
    return [dict(map(_named, as_values(start).items())) for start in _limited(starts)]


def _named(setting: tuple[Any, ArrayLike]) -> tuple[str, Any]:
    key, value = setting
    name = key.name if isinstance(key, Output) else key
    numbers = as_numbers(value, f'A start of "{name}"')
    if not np.isfinite(numbers).all():
        raise WiringError(f'A start of "{name}" is not finite.')
    return name, value if is_labelled(value) else numbers


def _limited(starts: Iterable[Any]) -> list[Any]:
    listed = list(itertools.islice(starts, MAX_STARTS + 1))
    _require_few(len(listed))
    return listed


def _require_few(count: int) -> None:
    if count > MAX_STARTS:
        raise WiringError(f"A fit takes at most {MAX_STARTS} starts, counting each choice.")


def around_the_circles(parameters: list[Parameter]) -> list[dict[str, Any]]:
    periodic = [p for p in parameters if p.periodic]
    return [
        {p.name: p.bounds[0] + share * (p.bounds[1] - p.bounds[0]) for p in periodic}
        for share in (AROUND_THE_CIRCLE if periodic else ())
    ]


def start_rows(elements: Elements, starts: list[dict[str, Array]] | None) -> Array:
    """NaN stands for a problem's own start, which comes first.

    Without starts, periodic parameters start around their circles too. Each row is there once for
    each choice that it leaves open.
    """
    if starts is None:
        starts = around_the_circles(elements.periodic)
    rows = np.full((1 + len(starts), elements.size), math.nan)
    for row, start in zip(rows[1:], starts, strict=True):
        for key, value in start.items():
            elements.write(row, key, value)
    for p in elements.discrete:
        if p.choices and not p.fixed:
            column = elements.places[p].start
            open_rows = np.isnan(rows[:, column])
            copies = np.where(open_rows, len(p.choices), 1)
            _require_few(copies.sum() - 1)
            rows = np.repeat(rows, copies, axis=0)
            rows[np.isnan(rows[:, column]), column] = np.tile(p.choices, open_rows.sum())
    return rows


def distinct(rows: Array, start: Array, fixed: ArrayLike) -> Array:
    """Without the rows that take every problem to where an earlier one does."""
    named = np.flatnonzero(~np.isnan(rows).all(0))
    if len(rows) == 1 or not start.size:
        return rows
    own, held = (np.reshape(x, (-1, rows.shape[1]))[:, named] for x in (start, fixed))
    moves = rows[:, named]
    idle = np.isnan(moves) | held.all(0) | ((own == own[0]).all(0) & (moves == own[0]))
    first = np.unique(np.where(idle, np.inf, moves), axis=0, return_index=True)[1]
    return rows[np.sort(first)]
