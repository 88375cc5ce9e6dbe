"""Time what a node costs beyond its arithmetic: on scalars, in a long chain, and among siblings."""

from collections.abc import Iterator
from typing import Any

import timing
from timing import Results, Row, beside, duration, median_time, timed

SCALAR_NODES = 300  # dag-modelling recurses, and so cannot take a much longer chain
CHAINS = (10**3, 10**4, 10**5)
SIBLINGS = 500  # of five nodes each
ENERGIES = 100


def chain(count: int) -> tuple[Any, Any]:
    """x, times a factor and plus a term in turn."""
    import gna

    x = gna.Parameter("x", 1.0)
    factor, term = gna.constant(1.000001), gna.constant(0.001)
    last: gna.Output = x
    for k in range(count):
        last = last + term if k % 2 else last * factor
    return x, last


def tainting(x: Any, last: Any) -> float:
    def work(k: int) -> None:
        x.value = 1.0 + k % 2
        last.evaluate()

    return median_time(work)


def scalars() -> Results:
    x, last = chain(SCALAR_NODES)
    seconds = tainting(x, last)
    x.value = 3.0
    return {"seconds": seconds / SCALAR_NODES, "value": last.value}


def long_chain(count: int) -> Results:
    wire, ends = timed(lambda: list(chain(count)))
    seconds = {"wire": wire, "evaluate": tainting(*ends)}
    seconds["draw"], _ = timed(lambda: ends[1].draw(around=3))
    seconds["destroy"], _ = timed(ends.clear)
    return seconds


def siblings(device: str) -> Results:
    import numpy as np

    import gna

    energy = gna.constant(np.linspace(2, 8, ENERGIES), "energy")
    splitting = gna.Parameter("splitting", 3.0)
    random = np.random.default_rng(1)

    def term() -> gna.Output:
        phase = gna.constant(random.uniform(1, 2) / energy.data, "energy")
        flux = gna.constant(random.uniform(1, 2, ENERGIES), "energy")
        return flux * gna.sin(splitting * phase) ** 2

    with timing.scope(device):
        total = sum((term() for _ in range(SIBLINGS)), 0 * splitting)
    compiling, plan = timed(lambda: gna.plan(total, splitting))

    def planned(k: int) -> Any:
        return plan({splitting: 3.0 + k % 2})

    def lazily(k: int) -> Any:
        splitting.value = 3.0 + k % 2
        return total.data

    if not np.allclose(planned(1), lazily(1), rtol=1e-12, atol=0):
        raise SystemExit("The plan of the siblings differs from their lazy evaluation.")
    return {"lazy": median_time(lazily), "plan": median_time(planned), "compiling": compiling}


def tables(results: Results, device: str) -> Iterator[list[Row]]:
    ours, theirs = results["scalars"]["seconds"], results["dag-modelling"].get("seconds")
    yield [
        ("", "gna", "dag-modelling"),
        (
            "a tainted scalar node",
            duration(ours),
            beside(theirs, ours),
        ),
    ]
    stages = ("wire", "evaluate", "destroy")
    yield [
        ("a chain of", *(f"{stage}, a node" for stage in stages), "draw a neighbourhood"),
        *(
            (
                f"{count:,}",
                *(duration(seconds[s] / count) for s in stages),
                duration(seconds["draw"]),
            )
            for count, seconds in zip(CHAINS, results["chains"], strict=True)
        ),
    ]
    lazy, plan = results["siblings"]["lazy"], results["siblings"]["plan"]
    yield [
        ("", "in a plan", "node by node"),
        (f"{5 * SIBLINGS:,} small siblings", duration(plan), beside(lazy, plan)),
    ]


def main() -> int:
    options = timing.start(timing.parser(__doc__))
    results = {
        "scalars": scalars(),
        "dag-modelling": timing.run_job(
            options.peer_python, "overhead_peer.py", "dag-modelling", SCALAR_NODES
        ),
        "chains": [long_chain(count) for count in CHAINS],
        "siblings": siblings(options.device),
    }
    timing.publish(options, results, *tables(results, options.device))
    ours = results["scalars"]["value"]
    if abs(results["dag-modelling"].get("value", ours) - ours) > 1e-12:
        raise SystemExit("dag-modelling's chain gives another value.")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
