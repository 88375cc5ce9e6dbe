"""The fit of examples/appearance.py in JAX, for appearance.py, which gives it the problem.

Bins and spline coefficients are found beforehand. A whole Gauss-Newton step is one compiled
function, in which the events see only the four oscillation parameters: the chain rule meets the
dials after the histogram.
"""

from functools import partial
from typing import Any

import numpy as np
import timing
from oscillation_peers import PHASE, POTENTIAL, jax_functions, matter_formula, matter_terms
from timing import Results

TOLERANCE = 1e-6  # of the estimated distance to the minimum, as in gna
MAX_STEPS = 50
CPU_BLOCK = 4096
CHANNELS = ((1, 0), (1, 1), (0, 0))  # mu to e, mu to mu, e to e
AXES = ("energy", "true_energy")


def spline_pieces(knots: Any, heights: Any) -> Any:
    """(dial, segment, power, bin) of natural splines on evenly spaced knots."""
    n, y = len(knots), np.moveaxis(heights.reshape(len(heights), -1, len(knots)), -1, 0)
    system = 4 * np.eye(n - 2) + np.eye(n - 2, k=1) + np.eye(n - 2, k=-1)
    c = np.zeros_like(y)
    c[1:-1] = np.tensordot(np.linalg.inv(system), 3 * np.diff(y, 2, axis=0), 1)
    slope = np.diff(y, axis=0) - (2 * c[:-1] + c[1:]) / 3
    return np.array([y[:-1], slope, c[:-1], np.diff(c, axis=0) / 3]).transpose(2, 1, 0, 3)


def prepare(given: Any, channel: tuple[int, int], device: str) -> dict[str, Any]:
    """A channel's events within the bins, with what does not depend on the parameters."""
    seen, real = (np.digitize(given[name], given[f"{name}_edges"]) - 1 for name in AXES)
    shape = (*given["data"].shape, *given["responses"].shape[1:3])
    keep = (seen >= 0) & (seen < shape[1]) & (real >= 0) & (real < shape[3])
    keep &= (given["initial"] == channel[0]) & (given["final"] == channel[1])
    energy, sign = given["true_energy"][keep], given["lepton_number"][keep]
    places = given["sample"], seen, given["mode"], real
    events = {
        "cell": np.ravel_multi_index([x[keep] for x in places], shape).astype(np.int32),
        "potential": POTENTIAL * given["density"] * energy * sign,
        "reach": PHASE * given["baseline"] / energy,
        "weight": given["weight"][keep],
        "sign": sign.astype(float),
    }
    return in_blocks(events, device)


def in_blocks(events: dict[str, Any], device: str) -> dict[str, Any]:
    """On the CPU, blocks that stay in the cache halve the time. The padding has no weight."""
    block = CPU_BLOCK if device == "cpu" else len(events["weight"])
    for name, column in events.items():
        mode: Any = "constant" if name == "weight" else "edge"
        events[name] = np.pad(column, (0, -len(column) % block), mode).reshape(-1, block)
    return events


def gauss_newton(jax: Any, mu: Any, jacobian: Any, n: Any, pull: Any, precision: Any) -> Any:
    """The statistic, the step, and the distance to the minimum."""
    value = 2 * (mu - n + jax.scipy.special.xlogy(n, n / mu)).sum() + precision @ pull**2
    gradient = (1 - n / mu) @ jacobian + precision * pull
    curvature = jacobian.T @ (jacobian / mu[:, None]) + jax.numpy.diag(precision)
    step = -jax.scipy.linalg.solve(curvature, gradient, assume_a="pos")
    return value, step, -gradient @ step


def time_fit(jax: Any, newton: Any, start: Any, resident: Any) -> Results:
    def fit() -> Results:
        x = start
        value, step, distance = jax.device_get(newton(x, resident))
        for evaluations in range(1, MAX_STEPS):
            if distance < TOLERANCE:
                return {"statistic": float(value), "values": x.tolist(), "evaluations": evaluations}
            trial = jax.device_get(newton(x + step, resident))
            if trial[0] < value:
                x, (value, step, distance) = x + step, trial
            else:
                step = step / 2
        raise SystemExit("the fit in JAX did not converge")

    first, result = timing.timed(fit)
    return {"first": first, "seconds": timing.median_time(lambda _: fit(), 0.5), **result}


def jax(device: str, path: str) -> Results:
    jax = timing.load_jax(device)
    jnp, given = jax.numpy, dict(np.load(path))
    formula = matter_formula(jax_functions(jax, device))
    knots, (s12, m21) = given["knots"], given["solar"]
    start, precision = given["start"], given["sigma"] ** -2
    bins, cells = given["data"].size, given["responses"][0, ..., 0].size

    def oscillated(mixing: Any, channel: Any, d: Any) -> Any:
        s13, s23, m32, delta = mixing
        terms = matter_terms(jnp, s12, s13, s23, delta, m21, m32 + m21)
        ee, mumu, even, odd = formula(d["potential"], d["reach"], terms)
        return d["weight"] * (even - d["sign"] * odd, mumu, ee)[CHANNELS.index(channel)]

    def fill(mixing: Any, channel: Any, histograms: Any, events: Any) -> Any:
        """Add the weights and their four derivatives."""
        weights, linear = jax.linearize(partial(oscillated, channel=channel, d=events), mixing)
        columns = weights, *(linear(direction) for direction in jnp.eye(4))
        return [h.at[events["cell"]].add(c) for h, c in zip(histograms, columns, strict=True)], None

    def responses(dials: Any, d: Any) -> Any:
        """Of each dial, with their slopes."""
        x = (dials - knots[0]) / (knots[1] - knots[0])
        segment = jnp.clip(jnp.floor(x), 0, len(knots) - 2)
        t = jnp.clip(x - segment, 0, 1)[:, None]
        a, b, c, e = d["pieces"][jnp.arange(len(x)), segment.astype(int)].transpose(1, 0, 2)
        slope = b + t * (2 * c + 3 * t * e)
        value = a + t * (b + t * (c + t * e)) + slope * ((x - segment)[:, None] - t)
        return value, slope / (knots[1] - knots[0])

    @jax.jit
    def newton(x: Any, d: Any) -> Any:
        histograms = [jnp.zeros(bins * cells)] * 5
        for channel, events in zip(CHANNELS, d["events"], strict=True):
            histograms, _ = jax.lax.scan(partial(fill, x[:4], channel), histograms, events)
        filled = jnp.stack(histograms, -1).reshape(bins, cells, 5)
        each, slopes = responses(x[4:], d)
        response = each.prod(0)
        summed = jnp.einsum("bck,c->bk", filled, response)
        mu = summed[:, 0]
        jacobian = jnp.hstack([summed[:, 1:], filled[..., 0] @ (response * slopes / each).T])
        return gauss_newton(jax, mu, jacobian, d["data"], x - start, precision)

    events = [prepare(given, channel, device) for channel in CHANNELS]
    pieces = spline_pieces(knots, given["responses"])
    resident = jax.device_put({"events": events, "pieces": pieces, "data": given["data"].ravel()})
    return time_fit(jax, newton, start, resident)


if __name__ == "__main__":
    timing.serve({"JAX": jax})
