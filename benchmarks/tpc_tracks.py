"""Time the TPC tracker, from clusters to tracks in host memory.

The events are generated lead collisions in ALICE, with scattering and 10% noise, and their
clusters are in random order. A GPU gets a stream of them, and must find the CPU's tracks.
"""

import os
import sys
from collections import deque
from itertools import repeat
from typing import Any

import numpy as np
import timing

TRACKS = (2_000, 6_000, 20_000)
# About 32 central collisions, to keep all of a GPU's lanes busy.
GPU_CLUSTERS = 10**8


def measure(tracker: Any, tracks: int, device: str, threads: int, profile: bool) -> timing.Results:
    import gna
    from gna.models import tpc

    clusters, truth = tpc.simulate_clusters(1, "alice", particles=tracks)
    # A chunk never spans two tables, so each holds as much as a central collision.
    table = gna.Table.concatenate([clusters] * (TRACKS[-1] // tracks if device == "cuda" else 1))
    copies = GPU_CLUSTERS // len(table) if device == "cuda" else threads
    seconds = timing.median_time(lambda _: deque(tracker.stream(repeat(table, copies)), maxlen=0))
    latency, found = timing.timed(lambda: tracker(clusters))
    rate, occupancy = len(table) * copies / seconds, tracker.occupancy(clusters)
    print(f"{tracks} tracks: {rate:.3g} clusters/s, occupancy {occupancy:.1%}", file=sys.stderr)
    if device == "cuda" and tracks == TRACKS[0]:
        expected = tpc.Tracker("alice", device="cpu")(clusters)
        if not np.array_equal(found.hits["hit"], expected.hits["hit"]):
            raise SystemExit("The GPU's tracks differ from the CPU's.")
    if profile:
        with gna.profile() as nodes:
            tracker(clusters)
        print(nodes, end="\n\n", flush=True)
    quality = tpc.quality(found, clusters, truth, "alice")
    return {
        "clusters": len(clusters),
        "clusters_per_second": rate,
        "one_event_seconds": latency,
        "occupancy": occupancy,
        **{name: getattr(quality, name) for name in ("efficiency", "clone_rate", "ghost_rate")},
    }


def main() -> None:
    parser = timing.parser(__doc__, peers=False)
    parser.add_argument(
        "--profile", action="store_true", help="time each node on the largest event"
    )
    options = timing.start(parser)
    import gna
    from gna.models import tpc

    device = options.device
    # A GPU's lanes copy on the host's cores.
    gna.set_threads(options.threads if device == "cpu" else os.cpu_count() or 1)
    with timing.scope(device):
        tracker = tpc.Tracker("alice")
    results = {
        str(n): measure(tracker, n, device, options.threads, options.profile and n == TRACKS[-1])
        for n in TRACKS
    }
    shares = ("occupancy", "efficiency", "clone_rate", "ghost_rate")
    rows = [
        ["tracks", "clusters", "a second", "one event", "occupancy", "found", "clones", "ghosts"]
    ]
    for tracks, found in results.items():
        rates = [f"{found['clusters']:,}", f"{found['clusters_per_second']:.3g}"]
        latency = timing.duration(found["one_event_seconds"])
        rows.append([tracks, *rates, latency, *(f"{found[name]:.1%}" for name in shares)])
    smallest, *_, largest = (found["clusters_per_second"] for found in results.values())
    growth = [["a cluster's time, largest event over smallest", f"{smallest / largest:.2f}"]]
    timing.publish(options, results, rows, growth)


if __name__ == "__main__":
    main()
