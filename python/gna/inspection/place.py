"""Choosing a device for each node by timing both."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from gna import _core
from gna.base.errors import warn
from gna.base.runtime import cuda, info, precision
from gna.base.text import TextTable, duration
from gna.graph.output import Node, Output
from gna.graph.sources import variable
from gna.graph.traversal import producer
from gna.inspection.minimum_cut import HOST, Flow, choose, total_seconds
from gna.inspection.timing import Cost, Profile, Workload, title

_DEVICES = ("cpu", "cuda")
_PROBE_BYTES = (8, 2**23)


class Placement:
    """What `place` chose.

    devices: "cpu" or "cuda" for each node that was placed.
    seconds: the expected time of a read with copies, as "chosen" and all on "cpu" or on "cuda".
    """

    def __init__(self, times: dict[Node, tuple[float, float]], seconds: dict[str, float]) -> None:
        self.devices = {node: node.device for node in times}
        self.seconds = seconds
        self._times = times

    def __repr__(self) -> str:
        rows = [
            [title(node._raw), node.kind, *(duration(t) if t < math.inf else "" for t in both)]
            + [self.devices[node]]
            for node, both in self._times.items()
        ]
        table = TextTable(("node", "kind", "cpu", "cuda", "chosen"), rows, _DEVICES)
        totals = ", ".join(f"{name} {duration(t) or 0}" for name, t in self.seconds.items())
        return f"{table.text()}\n\na read, with copies: {totals}"


def place(outputs: Output | Iterable[Output], vary: Any = None, repeat: int = 5) -> Placement:
    """Switch the nodes between `vary` and the outputs to the devices that make a read fastest.

    Each is timed on both devices, `repeat` times. Without a GPU, it warns and all stay on the CPU.
    """
    workload = Workload(outputs, vary, repeat)
    before = [(node, node.function) for node in workload.nodes]
    if not (facts := info())["cuda_usable"]:
        warn(f"All nodes stay on the CPU, because no GPU can be used: {facts['cuda_reason']}")
        alone = {Node._of(n): (c.seconds, math.inf) for n, c in _time(workload, "cpu")}
        return Placement(alone, dict.fromkeys(("chosen", "cpu"), sum(t[0] for t in alone.values())))
    try:
        cpu, gpu = (_time(workload, device) for device in _DEVICES)
        copy_seconds = _time_copies(repeat)
    finally:
        for node, function in before:
            node.switch_function(function)

    times: dict[Hashable, tuple[float, float]] = {}
    views = {}
    for (node, on_cpu), (_, on_gpu) in zip(cpu, gpu, strict=True):
        offered = {device for _, device in node.functions}
        times[node.id] = (
            on_cpu.seconds if "cpu" in offered else math.inf,
            on_gpu.seconds if "cuda" in offered else math.inf,
        )
        if not on_cpu.bytes and len(node.ports) == 1:
            views[node.id] = node
    work = {key: both for key, both in times.items() if key not in views}
    flows = _flows(workload, views, copy_seconds)
    chosen = choose(work, flows)
    for node in workload.nodes:
        _switch(node, _DEVICES[producer(_viewed(node.outputs()[0], views)).id in chosen])

    splits = {
        "chosen": chosen,
        "cpu": {key for key in work if work[key][0] == math.inf},
        "cuda": {key for key in work if work[key][1] < math.inf},
    }
    seconds = {name: total_seconds(work, flows, split) for name, split in splits.items()}
    return Placement({Node._of(node): times[node.id] for node in workload.nodes}, seconds)


def _switch(node: _core.Node, device: str) -> None:
    offered = [name for name, where in node.functions if where == device]
    if offered and node.device != device:
        node.switch_function(offered[0])


def _profiles(workload: Workload) -> list[Profile]:
    workload.run()
    profiles = []
    for _ in range(workload.repeat):
        with Profile() as profile:
            workload.run()
        profiles.append(profile)
    return profiles


def _time(workload: Workload, device: str) -> list[tuple[_core.Node, Cost]]:
    """Each node's fastest run, with all that can be on this device."""
    for node in workload.nodes:
        _switch(node, device)
    profiles, idle = _profiles(workload), Cost(0, 0.0, 0, 0, 0, 0, 0.0)
    return [
        (node, min((p.nodes.get(Node._of(node), idle) for p in profiles), key=lambda c: c.seconds))
        for node in workload.nodes
    ]


def _time_copies(repeat: int) -> Callable[[int], float]:
    """Seconds for a copy of so many bytes: half of a round trip, on a line through two sizes."""
    seconds = []
    for size in _PROBE_BYTES:
        with cuda, precision("float64"):
            probe = Workload(-variable(np.zeros(size // 8), "element"), None, repeat)
        seconds.append(min(profile.total.copy_seconds for profile in _profiles(probe)) / 2)
    return lambda size: seconds[0] + max(seconds[1] - seconds[0], 0) * size / _PROBE_BYTES[1]


def _viewed(output: _core.Output, views: dict[int, _core.Node]) -> _core.Output:
    """The output whose memory this one is."""
    while (view := views.get(producer(output).id)) and view.ports[0]:
        output = view.ports[0]
    return output


def _flows(
    workload: Workload, views: dict[int, _core.Node], copy_seconds: Callable[[int], float]
) -> list[Flow]:
    """What does not change is copied only once, and so costs nothing."""
    producers: dict[int, Hashable] = {node.id: HOST for node in workload.settable}
    producers |= {node.id: node.id for node in workload.nodes}
    uses: list[tuple[_core.Output | None, Hashable]] = [(o._raw, HOST) for o in workload.outputs]
    uses += [(port, n.id) for n in workload.nodes if n.id not in views for port in n.ports]
    consumers: dict[Output, set[Hashable]] = {}
    for port, consumer in uses:
        if port and producer(array := _viewed(port, views)).id in producers:
            consumers.setdefault(Output(array), set()).add(consumer)
    flows = []
    for output, users in consumers.items():
        seconds = copy_seconds(output.size * output.dtype.itemsize)
        flows.append(Flow(producers[producer(output._raw).id], users, seconds, seconds))
    return flows
