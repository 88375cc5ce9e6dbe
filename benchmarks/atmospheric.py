"""Time the fit of examples/atmospheric.py, a million events through the Earth, beside JAX."""

import runpy
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import timing
from appearance import EVENTS, compare, time_fit
from timing import Results

EXAMPLE = Path(__file__).parents[1] / "examples/atmospheric.py"


def measure(device: str, problem: Path) -> Results:
    """Also writes the problem for the peer."""
    import numpy as np

    example: Any = SimpleNamespace(**runpy.run_path(str(EXAMPLE)))
    simulation = example.simulate(EVENTS)
    with timing.scope(device):
        model = example.build(simulation)
    np.savez(
        problem,
        **simulation,
        **example.KNOWN | example.START,
        levers=example.levers(simulation),
        sigma=list(example.FLUX_SIGMAS.values()),
        data=model.data.data,
        energy_edges=example.SEEN.edges,
        cos_zenith_edges=example.ZENITH.edges,
    )
    return time_fit(model, device)


if __name__ == "__main__":
    raise SystemExit(compare(__doc__, measure, "atmospheric_jax.py"))
