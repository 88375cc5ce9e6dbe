"""Time the sensitivity curves of an experiment of GLoBES, with reading and planning.

The truth and the priors are those of a published curve for DUNE's technical design report.
"""

import math
from pathlib import Path

import timing
from timing import Results, duration, median_time

ANGLES = {"theta12": 0.59016, "theta13": 0.15065, "theta23": 0.86734}
SPLITTINGS = {"dm2_21": 7.49e-5, "dm2_31": 2.513e-3}
RELATIVE_PRIORS = (0.023, 0.015, 0.041, 0.028, 0.013, 0.02)  # of those, and of the density
CURVES = {
    "CP violation, in the true ordering": ("cp", True),
    "CP violation": ("cp", False),
    "ordering": ("ordering", False),
    "octant": ("octant", False),
}


def measure(path: Path, device: str) -> Results:
    import gna

    truth = {f"sin2_{name}": math.sin(x) ** 2 for name, x in ANGLES.items()} | SPLITTINGS
    centres = ANGLES | SPLITTINGS | {"experiment.density": 1}
    priors = {k: x * share for (k, x), share in zip(centres.items(), RELATIVE_PRIORS, strict=True)}

    def read() -> gna.Model:
        return gna.load_globes(path, gna.OscillationParameters(**truth), name="experiment")

    def seconds(curve: str, known: bool) -> float:
        def work(_: int) -> None:
            found = gna.sensitivity(
                read(), curve, priors=priors, known_ordering=known, device=device
            )
            if found.failed:
                raise SystemExit(f"{found.failed} points of the curve {curve} have failed")

        return median_time(work, 1)

    times = {"reading the file": median_time(lambda _: read())}
    return times | {name: seconds(*curve) for name, curve in CURVES.items()}


def main() -> int:
    parser = timing.parser(__doc__, peers=False)
    parser.add_argument("file", type=Path, metavar="FILE.glb")
    options = timing.start(parser)
    timing.scope(options.device)
    results = measure(options.file, options.device)
    rows = [
        ("101 true values, from the file", "gna"),
        *((k, duration(x)) for k, x in results.items()),
    ]
    timing.publish(options, results, rows)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
