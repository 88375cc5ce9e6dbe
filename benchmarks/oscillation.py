"""Time oscillation probabilities beside NumPy, Numba and JAX, or on a GPU beside JAX and CuPy.

Every call computes everything from the energies. Each peer runs in its own process.
"""

from collections.abc import Iterator
from typing import Any

import timing
from timing import Results, Row, beside, duration, median_time

PEERS = {"cpu": ("NumPy", "Numba", "JAX"), "cuda": ("JAX", "CuPy")}
CEILINGS = {"float64": 133e9, "float32": 203e9}  # points a second, by plain CUDA on an H100
# Phases reach 100 radians, which magnifies the rounding of either precision.
TOLERANCES = {"float64": 1e-11, "float32": 2e-5}


def measure(device: str) -> Results:
    import oscillation_peers as problem

    import gna

    def in_python(energy: Any, baseline: float, **p: Any) -> Any:
        def wave(dm2: Any) -> Any:
            return gna.sin(problem.PHASE * dm2 * baseline / energy) ** 2

        cos2_12 = (1 + gna.sqrt(1 - p["sin2_2theta12"])) / 2
        cos2_13 = (1 + gna.sqrt(1 - p["sin2_2theta13"])) / 2
        atmospheric = cos2_12 * wave(p["dm2_32"] + p["dm2_21"]) + (1 - cos2_12) * wave(p["dm2_32"])
        solar = cos2_13**2 * p["sin2_2theta12"] * wave(p["dm2_21"])
        return 1 - p["sin2_2theta13"] * atmospheric - solar

    def lazily(output: gna.Output, parameter: gna.Parameter) -> float:
        nominal = parameter.value

        def work(k: int) -> None:
            parameter.value = nominal * (1 + 1e-3 * (k % 2))
            output.evaluate()

        seconds = median_time(work)
        parameter.value = nominal
        return seconds

    def survival(values: Any) -> Results:
        energy = gna.variable(values, "energy")
        p = {name: gna.Parameter(name, value) for name, value in problem.REACTOR.items()}
        with gna.precision(values.dtype.name):
            outputs = [f(energy, problem.REACTOR_BASELINE, **p) for f in (gna.survival, in_python)]
        # With the energy among what varies, a plan can precompute nothing.
        built_in, written = (gna.plan(output, [energy, *p.values()]) for output in outputs)
        return {
            "resident": lazily(outputs[0], p["dm2_32"]),
            "planned": median_time(lambda _: built_in.evaluate()),
            "python": median_time(lambda _: written.evaluate()),
            "copied": median_time(lambda _: built_in({energy: values})),
            "sample": problem.sample(outputs[0].data),
            "python sample": problem.sample(written()),
        }

    def matter(values: Any) -> Results:
        p: Any = {name: gna.Parameter(name, value) for name, value in problem.BEAM.items()}
        energy = gna.variable(values, "energy")
        nine = gna.oscillation(energy, problem.BEAM_BASELINE, density=problem.DENSITY, **p)
        return {"resident": lazily(nine, p["dm2_31"]), "sample": problem.sample(nine.data)}

    def earth(values: Any) -> Results:
        p: Any = {name: gna.Parameter(name, value) for name, value in problem.BEAM.items()}
        shells = gna.Earth(problem.RADII, problem.DENSITIES, problem.ELECTRON_FRACTIONS)
        path = shells.path(gna.constant(problem.cosines(len(values)), "zenith"), problem.HEIGHT)
        nine = gna.oscillation(gna.variable(values, "energy"), path, **p)
        seconds = lazily(nine, p["dm2_31"])
        channels = nine.transpose("initial", "final").data.reshape(9, len(values), -1)
        return {"resident": seconds, "sample": problem.earth_sample(channels)}

    with timing.scope(device):
        return problem.compete(device, survival, matter, earth)


def cases(results: Results, kind: str) -> Iterator[tuple[str, int, str]]:
    for case in results["gna"]:
        name, size, precision = case.split()
        if name == kind:
            yield case, int(size), precision


def times(results: Results, case: str, key: str) -> dict[str, float | None]:
    return {name: results[name].get(case, {}).get(key) for name in results if name != "gna"}


def survival_table(results: Results, device: str, key: str) -> Iterator[Row]:
    title = "survival" if key == "resident" else "the same from and to NumPy"
    yield title, "gna", "G points/s", *PEERS[device], "of the ceiling"
    for case, size, precision in cases(results, "survival"):
        ours, theirs = results["gna"][case][key], times(results, case, key)
        peers = (beside(seconds, ours) for seconds in theirs.values())
        at_ceiling = key == "resident" and device == "cuda"
        share = size / ours / CEILINGS[precision]
        rate = f"{size / ours / 1e9:.3g}"
        yield f"{size:,} {precision}", duration(ours), rate, *peers, f"{share:.0%}" * at_ceiling


def formula_table(results: Results) -> Iterator[Row]:
    yield "survival in a plan", "built in", "written in Python"
    for case, size, precision in cases(results, "survival"):
        built_in, written = (results["gna"][case][key] for key in ("planned", "python"))
        cells = duration(built_in), f"{duration(written)} ({written / built_in:.2f}x)"
        yield f"{size:,} {precision}", *cells


def matter_table(results: Results, device: str, kind: str) -> Iterator[Row]:
    title = "nine in matter" if kind == "matter" else "nine on a grid through four shells"
    yield title, "gna", "ns a point", "G points/s", *PEERS[device]
    for case, size, precision in cases(results, kind):
        ours = results["gna"][case]["resident"]
        peers = (beside(seconds, ours) for seconds in times(results, case, "resident").values())
        cells = duration(ours), f"{1e9 * ours / size:.3g}", f"{size / ours / 1e9:.3g}", *peers
        yield f"{size:,} {precision}", *cells


def disagreements(results: Results) -> Iterator[str]:
    """Takes the samples out of the results."""
    for case, ours in results["gna"].items():
        expected = ours.pop("sample")
        others = {name: results[name].get(case, {}).pop("sample", None) for name in results}
        for name, found in {**others, "Python": ours.pop("python sample", None)}.items():
            tolerance = TOLERANCES[case.split()[-1]]
            pairs = zip(found or expected, expected, strict=True)
            if not all(abs(a - b) < tolerance for a, b in pairs):
                yield f"{name} differs from gna by over {tolerance:g} in {case}"


def main() -> int:
    options = timing.start(timing.parser(__doc__))
    device = options.device
    results = {"gna": measure(device)}
    for name in PEERS[device]:
        results[name] = timing.run_job(options.peer_python, "oscillation_peers.py", name, device)
    wrong = list(disagreements(results))
    tables = [survival_table(results, device, key) for key in ("resident", "copied")]
    tables += [
        formula_table(results),
        *(matter_table(results, device, x) for x in ("matter", "earth")),
    ]
    timing.publish(options, results, *map(list, tables))
    print("", *(wrong or ["All results agree."]), sep="\n")
    return int(bool(wrong))


if __name__ == "__main__":
    raise SystemExit(main())
