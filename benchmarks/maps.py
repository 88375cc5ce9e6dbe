"""Time whole Feldman-Cousins maps of Daya Bay, from the command's start to its figure.

The sterile map takes days of one core, so by default only a GPU makes it. With --keep, a map that
was stopped goes on from its file, and its time is then that of the rest.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import timing
from dayabay import run

MAPS = {
    "three-neutrinos": ["--grid", "sin2_2theta13", "--grid", "dm2_32", "--sigma", "1,2"],
    "sterile": ["--sterile"],
}


def construct(name: str, device: str, threads: int, folder: Path) -> timing.Results:
    print(f"running the map {name}", file=sys.stderr)
    report = folder / f"{name}.json"
    flags = ["--toys", 800, "--seed", 1, "--device", device, "--threads", threads, "--json", report]
    flags += ["--out", folder / f"{name}.h5", "--plot", folder / f"{name}.png"]
    command = [sys.executable, "-m", "gna", "fc", "dayabay", "--statistic", "cnp"]
    command += [*MAPS[name], *map(str, flags)]
    seconds, megabytes = run(command)
    found = json.loads(report.read_text())
    toys = [count for row in found["toys"] for count in row]
    counts = {"points": len(toys), "thrown": sum(map(bool, toys)), "toys": sum(toys)}
    return counts | {"fits": found["fits"], "seconds": seconds, "megabytes": megabytes}


def rows(results: timing.Results) -> Iterator[timing.Row]:
    yield "map", "points", "with toys", "toys", "fits", "wall time", "peak memory"
    for name, found in results.items():
        counts = (f"{found[key]:,}" for key in ("points", "thrown", "toys", "fits"))
        yield name, *counts, timing.duration(found["seconds"]), f"{found['megabytes']:.0f} MB"


def main() -> None:
    parser = timing.parser(__doc__, peers=False)
    parser.add_argument("--only", choices=list(MAPS))
    parser.add_argument("--keep", type=Path, help="a folder for the toys and the figures")
    options = timing.start(parser)
    names = list(MAPS) if options.device == "cuda" else list(MAPS)[:1]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        results = {
            name: construct(name, options.device, options.threads, folder)
            for name in ([options.only] if options.only else names)
        }
    timing.publish(options, results, list(rows(results)))


if __name__ == "__main__":
    main()
