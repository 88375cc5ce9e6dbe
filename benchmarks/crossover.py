"""Find the size from which the GPU beats the CPU on one node, copies in and out included."""

from collections.abc import Callable
from typing import Any

import timing
from timing import duration, median_time

SIZES = [2**k for k in range(8, 25, 2)]
BINS = 256


def transformations() -> dict[str, Callable[[Any], Any]]:
    """Each takes energies in MeV, along "bin" and "row"."""
    import numpy as np
    from oscillation_peers import BEAM, BEAM_BASELINE, DENSITY, REACTOR, REACTOR_BASELINE

    import gna

    bins = gna.Axis("bin", edges=np.linspace(2, 8, BINS + 1))
    smearing = gna.constant(gna.resolution_matrix(0.01, 0.03, 0.01, bins).data, [bins, bins.primed])
    knots = np.linspace(2, 8, 50)
    beam: Any = BEAM
    return {
        "exp": gna.exp,
        "sum": lambda e: e.sum(),
        "interpolate": lambda e: gna.interpolate(e, knots, np.sin(knots), over="knot"),
        "histogram": lambda e: gna.histogram({gna.Axis("e", edges=knots): e}, over=e.axes),
        "smearing": lambda e: gna.matvec(smearing, e, over="bin"),
        "survival": lambda e: gna.survival(e, REACTOR_BASELINE, **REACTOR),
        "matter": lambda e: gna.oscillation(
            500 * e, BEAM_BASELINE, "mu", "e", density=DENSITY, **beam
        ),
    }


def seconds(wire: Callable[[Any], Any], size: int, device: str) -> float:
    import numpy as np

    import gna

    shape = sorted([("row", size // BINS), ("bin", BINS)], key=lambda axis: axis[1])
    values = np.random.default_rng(1).uniform(2, 8, (2, *(n for _, n in shape)))
    energy = gna.variable(values[1], [name for name, _ in shape])
    with timing.scope(device):
        plan = gna.plan(wire(energy), energy)
    return median_time(lambda k: plan({energy: values[k % 2]}), budget=0.02)


def main() -> int:
    made = timing.parser(__doc__, peers=False)
    made.set_defaults(device="cuda")
    options = timing.start(made)
    results = {
        name: {device: [seconds(wire, n, device) for n in SIZES] for device in ("cpu", "cuda")}
        for name, wire in transformations().items()
    }
    rows = [("", "the GPU wins from", f"CPU at {SIZES[-1]:,}", "GPU")]
    for name, times in results.items():
        lost = [n for n, cpu, gpu in zip(SIZES, *times.values(), strict=True) if cpu <= gpu]
        won = [n for n in SIZES if n > max(lost, default=0)]
        first = f"{won[0]:,}" if won else "never"
        rows.append((name, first, duration(times["cpu"][-1]), duration(times["cuda"][-1])))
    timing.publish(options, {"sizes": SIZES, **results}, rows)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
