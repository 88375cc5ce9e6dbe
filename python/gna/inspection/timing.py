"""Where the time goes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, cast

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.base.text import TextTable, amount, duration
from gna.graph.axes import described
from gna.graph.output import Node, Output
from gna.graph.sources import Parameter, Variable
from gna.graph.traversal import given_name, producers, reach

ROWS_PRINTED = 15


@dataclass(frozen=True)
class Cost:
    """`seconds` is without the copies, and `bytes` counts what was read and written."""

    calls: int
    seconds: float
    bytes: int
    to_device: int
    to_host: int
    copy_bytes: int
    copy_seconds: float


def _total(costs: Iterable[Cost | _core.Record]) -> Cost:
    listed = list(costs)
    return Cost(*(sum(getattr(cost, field.name) for cost in listed) for field in fields(Cost)))


class Profile:
    """A `Cost` for each node that ran, for each kind, and in total. The slowest come first."""

    def __init__(self) -> None:
        self.nodes: dict[Node, Cost] = {}
        self._ran_on: dict[Node, str] = {}

    def __enter__(self) -> Profile:
        _core.start_profile()
        return self

    def __exit__(self, *exception: object) -> None:
        records = {Node._of(record.node): record for record in _core.stop_profile()}
        self.nodes = _slowest_first({node: _total([r]) for node, r in records.items()})
        self._ran_on = {node: r.device if r.calls else node.device for node, r in records.items()}

    @property
    def kinds(self) -> dict[str, Cost]:
        costs: dict[str, list[Cost]] = {}
        for node, cost in self.nodes.items():
            costs.setdefault(node.kind, []).append(cost)
        return _slowest_first({kind: _total(listed) for kind, listed in costs.items()})

    @property
    def total(self) -> Cost:
        return _total(self.nodes.values())

    def _seconds(self) -> dict[int, float]:
        return {node._raw.id: _time(cost) for node, cost in self.nodes.items()}

    def _tables(self) -> list[TextTable]:
        total = self.total
        numbers = ("calls", "time", "share", "bytes", "to GPU", "to CPU", "copied", "copy time")

        def cells(cost: Cost) -> list[str]:
            return [
                *(str(cost.calls), duration(cost.seconds)),
                *(f"{_time(cost) / (_time(total) or 1):.1%}", amount(cost.bytes)),
                *(str(cost.to_device or ""), str(cost.to_host or "")),
                *(amount(cost.copy_bytes), duration(cost.copy_seconds)),
            ]

        def table(header: list[str], rows: list[tuple[list[str], Cost]]) -> TextTable:
            blank, rest = [""] * (len(header) - 1), [cost for _, cost in rows[ROWS_PRINTED:]]
            rows = rows[:ROWS_PRINTED] + [([f"{len(rest)} more", *blank], _total(rest))] * bool(
                rest
            )
            rows.append((["total", *blank], total))
            return TextTable([*header, *numbers], [[*w, *cells(c)] for w, c in rows], numbers)

        nodes = [([title(n._raw), n.kind, self._ran_on[n]], cost) for n, cost in self.nodes.items()]
        kinds = [([kind], cost) for kind, cost in self.kinds.items()]
        return [table(["node", "kind", "device"], nodes), table(["kind"], kinds)]

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def title(node: _core.Node) -> str:
    """An unnamed node is easier to recognise by its axes."""
    axes = described(node.outputs()[0].axes)
    return given_name(node) or f"#{node.id} ({', '.join(axes)})"


def _time(cost: Cost) -> float:
    return cost.seconds + cost.copy_seconds


def _slowest_first(costs: dict[Any, Cost]) -> dict[Any, Cost]:
    return dict(sorted(costs.items(), key=lambda entry: -_time(entry[1])))


class Workload:
    """Reading some outputs again after some sources have changed."""

    def __init__(self, outputs: Output | Iterable[Output], vary: Any, repeat: int) -> None:
        if not isinstance(repeat, int) or repeat < 1:
            raise WiringError(f"`repeat` must be a whole number from 1 up, not {repeat!r}.")
        self.outputs, self.repeat = _outputs(outputs), repeat
        nodes = reach(
            (o._raw.node for o in self.outputs), lambda n: () if n.frozen else producers(n)
        )
        sources = [node for node in nodes.values() if not node.input_names]
        if vary is not None:
            sources = [o._raw.node for o in _outputs(vary) if o._raw.node.id in nodes]
        consumers: dict[int, list[_core.Node]] = {key: [] for key in nodes}
        for node in nodes.values():
            for source in () if node.frozen else producers(node):
                consumers[source.id].append(node)
        changed = [n for _, n in sorted(reach(sources, lambda node: consumers[node.id]).items())]
        self.nodes = [node for node in changed if node.input_names and not node.frozen]
        self.settable = [node for node in sources if node.kind in ("Variable", "Parameter")]

    def run(self) -> None:
        for source in self.settable:
            _touch(source)
        for node in self.nodes:
            node.taint()
        for output in self.outputs:
            _ = output.data


def _outputs(given: Any) -> list[Output]:
    given = given.values() if isinstance(given, Mapping) else given
    listed = list(given) if isinstance(given, Iterable) else [given]
    for output in listed:
        if not isinstance(output, Output):
            raise WiringError(f"Expected an output or a parameter, but got {output!r}.")
    return cast("list[Output]", listed)


def _touch(node: _core.Node) -> None:
    """Set another value and the old one again, so that a GPU has to fetch it like a new one."""
    source = Variable(node.outputs()[0])
    value, limits = source.data, (-np.inf, np.inf)
    if isinstance(node, _core.Parameter):
        limits = Parameter._of(node).bounds
    try:
        source.value = np.clip(np.where(value < limits[1], value + 1, value - 1), *limits)
    finally:
        source.value = value


def profile(
    outputs: Output | Iterable[Output] | None = None, vary: Any = None, repeat: int = 10
) -> Profile:
    """Read the outputs `repeat` times, as if the sources in `vary`, or all, had changed each time.

    Without outputs it gives a context manager, which records what runs in its `with` block.

    >>> import gna
    >>> x = gna.Parameter("x", 1.0)
    >>> profile(gna.sin(x) + gna.sin(2 * x), repeat=3).kinds["Sin"].calls
    6
    """
    if outputs is None:
        return Profile()
    workload = Workload(outputs, vary, repeat)
    workload.run()  # The first run allocates and compiles.
    with Profile() as result:
        for _ in range(repeat):
            workload.run()
    return result
