"""One contestant on one model, in a process of its own, which run.py starts and may stop."""

import json
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import timing
from timing import Results, median_time, timed

from suite.models import MODELS


def measure(method: str, wire: Callable[[], Any]) -> Iterator[Results]:
    """Each figure as soon as it is known, so that a job that is stopped leaves those before it."""
    wiring, contestant = timed(wire)
    first_fit, _ = timed(contestant.fit)
    yield {"wiring": wiring, "first_fit": first_fit, **contestant.minimum()}
    if first_fit < 2:
        yield {"fit": median_time(lambda _: contestant.fit(), 0.1)}
    else:
        once, _ = timed(contestant.fit)
        yield {"fit": once if once > 0.2 else median_time(lambda _: contestant.fit(), 0.1)}
    if method == "L-BFGS-B":  # It has compiled the gradient already, and its errors may not end.
        yield {"gradient": median_time(contestant.gradient(), 0.05)}
    errors, sigmas = timed(contestant.errors)
    memory = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    first = wiring + first_fit + errors
    yield {"errors": errors, "first": first, "sigmas": sigmas.tolist(), "memory": memory}
    if method == "gna":  # Last, since the gradient's own plan is no part of the first answer.
        yield {"gradient": median_time(contestant.gradient(), 0.05)}


def library(method: str, device: str, threads: int, scopes: ExitStack) -> Callable[..., Any]:
    """Imports it and starts the device, neither of which is timed."""
    if method == "gna":
        import gna
        from suite import with_gna

        gna.set_threads(threads)
        scopes.enter_context(timing.scope(device))
        (gna.constant([1.0], "x") + 1).evaluate()
        return with_gna.Contestant
    (timing.load_jax(device).numpy.ones(1) + 1).block_until_ready()
    from suite import with_jax

    return partial(with_jax.Contestant, method=method)


def main() -> None:
    report, method, name, size, style, device, threads = sys.argv[1:]
    with Path(report).open("w", buffering=1) as lines, ExitStack() as scopes:
        try:
            contestant = library(method, device, int(threads), scopes)
            problem, formula = MODELS[name].prepare(size)
            with suppress(OSError):  # Linux then forgets the peak memory of making the data.
                Path("/proc/self/clear_refs").write_text("5")
            for figures in measure(method, partial(contestant, problem, formula, style)):
                print(json.dumps(figures), file=lines)
        except ImportError as error:
            print(json.dumps({"stopped": "skipped", "reason": str(error)}), file=lines)
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            exhausted = "MemoryError" in reason or "out of memory" in reason.lower()
            stopped = "out of memory" if exhausted else "failed"
            print(json.dumps({"stopped": stopped, "reason": reason}), file=lines)


if __name__ == "__main__":
    main()
