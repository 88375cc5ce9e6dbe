"""Time the fit of examples/atmospheric.py, a million events through the Earth, beside JAX."""

from typing import Any

from appearance import compare


def for_the_peer(example: Any, simulation: Any, model: Any) -> dict[str, Any]:
    return {
        **example.KNOWN,
        **example.START,
        "levers": example.levers(simulation),
        "sigma": list(example.FLUX_SIGMAS.values()),
        "cos_zenith_edges": example.ZENITH.edges,
    }


if __name__ == "__main__":
    raise SystemExit(compare(__doc__, "atmospheric", for_the_peer))
