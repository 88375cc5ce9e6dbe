"""The fastest split of a graph between two devices, as a minimum cut.

H. S. Stone, IEEE Trans. Softw. Eng. 3, 85 (1977). The source's side of the cut is the CPU, and each
cost is an edge that is cut exactly when that cost has to be paid.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

# Stands for Python, which sets sources and reads results on the CPU.
HOST = "host"
_GPU = "gpu"
# In the network's nanoseconds, which are integers so that the flow is exact.
_NEVER = 10**30


@dataclass(frozen=True)
class Flow:
    """An array. It is copied once if any of its consumers is on the other device."""

    producer: Hashable
    consumers: Collection[Hashable]
    upload: float
    download: float


Times = Mapping[Hashable, tuple[float, float]]


def total_seconds(times: Times, flows: Sequence[Flow], on_gpu: Collection[Hashable]) -> float:
    seconds = sum(both[node in on_gpu] for node, both in times.items())
    for flow in flows:
        side = flow.producer in on_gpu
        if any((consumer in on_gpu) != side for consumer in flow.consumers):
            seconds += flow.download if side else flow.upload
    return seconds


def choose(times: Times, flows: Sequence[Flow]) -> set[Hashable]:
    """The nodes to run on the GPU, from their seconds on (CPU, GPU). A tie goes to the CPU."""
    network = _Network()
    for node, (cpu, gpu) in times.items():
        network.add(HOST, node, gpu)
        network.add(node, _GPU, cpu)
    for k, flow in enumerate(flows):
        # Several consumers meet in a junction for each direction, so that they share one copy.
        shared = len(flow.consumers) != 1
        up, down = [("up", k), ("down", k)] if shared else [*flow.consumers] * 2
        network.add(flow.producer, up, flow.upload)
        network.add(down, flow.producer, flow.download)
        for consumer in flow.consumers if shared else ():
            network.add(up, consumer, float("inf"))
            network.add(consumer, down, float("inf"))
    while HOST in (distances := network.distances_to_gpu()):
        network.saturate(distances)
    return {node for node in times if node in distances}


class _Network:
    """Dinic's maximum flow. `spare[a][b]` is what more can flow from a to b."""

    def __init__(self) -> None:
        self.spare: dict[Hashable, dict[Hashable, int]] = {_GPU: {}}

    def add(self, tail: Hashable, head: Hashable, seconds: float) -> None:
        self.spare.setdefault(head, {}).setdefault(tail, 0)
        edges = self.spare.setdefault(tail, {})
        edges[head] = edges.get(head, 0) + round(min(seconds * 1e9, _NEVER))

    def distances_to_gpu(self) -> dict[Hashable, int]:
        distances: dict[Hashable, int] = {_GPU: 0}
        queue: list[Hashable] = [_GPU]
        for head in queue:
            for tail in self.spare[head]:
                if tail not in distances and self.spare[tail][head]:
                    distances[tail] = distances[head] + 1
                    queue.append(tail)
        return distances

    def saturate(self, distances: Mapping[Hashable, int]) -> None:
        """Fill every shortest path."""
        untried = {
            tail: [head for head in self.spare[tail] if distances.get(head) == distance - 1]
            for tail, distance in distances.items()
        }
        path: list[Hashable] = [HOST]
        while path:
            tail = path[-1]
            if tail == _GPU:
                edges = list(zip(path, path[1:], strict=False))
                flow = min(self.spare[a][b] for a, b in edges)
                for a, b in edges:
                    self.spare[a][b] -= flow
                    self.spare[b][a] += flow
                path = [HOST]
            elif not untried[tail]:
                path.pop()
            elif self.spare[tail][head := untried[tail][-1]] and (head == _GPU or untried[head]):
                path.append(head)
            else:
                untried[tail].pop()
