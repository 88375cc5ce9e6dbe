"""Fits as arrays, with a row for each problem. `gna.fit` and all inference are built on them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna import _core
from gna.base.cached import cached_property
from gna.base.errors import WiringError
from gna.fitting.bias import require_no_bias
from gna.fitting.starts import Elements, distinct, start_rows
from gna.graph.axes import Array
from gna.graph.complex_arrays import require_real
from gna.graph.output import Output
from gna.graph.sources import Parameter

Mask = NDArray[np.bool_]

STATUSES = np.array(["converged", "not finite", "stalled", "too many evaluations"])
TOLERANCE = 1e-6
MAX_EVALUATIONS = 1000
MINIMISERS_KEPT = 4


@dataclass(frozen=True)
class Fits:
    values: Array
    statistic: Array
    status: NDArray[np.uint8]  # an index into STATUSES
    evaluations: NDArray[np.intc]
    distance: Array
    at_bound: Mask
    errors: Array  # Gauss-Newton; NaN unless they were asked for

    @property
    def converged(self) -> Mask:
        return np.asarray(self.status == 0)


class Prepared:
    """What a statistic keeps from one fit of some parameters to the next."""

    def __init__(self, statistic: _core.Output, elements: Elements) -> None:
        self._statistic, self.elements = statistic, elements
        self.pulled = np.zeros(self.elements.size, bool)  # elements whose sigma was found to act

    @cached_property
    def minimiser(self) -> _core.Minimiser:
        return _core.Minimiser(self._statistic, [p._parameter for p in self.elements.parameters])


class Fitter:
    """held: values by element. starts: as `listed_starts` gives them."""

    campaign = 0  # the fits that all its calls together will make from one start
    typical: Array = np.zeros(0)  # the row for which it plans, if not the parameters' values
    checked = True  # as in `gna.fit`

    def __init__(
        self,
        statistic: Output,
        parameters: list[Parameter],
        held: Mapping[str, float] | None = None,
        starts: list[dict[str, Array]] | None = None,
    ) -> None:
        require_real(statistic._raw, "A statistic")
        identities = list(map(id, parameters))
        known = (x for x in list(statistic._fits) if x.identities == identities)
        self.elements: Elements = next((x for x in known if not x.raw.renamed()), None) or Elements(
            parameters
        )
        self.statistic, self._held = statistic, held or {}
        self._starts = start_rows(self.elements, starts)

    @property
    def names(self) -> list[str]:
        return self.elements.names

    def index(self, key: Parameter | str) -> int:
        place, whole = self.elements.locate(key)
        if whole is not None and whole.size != 1:
            example = "".join(f'"{name}"' for name in whole.element_names[:1])
            raise WiringError(f'"{whole.name}" is an array. Name one element, like {example}.')
        return int(place.start)

    @property
    def start(self) -> Array:
        row = self.elements.raw.values()
        for name, value in self._held.items():
            row[self.index(name)] = value
        return row

    @property
    def fixed(self) -> Mask:
        mask = self.fixed_for_good
        mask[[self.index(name) for name in self._held]] = True
        return mask

    @cached_property
    def lower(self) -> Array:
        return self.elements.raw.lower()

    @cached_property
    def upper(self) -> Array:
        return self.elements.raw.upper()

    @cached_property
    def periodic(self) -> Mask:
        return self.elements.raw.periodic() > 0

    @cached_property
    def choices(self) -> dict[int, tuple[float, ...]]:
        return {self.elements.places[p].start: p.choices or () for p in self.elements.discrete}

    def at_bound(self, values: Array, fixed: Mask) -> Mask:
        bounded = ~self.periodic
        bounded[list(self.choices)] = False
        return ((values <= self.lower) | (values >= self.upper)) & bounded & ~fixed

    def run(
        self,
        start: ArrayLike,
        fixed: ArrayLike,
        entries: ArrayLike | None = None,
        *,
        multistart: bool = True,
        errors: bool = False,
        ceiling: float = np.inf,
        progress: Callable[[int, int], None] | None = None,
    ) -> Fits:
        """start, fixed: one row, or a row for each problem. entries: of the statistic.

        Without `multistart`, a discrete parameter stays at its start. A search that is too slow to
        get under the `ceiling` is given up.
        """
        start, fixed = np.asarray(start, np.float64), np.asarray(fixed, bool)
        if entries is None:
            rows = [len(x) for x in (start, fixed) if x.ndim == 2]
            entries = self._all_entries(rows[0] if rows else 1)
        entries = np.asarray(entries, np.int64)
        shape = (entries.size, self.elements.size)
        if not entries.size:
            nothing, rows_of_nothing = np.zeros(0), np.zeros(shape)
            status, counts = nothing.astype(np.uint8), nothing.astype(np.intc)
            at_bound = rows_of_nothing > 0
            return Fits(
                rows_of_nothing, nothing, status, counts, nothing, at_bound, np.zeros(shape)
            )
        report = progress and (lambda done, total, *_: progress(done, total))
        raw = self.minimise(
            start,
            fixed,
            entries,
            multistart=multistart,
            errors=errors,
            ceiling=ceiling,
            progress=report,
        )
        values = raw.values.reshape(shape)
        return Fits(
            values,
            raw.statistic,
            raw.status,
            raw.evaluations,
            raw.distance,
            self.at_bound(values, fixed | self.fixed_for_good),
            raw.errors.reshape(shape) if errors else np.broadcast_to(np.nan, shape),
        )

    @property
    def fixed_for_good(self) -> Mask:
        """The elements that no search moves, whatever it is told."""
        mask = self.elements.raw.fixed() > 0
        for p in self.elements.arrays:
            if p._partly_fixed is not None:
                mask[self.elements.places[p]] = p._partly_fixed.ravel()
        return np.asarray(mask | (self.lower == self.upper))

    def _all_entries(self, rows: int) -> NDArray[np.int64]:
        return np.arange(self.statistic.size) if self.statistic.axes else np.zeros(rows, np.int64)

    def minimise(
        self,
        start: Array,
        fixed: Mask,
        entries: NDArray[np.int64],
        *,
        multistart: bool = True,
        errors: bool = False,
        tolerance: float = TOLERANCE,
        max_evaluations: int = MAX_EVALUATIONS,
        ceiling: float = np.inf,
        progress: Any = None,
    ) -> _core.FitResult:
        starts = distinct(self._starts, start, fixed) if multistart else np.zeros(0)
        limits = tolerance, max_evaluations, errors, ceiling
        raw = self.minimiser.minimise(
            start,
            fixed,
            entries,
            starts,
            *limits,
            self.campaign,
            self.typical,
            self.checked,
            progress,
        )
        require_no_bias(self, raw, fixed, entries)
        return raw

    @property
    def prepared(self) -> Prepared:
        """The statistic keeps those of its latest fits, with their compiled plans."""
        known = self.statistic._fits
        prepared: Prepared = known.pop(self.elements, None) or Prepared(
            self.statistic._raw, self.elements
        )
        known[self.elements] = prepared
        for old in list(known)[:-MINIMISERS_KEPT]:
            known.pop(old, None)
        return prepared

    @property
    def minimiser(self) -> _core.Minimiser:
        return self.prepared.minimiser
