"""What tells one model from another, in any process and on any device.

The structure is hashed. Numbers cannot be, since those that were computed differ by rounding from
one device or machine to the next. They are kept in short form, and compared with a tolerance.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.errors import EvaluationError
from gna.fitting.auxiliary import auxiliary_size
from gna.fitting.model import Model
from gna.graph.axes import Array
from gna.graph.function import Callback
from gna.graph.output import Output
from gna.graph.sources import Parameter
from gna.graph.traversal import SOURCES, arguments_of, given_name, reach

TOLERANCE = 1e-9
# Of an array's largest element: what cancellation may leave in place of a zero.
NOISE = 1e-12
SUMS = 256
NAMED = 3
_CONSTANTS = "its constants"


@dataclass(frozen=True)
class Fingerprint:
    """numbers: a row for each, with its value, its tolerance and its index in `labels`."""

    structure: str
    labels: list[str]
    numbers: Array

    def difference(self, other: Fingerprint) -> str | None:
        """Words like "other data", or None if the two stand for the same model."""
        if self.structure != other.structure or self.numbers.shape != other.numbers.shape:
            return "a different model (its graph, its precision, or the parameters that it fits)"
        (ours, room, owners), theirs = self.numbers.T, other.numbers[:, 0]
        with np.errstate(invalid="ignore"):
            same = (ours == theirs) | (abs(ours - theirs) <= room)
        same |= np.isnan(ours) & np.isnan(theirs)
        labels = list(dict.fromkeys(self.labels[int(k)] for k in owners[~same]))
        data = [label for label in labels if label.startswith("the data")]
        causes = [label for label in labels if label not in data and label != "what it computes"]
        if data and not causes:
            return f"different data ({_listed(data)})"
        if labels:
            return f"a different model{' and data' * bool(data)} ({_listed(causes or labels)})"
        return None


def _listed(labels: list[str]) -> str:
    return ", ".join(labels[:NAMED]) + ", and more" * (len(labels) > NAMED)


def fingerprint(model: Model) -> Fingerprint:
    """Names of nodes, labels, units and devices are no part of it."""
    taker = _Taker()
    roots = [model.statistic, *model._prediction.values(), *model._data.values()]
    parameters = [model.parameters[name] for name in sorted(model.parameters)]
    labels = {p._parameter.central.node.id: f'the centre of "{p.name}"' for p in parameters}
    labels |= {p._parameter.id: f'the parameter "{p.name}"' for p in parameters}
    for name, seen in model._data.items():
        labels = dict.fromkeys(reach([seen._raw.node]), f'the data of "{name}"') | labels

    order: dict[int, int] = {}
    calls_python = False
    for node in _ancestors_first([*roots, *parameters]):
        order[node.id] = len(order)
        name = given_name(node)
        label = labels.get(node.id) or (f'the node "{name}"' if name else _CONSTANTS)
        taker.words([x and (order[x.node.id], x.key[1]) for x in _inputs(node)])
        taker.node(node, label)
        calls_python |= node.recipe is not None and node.recipe[0] == "call"
    taker.words([(order[x._raw.node.id], x._key[1]) for x in roots])
    samples = list(model._data) if isinstance(model.data, Mapping) else []
    taker.words([samples, [p.name for p in model.free], sorted(model._certain)])
    if measured := auxiliary_size(model):  # so that no run goes on from toys that left them out
        taker.words(measured)
    taker.anything(model._held_elements, "the values that it fixes")
    taker.anything(model.starts, "its starts")

    # The code behind a node has no stable form, so it is judged by its results.
    for moved in [{}, _displaced(model)] if calls_python else [{}]:
        with model.parameters.temporarily(moved):
            for output in model._prediction.values():
                taker.numbers(_values(output), "what it computes")
            taker.numbers(1 + abs(_values(model.statistic)), "what it computes", 1e3 * TOLERANCE)
    return Fingerprint(taker.hash.hexdigest(), list(taker.labels), np.concatenate(taker.rows))


def _inputs(node: _core.Node) -> list[_core.Output | None]:
    return [] if node.frozen else arguments_of(node)


def _ancestors_first(roots: list[Output]) -> Iterator[_core.Node]:
    met: set[int] = set()
    waiting = [(root._raw.node, False) for root in reversed(roots)]
    while waiting:
        node, ready = waiting.pop()
        if ready:
            yield node
        elif node.id not in met:
            met.add(node.id)
            waiting.append((node, True))
            waiting += [(x.node, False) for x in _inputs(node) if x]


def _displaced(model: Model) -> dict[str, Any]:
    moved = {}
    for p in model.free:
        if p.choices is None:
            step = 0.07 * np.where(p.data == 0, 1.0, abs(p.data))
            lower, upper = p.bounds
            step = np.minimum(step, (upper - lower) / 3)
            moved[p.name] = p.data + np.where(p.data + step < upper, step, -step)
    return moved


def _values(output: Output) -> Array:
    try:
        return np.asarray(output.data, np.float64)
    except EvaluationError:
        return np.full(output.shape, np.nan)


class _Taker:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.labels: dict[str, int] = {}
        self.rows: list[Array] = []

    def words(self, plain: object) -> None:
        self.hash.update(ascii(plain).encode())

    def node(self, node: _core.Node, label: str) -> None:
        for output in node.outputs():
            self.anything([output.axes, output.dtype], label)
        if isinstance(node, _core.Parameter):
            p = Parameter._of(node)
            self.words([p.name, p._block and [q.name for q in p._block.members]])
            self.anything(
                [p.fixed, p.periodic, p.choices, p.correlation, p._block and p._block.matrix], label
            )
            for values in (p.data, node.sigma, node.lower, node.upper):
                self.numbers(values, label, noise=0)
        elif node.frozen or (node.kind in SOURCES and not node.input_names):
            for output in node.outputs():
                self.numbers(output.data(), label)
        else:
            recipe = list(node.recipe or ())
            if recipe[:1] == ["substitute"]:
                del recipe[2]  # the device
            self.anything([node.kind, recipe], label)

    def anything(self, given: object, label: str) -> None:
        if isinstance(given, _core.Axis):
            self.anything([given.name, given.size, given.labels, given.edges], label)
        elif isinstance(given, Callback):
            self.anything([given.own, given.result, given.elementwise], label)
        elif isinstance(given, Mapping):
            pairs = [(str(getattr(key, "name", key)), value) for key, value in given.items()]
            self.anything(sorted(pairs, key=lambda pair: pair[0]), label)
        elif isinstance(given, float | np.ndarray | np.floating):
            self.numbers(given, label)
        elif isinstance(given, list | tuple):
            if given and all(isinstance(entry, float) for entry in given):
                self.numbers(given, label)
                return
            self.words(len(given))
            for entry in given:
                self.anything(entry, label)
        else:
            self.words(given)

    def numbers(
        self, given: ArrayLike, label: str, tolerance: float = TOLERANCE, noise: float = NOISE
    ) -> None:
        values = np.asarray(given, np.float64).ravel()
        self.words(values.size)
        sizes = np.where(np.isfinite(values), abs(values), 0.0)
        if values.size > SUMS:
            self.hash.update(np.flatnonzero(~np.isfinite(values)).astype("<i8").tobytes())
            values, sizes = _weighted_sums(np.where(sizes > 0, values, 0.0), sizes)
        room = tolerance * sizes + noise * sizes.max(initial=0)
        owner = self.labels.setdefault(label, len(self.labels))
        self.rows.append(np.column_stack([values, room, np.full(values.size, owner)]))


def _weighted_sums(values: Array, sizes: Array) -> tuple[Array, Array]:
    """Of stretches, with the largest size in each. Uneven weights tell a permutation too."""
    starts = np.arange(SUMS) * values.size // SUMS
    mixed = np.arange(1, values.size + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    weights = (0.5 + mixed / 2.0**65) * np.where(mixed & np.uint64(1 << 32), 1, -1)
    return np.add.reduceat(values * weights, starts), np.maximum.reduceat(sizes, starts)
