"""Time the TPC digitizer, from steps to digits in host memory, with every effect switched on.

The events are central gold collisions of about 1e7 electrons, in MPD. The peer is the same model in
NumPy or CuPy. It is spared the truth labels and the ledger, and its sums are float32.
"""

import os
import sys
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import timing

EVENTS = {"cpu": 2, "cuda": 64}
PEERS = {"cpu": "numpy", "cuda": "cupy"}
ATTACHMENT = 5e-4


def distortion() -> Any:
    """A swirl of up to 0.2 cm, and as much along z, that grows with the drift."""
    from gna.models import tpc

    axes = np.linspace(-130, 130, 27), np.linspace(-130, 130, 27), np.linspace(-170, 170, 35)
    x, y, z = np.meshgrid(*axes, indexing="ij")
    size = 0.2 * (1 - abs(z) / 170) / 130
    return tpc.Distortion(*axes, np.stack([-y * size, x * size, np.hypot(x, y) * size], -1))


def peer(options: Any, digitizer: Any, event: Any) -> timing.Results:
    geometry = digitizer.geometry
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(
            path := Path(scratch) / "event.npz",
            **event.columns,
            **{name: parameter.value for name, parameter in digitizer.parameters.items()},
            cluster_sizes=digitizer.gas.cluster_sizes,
            displacement=distortion().displacement,
            row_edges=np.append(geometry.row_centres - geometry.row_heights / 2, 119.5),
            pads=geometry.pads,
        )
        return timing.run_job(options.peer_python, "digitizer_peer.py", PEERS[options.device], path)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--profile", action="store_true", help="also print each node's time")
    parser.add_argument("--no-peer", action="store_true")
    options = timing.start(parser)
    import gna
    from gna.models import tpc

    device = options.device
    # A GPU's lanes copy on the host's cores.
    gna.set_threads(options.threads if device == "cpu" else os.cpu_count() or 1)
    distinct = tpc.simulate_steps(2).steps
    count = EVENTS[device] * (options.threads if device == "cpu" else 1)
    repeated = gna.Table.concatenate(distinct.event(k % 2) for k in range(count))
    steps = tpc.numbered(gna.Table(repeated.columns, repeated.offsets))
    with timing.scope(device):
        digitizer = tpc.Digitizer(distortion=distortion(), parameters={"attachment": ATTACHMENT})
        chain = tpc.Chain(digitizer, tpc.Tracker())

    def run(events: Any) -> None:
        deque(digitizer.stream(events), maxlen=0)

    digits, ledger = digitizer(steps[:1])
    one = int(ledger["created"][0])
    electrons = sum(int(part.ledger["created"].sum()) for part in digitizer.stream(steps))
    rate = electrons / timing.median_time(lambda _: run(steps), budget=1)
    alone = one / timing.median_time(lambda _: run(steps[:1]), budget=0.3)
    began = time.process_time()
    run(steps)
    results = {
        "electrons_an_event": one,
        "digits_an_event": len(digits),
        "electrons_per_second": rate,
        "one_event_electrons_per_second": alone,
        "electrons_per_cpu_second": electrons / (time.process_time() - began),
    }
    print(f"{rate:.3g} electrons/s", file=sys.stderr)
    if options.profile:
        with gna.profile() as profile:
            run(steps[:2])
        print(f"Two events:\n{profile}\n", flush=True)
    seconds = timing.median_time(lambda _: deque(chain.stream(steps), maxlen=0), budget=0.5)
    results["chain_electrons_per_second"] = electrons / seconds
    print(f"{electrons / seconds:.3g} electrons/s on to tracks", file=sys.stderr)

    each = rate / (options.threads if device == "cpu" else 1)
    rows = [
        [f"{one:,} electrons, {len(digits):,} digits", "electrons/s"],
        [f"{count} events", f"{rate:.3g}"],
        ["one event", f"{alone:.3g}"],
        ["on to tracks", f"{results['chain_electrons_per_second']:.3g}"],
        ["by the host's CPU time", f"{results['electrons_per_cpu_second']:.3g}"],
    ]
    if theirs := {} if options.no_peer else peer(options, digitizer, distinct.event(0)):
        ours = {"digits": len(digits), "counts": float(digits["amplitude"].sum(dtype=float))}
        for name, value in ours.items():
            if abs(theirs[name] / value - 1) > 0.01:
                raise SystemExit(f"The peer has {theirs[name]:g} {name}, and gna {value:g}.")
        results["peer_electrons_per_second"] = peer_rate = one / theirs["seconds"]
        ratio = each / peer_rate
        rows.append([PEERS[device], f"{peer_rate:.3g} ({ratio:.1f}x)"])
    timing.publish(options, results, rows)


if __name__ == "__main__":
    main()
