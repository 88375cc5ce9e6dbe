"""Time the fit of examples/appearance.py, a million events and 54 parameters, beside JAX."""

import runpy
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import timing
from timing import Results, beside, duration, median_time, timed

EVENTS = 1_000_000
EXAMPLES = Path(__file__).parents[1] / "examples"
Describe = Callable[[Any, Any, Any], dict[str, Any]]


def for_the_peer(example: Any, simulation: Any, model: Any) -> dict[str, Any]:
    import numpy as np

    return {
        "true_energy_edges": example.REAL.edges,
        "knots": example.KNOTS,
        "baseline": example.BASELINE,
        "density": example.DENSITY,
        "solar": list(example.SOLAR.values()),
        "start": np.hstack([p.value for p in model.free]),
        "sigma": np.hstack([np.inf if p.sigma is None else p.sigma for p in model.free]),
    }


def measure(name: str, describe: Describe, device: str, problem: Path) -> Results:
    """Also writes the problem for the peer."""
    import numpy as np

    example: Any = SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))
    simulation = example.simulate(EVENTS)
    with timing.scope(device):
        model = example.build(simulation)
    own = describe(example, simulation, model)
    np.savez(problem, **simulation, **own, data=model.data.data, energy_edges=example.SEEN.edges)
    return time_fit(model, device)


def time_fit(model: Any, device: str) -> Results:
    import numpy as np

    first, result = timed(model.fit)
    if not result.converged or result.device != device:
        raise SystemExit(f"the fit ran on {result.device} and ended with: {result.status}")
    seconds = median_time(lambda _: model.fit(), 0.5)
    errors, sigmas = timed(lambda: result.errors)
    return {
        "first": first,
        "seconds": seconds,
        "errors": errors,
        "evaluations": result.evaluations,
        "statistic": result.statistic,
        "values": np.hstack(list(result.values.values())).tolist(),
        "sigmas": np.hstack(list(sigmas.values())).tolist(),
    }


def compare(description: str | None, name: str, describe: Describe) -> int:
    options = timing.start(timing.parser(description))
    with tempfile.TemporaryDirectory() as scratch:
        problem = Path(scratch) / "problem.npz"
        ours = measure(name, describe, options.device, problem)
        jax = timing.run_job(options.peer_python, f"{name}_jax.py", "JAX", options.device, problem)
    seconds, first = ours["seconds"], ours["first"]
    rows = [
        ("work", "gna", "JAX"),
        ("fit", duration(seconds), beside(jax.get("seconds"), seconds)),
        ("  the first one, with compiling", duration(first), beside(jax.get("first"), first)),
        ("  exact errors, with compiling", duration(ours["errors"])),
        ("  evaluations", str(ours["evaluations"]), str(jax.get("evaluations", ""))),
        ("  -2 ln L", f"{ours['statistic']:.5f}", f"{jax['statistic']:.5f}" if jax else ""),
    ]
    agree = True
    if jax:
        columns = zip(jax["values"], ours["values"], ours["sigmas"], strict=True)
        off = max(abs(theirs - value) / sigma for theirs, value, sigma in columns)
        agree = off < 0.01 and abs(jax["statistic"] - ours["statistic"]) < 1e-4
        rows.append(("  distance from gna's", "", timing.agreement(f"{off:.1e} sigma", agree)))
    timing.publish(options, {"gna": ours, "JAX": jax}, rows)
    return int(not agree)


if __name__ == "__main__":
    raise SystemExit(compare(__doc__, "appearance", for_the_peer))
