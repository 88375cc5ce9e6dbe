"""Throwing and fitting toys over and over, on graphs that are wired and compiled once."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna.base.cached import cached_property
from gna.base.runtime import as_device
from gna.fitting import toys as _toys
from gna.fitting.events.toys import COPIES, EventToys
from gna.fitting.fitter import Fitter
from gna.fitting.model import Model
from gna.graph.axes import Array, Axis
from gna.graph.sources import Parameter, Variable, variable

# A throw is sized by the operations of one evaluation of all its toys, and by the memory that they
# and their results take.
CHUNK_FLOPS = {"cpu": 2e10, "cuda": 8e12}
CHUNK_BYTES = 200e6
LARGEST_CHUNK = {"cpu": 2**16, "cuda": 2**19}
SMALLEST_CHUNK = 64


@dataclass(frozen=True)
class _Batch:
    toys: _toys.Toys
    events: EventToys
    numbers: Variable
    points: Variable
    truth: dict[Parameter, Variable]


class ToyFitter(Fitter):
    """A fitter whose statistic is on the toys of the last throw. `options` are `Model.toys`'."""

    def __init__(
        self, model: Model, *, seed: int, device: str | None = None, **options: Any
    ) -> None:
        super().__init__(model.statistic, model.free, model.fixed, model.starts)
        self.checked = not model.follows_valleys
        self.device = as_device(device).name if device else model.statistic.node.device
        self._model, self._seed = model, seed
        self._options = {name: value for name, value in options.items() if value is not None}
        self._batches: dict[tuple[int, bool], _Batch] = {}
        self._count = 0
        self._batch = self._wire(1, apart=False)  # which checks the options

    @cached_property
    def chunk(self) -> int:
        """A good number of toys for one throw. It is a power of two."""
        flops = self._model._fitter().minimiser.flops() * len(self._starts)
        numbers = sum(x.size for x in self._model._data.values()) + 8 * self.elements.size
        for sample in self._model._events.values():
            numbers += COPIES * int(max(sample.data.size, abs(sample.expected.value), 20))
        most = min(CHUNK_FLOPS[self.device] / (flops + 1), LARGEST_CHUNK[self.device])
        most = min(max(most, SMALLEST_CHUNK), max(CHUNK_BYTES / (8 * numbers), 1))
        return 1 << int(math.log2(most))

    def throw(self, toys: ArrayLike, points: ArrayLike, truth: ArrayLike) -> None:
        """points: one, or one for each toy. truth: one row of the elements, or one for each."""
        numbers, rows = np.asarray(toys), np.asarray(truth, np.float64)
        self._count = count = len(numbers)
        # Few sizes, so that few plans are compiled.
        size = self.chunk // 16 if count <= self.chunk // 16 else self.chunk
        size = max(size, 1 << (count - 1).bit_length())
        key = size, rows.ndim == 2
        if key not in self._batches:
            self._batches[key] = self._wire(*key)
        self._batch = batch = self._batches[key]

        padded = np.minimum(np.arange(size), count - 1)
        batch.numbers.value = numbers[padded]
        batch.points.value = np.broadcast_to(points, count)[padded]
        for p, place in self.elements.places.items():
            own = rows[padded, place] if rows.ndim == 2 else rows[place]
            batch.truth[p].value = own.reshape(batch.truth[p].shape)
        self.statistic = batch.events.added_to(batch.toys.statistic, count)

    @property
    def truth(self) -> Array:
        """The values behind each toy, a row each."""
        rows = np.empty((self._count, self.elements.size))
        for p, place in self.elements.places.items():
            values = self._batch.toys.truth[p.name].data
            rows[:, place] = values.reshape(-1, p.size)[: self._count]
        return rows

    def _all_entries(self, rows: int) -> NDArray[np.int64]:
        return np.arange(self._count)

    def _wire(self, size: int, apart: bool) -> _Batch:
        axis = Axis("thrown toy", size)  # which leaves "toy" to the model
        numbers, points = variable(0.0, axis, "toy numbers"), variable(0.0, axis, "points")
        truth = {}
        for p in self._model.free:
            axes = [axis] * apart + [p.axis(name) for name in p.axes]
            values = np.broadcast_to(p.data, [a.size for a in axes])
            truth[p] = variable(values, axes, f"true {p.name}")
        key = {"seed": self._seed, "point": points}
        wired = _toys.wire(self._model, numbers, key, truth, self.device, **self._options)
        return _Batch(*wired, numbers, points, truth)
