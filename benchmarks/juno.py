"""Time JUNO's design set-up on the CPU, and with --device cuda on the GPU beside it."""

from typing import Any

import timing
from timing import Results, beside, duration, median_time, timed

POINTS = 1000
WORK = {
    "lazy": "prediction after dm2_31 changes",
    "plan": "  the same in a plan",
    "batch": f"  each of {POINTS} at once",
    "scale": "prediction after the energy scale changes",
    "fit": "fit, started in both orderings",
    "sensitivity": "wiring, covariance and sensitivity, with planning",
}


def measure(device: str) -> Results:
    import numpy as np

    import gna
    from gna.models import juno

    def lazily(parameter: gna.Parameter, step: float) -> float:
        nominal = parameter.value

        def work(k: int) -> Any:
            parameter.value = nominal + step * (k % 2)
            return model.prediction.data

        with model.parameters.temporarily():
            return median_time(work)

    with timing.scope(device):
        wiring, model = timed(juno.build)
        fits, found = timed(lambda: juno.sensitivity(model))
    dm2_31 = model.parameters["dm2_31"]
    plan = gna.plan(model.prediction, model.free)
    results = {
        "lazy": lazily(dm2_31, 1e-6),
        "plan": median_time(lambda k: plan({dm2_31: 2.5e-3 + 1e-9 * k})),
        "scale": lazily(model.parameters["juno.energy_scale"], 1e-3),
        "fit": median_time(lambda _: model.fit(start={"dm2_31": -2.5e-3})),
        "sensitivity": wiring + fits,
        "delta_chi2": found.ordering_delta_chi2,
        "prediction": plan().tolist(),
    }
    points = gna.constant(np.linspace(2.4e-3, 2.6e-3, POINTS), "point")
    return results | {"batch": median_time(lambda _: plan({dm2_31: points})) / POINTS}


def main() -> int:
    options = timing.start(timing.parser(__doc__, peers=False))
    gpu = measure("cuda") if options.device == "cuda" else {}
    cpu = measure("cpu")
    rows = [("work", "CPU", "GPU") if gpu else ("work", "CPU")]
    for key, work in WORK.items():
        cells = (beside(cpu[key], gpu[key]), duration(gpu[key])) if gpu else (duration(cpu[key]),)
        rows.append((work, *cells))
    agree = True
    if gpu:
        pairs = zip(cpu["prediction"], gpu["prediction"], strict=True)
        off = max(abs(b / a - 1) for a, b in pairs)
        agree = off < 1e-10 and abs(cpu["delta_chi2"] - gpu["delta_chi2"]) < 1e-4
        rows.append(("distance from the CPU's", "", timing.agreement(f"{off:.1e}", agree)))
    timing.publish(options, {"cpu": cpu, "cuda": gpu}, rows)
    return int(not agree)


if __name__ == "__main__":
    raise SystemExit(main())
