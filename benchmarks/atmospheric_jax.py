"""The fit of examples/atmospheric.py in JAX, for atmospheric.py, which gives it the problem.

Bins and lengths are found beforehand. A whole Gauss-Newton step is one compiled function, in which
the probabilities see only the two oscillation parameters.
"""

from functools import partial
from typing import Any

import numpy as np
import timing
from appearance_jax import gauss_newton, in_blocks, time_fit
from oscillation_peers import (
    BEAM,
    earth_formula,
    flavour_states,
    jax_functions,
    overlap,
    path_lengths,
)
from timing import Results

FREE = ("sin2_theta23", "dm2_31")
COLUMNS = ("true_energy", "lepton_number", "initial", "final", "weight")


def prepare(given: Any, device: str) -> dict[str, Any]:
    seen = [np.digitize(given[x], given[f"{x}_edges"]) - 1 for x in ("energy", "cos_zenith")]
    cells = np.ravel_multi_index([given["sample"].astype(int), *seen], given["data"].shape)
    events = {name: given[name].astype(float) for name in COLUMNS} | {
        "cell": cells.astype(np.int32)
    }
    events |= {f"length {k}": x for k, x in enumerate(path_lengths(given["true_cos_zenith"]))}
    events |= {f"lever {k}": x for k, x in enumerate(given["levers"])}
    return in_blocks(events, device)


def jax(device: str, path: str) -> Results:
    jax = timing.load_jax(device)
    jnp, given, functions = jax.numpy, dict(np.load(path)), jax_functions(jax, device)
    formula, free = earth_formula(functions), len(FREE)
    start = np.r_[[given[name] for name in FREE], 0 * given["sigma"]]
    precision = np.r_[np.zeros(free), given["sigma"] ** -2]

    def listed(d: Any, stem: str) -> Any:
        return [column for name, column in d.items() if name.startswith(stem)]

    def probability(x: Any, d: Any) -> Any:
        mixing = [x[FREE.index(name)] if name in FREE else float(given[name]) for name in BEAM]
        states = list(zip(*flavour_states(jnp, mixing, d["lepton_number"]), strict=True))
        first, last = (
            [jnp.where(d[end] == 0, e, jnp.where(d[end] == 1, mu, tau)) for e, mu, tau in states]
            for end in ("initial", "final")
        )
        lengths = listed(d, "length")
        (arrived,) = formula(d["true_energy"], d["lepton_number"], lengths, mixing, [first])
        return overlap(last, arrived)

    def fill(x: Any, histograms: Any, d: Any) -> Any:
        """Add the weights and their derivatives."""
        levers = listed(d, "lever")
        scale = d["weight"] * jnp.exp(sum(a * b for a, b in zip(x[free:], levers, strict=True)))
        chance, linear = jax.linearize(partial(probability, d=d), x[:free])
        columns = [scale * chance, *(scale * linear(direction) for direction in jnp.eye(free))]
        columns += [columns[0] * lever for lever in levers]
        return [h.at[d["cell"]].add(c) for h, c in zip(histograms, columns, strict=True)], None

    @jax.jit
    def newton(x: Any, d: Any) -> Any:
        empty = [jnp.zeros(d["data"].size)] * (1 + len(start))
        (mu, *slopes), _ = jax.lax.scan(partial(fill, x), empty, d["events"])
        return gauss_newton(jax, mu, jnp.stack(slopes, -1), d["data"], x - start, precision)

    resident = jax.device_put({"events": prepare(given, device), "data": given["data"].ravel()})
    return time_fit(jax, newton, start, resident)


if __name__ == "__main__":
    timing.serve({"JAX": jax})
