"""Time the straw tube finder and its automaton, from hits to results in host memory.

The events are generated ones of 110 hits and, if $GNA_STT_DATA names its folder, those of
PandaRoot's sample, each repeated in shuffled order. With several threads on the CPU, one thread is
timed too. The automaton's peer labels the same cells with SciPy.
"""

import os
import resource
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import timing

# Events for about half a second of one core, and of an H100.
EVENTS = {"cpu": 10_000, "cuda": 2_000_000}
# J. Schumann (2015), in events a second: an i7-3770, and a GTX 750 Ti in batches.
PUBLISHED = {("cpu", "automaton"): 210, ("cpu", "finder"): 130, ("cuda", "automaton"): 22_000}


def sources() -> Iterator[tuple[str, Any, Any]]:
    from gna.models import stt

    yield "110 hits", stt.panda(), stt.simulate_hits(5000).hits
    if "GNA_STT_DATA" in os.environ:
        folder = Path(os.environ["GNA_STT_DATA"])
        geometry = stt.read_geometry(folder / "TubeCoordinates.csv", folder / "TubeNeighbors.csv")
        yield "sample", geometry, stt.read_hits(folder / "HitCoordinates_ev0-99.csv.gz").hits


def repeated(hits: Any, events: int) -> Any:
    from gna import Table

    sizes = np.diff(hits.offsets)
    order = np.random.default_rng(0).permutation(np.resize(np.flatnonzero(sizes), events))
    offsets = np.concatenate([[0], np.cumsum(sizes[order])])
    rows = np.repeat((hits.offsets[order] - offsets[:-1]).astype(np.int32), sizes[order])
    rows += np.arange(len(rows), dtype=np.int32)
    forms = {"tube": np.int32, "radius": np.float32}
    return Table({name: hits[name].astype(form)[rows] for name, form in forms.items()}, offsets)


def seconds(stream: Callable[[Any], Iterable[Any]], hits: Any) -> float:
    return timing.median_time(lambda _: deque(stream(hits), maxlen=0), budget=1)


def scipy_labels(geometry: Any, hits: Any) -> Any:
    """The lowest tube of each hit's tracklet or blob. It leaves the multi-states out."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    tubes, counts = len(geometry), np.diff(geometry.neighbour_offsets)
    event = np.repeat(np.arange(len(hits.offsets) - 1), np.diff(hits.offsets))
    keys, cell_of_hit = np.unique(
        event * tubes + geometry.positions(hits["tube"]), return_inverse=True
    )
    cells = np.full((len(hits.offsets) - 1) * tubes, -1, np.int32)
    cells[keys] = np.arange(len(keys))
    tube = keys % tubes
    first = np.repeat(np.arange(len(keys)), counts[tube])
    places = (
        np.arange(len(first))
        + (geometry.neighbour_offsets[tube + 1] - np.cumsum(counts[tube]))[first]
    )
    second = cells[(keys - tube)[first] + geometry.neighbours[places]]
    first, second = first[second >= 0], second[second >= 0]
    ambiguous = np.bincount(first, minlength=len(keys)) > 2
    alike = (ambiguous[first] == ambiguous[second]) & (first < second)
    graph = coo_array((np.ones(alike.sum(), bool), (first[alike], second[alike])), (len(keys),) * 2)
    component = connected_components(graph, directed=False)[1]
    return geometry.ids[tube[np.unique(component, return_index=True)[1]]][component[cell_of_hit]]


def measure(
    geometry: Any, distinct: Any, device: str, threads: int, strain: bool
) -> timing.Results:
    import gna
    from gna.models import stt

    gna.set_threads(threads)
    events = EVENTS[device] * (threads if device == "cpu" else 1)
    hits = repeated(distinct, events)
    with timing.scope(device):
        finder = stt.Tracker(geometry)
        source = gna.table(gna.Table({"tube": np.empty(0, np.int32)}, [0]), "hit")
        automaton = gna.stream(finder.wire_automaton(source), source)
    few = hits[:1000]
    if not np.array_equal(automaton.collect(few)["hits"]["label"], scipy_labels(geometry, few)):
        raise SystemExit("The automaton's labels differ from SciPy's.")
    results = {
        "automaton": events / seconds(automaton, hits),
        "scipy": 1000 / timing.median_time(lambda _: scipy_labels(geometry, few)),
        "finder": events / (usual := seconds(finder.stream, hits)),
    }

    if not strain:
        return results
    radius = np.random.default_rng(0).random(len(geometry), np.float32) * geometry.radius
    full = gna.Table({"tube": geometry.ids, "radius": radius}, [0, len(geometry)])
    spoilt = gna.Table.concatenate([hits[: events // 2], full, hits[events // 2 :]])
    results["with_full_event"] = seconds(finder.stream, spoilt) / usual
    results["full_event_seconds"] = seconds(finder.stream, full)
    for factor in (1, 10):
        deque(finder.stream(repeat(hits, factor)), maxlen=0)
        host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        results[f"megabytes_{factor}"] = (
            host + (gna.gpu_memory().used + gna.gpu_memory().cached) / 2**20
        )
    return results


def main() -> None:
    options = timing.start(timing.parser(__doc__, peers=False))
    device, results = options.device, {}
    # A GPU's lanes copy on the host's cores.
    threads = options.threads if device == "cpu" else os.cpu_count() or 1
    scaling = device == "cpu" and threads > 1
    rates = [["events", "stage", "a second", "published", "SciPy, one core", "of linear"]]
    others = [["events", "all tubes firing", "it slows the run by", "peak MB", "for ten times"]]
    for name, geometry, distinct in sources():
        print(f"running {name}", file=sys.stderr)
        strain = not results and not scaling
        alone = measure(geometry, distinct, device, 1, False) if scaling else None
        found = results[name] = measure(geometry, distinct, device, threads, strain) | {
            "alone": alone
        }
        for stage in ("automaton", "finder"):
            rate, published = found[stage], PUBLISHED.get((device, stage))
            one = (alone or found)[stage]
            rates.append(
                [
                    name,
                    stage,
                    f"{rate:,.0f}",
                    f"{rate / published:,.0f}x" if published else "",
                    f"{rate / found['scipy']:,.1f}x" if stage == "automaton" else "",
                    f"{rate / one / threads:.0%} of {one:,.0f}" if alone else "",
                ]
            )
        if not strain:
            continue
        others.append(
            [
                name,
                timing.duration(found["full_event_seconds"]),
                f"{found['with_full_event'] - 1:.0%}",
                *(f"{found[f'megabytes_{factor}']:,.0f}" for factor in (1, 10)),
            ]
        )
    timing.publish(options, results, rates, *[others] * (not scaling))


if __name__ == "__main__":
    main()
