"""Run every benchmark, and write what they have printed into one file.

The CPU's run on one thread, and those that measure scaling on all. With a GPU, all run there too.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    *(
        "dayabay",
        "toys",
        "oscillation",
        "appearance",
        "atmospheric",
        "juno",
        "sampling",
        "overhead",
    ),
    *("minimiser", "straws", "digitizer", "tpc_tracks", "radar", "suite"),
)
SCALING = ("toys", "straws")
WITH_PEER_FOLDER = ("dayabay", "toys")


def runs(devices: list[str]) -> list[list[str]]:
    cores = ["--threads", str(len(os.sched_getaffinity(0)))]
    listed = [[script, "--device", device] for device in devices for script in SCRIPTS]
    if "cpu" in devices:
        listed += [*([script, *cores] for script in SCALING), ["scheduler"], ["imports"]]
    if "cuda" in devices:
        listed += [["crossover", "--device", "cuda"], ["maps", "--device", "cuda", *cores]]
    return listed


def main() -> int:
    import gna

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks.md"))
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default, all that there are")
    parser.add_argument("--only", nargs="+", metavar="SCRIPT", help="without .py")
    parser.add_argument("--peers", help="the folder of Daya Bay's peers")
    parser.add_argument("--workspaces", nargs="+", default=[], help="pyhf's, for histfactory.py")
    parser.add_argument("--neutrino-data", help="the folder for global_fit.py")
    options, facts = parser.parse_args(), gna.info()
    devices = [options.device] if options.device else ["cpu"] + ["cuda"] * facts["cuda_usable"]
    listed = runs(devices)
    if options.workspaces:
        listed += [["histfactory", *options.workspaces, "--device", x] for x in devices]
    if options.neutrino_data:
        listed += [["global_fit", "--data", options.neutrino_data, "--device", x] for x in devices]
    chosen = [run for run in listed if run[0] in (options.only or [run[0]])]
    if unknown := set(options.only or []) - {run[0] for run in chosen}:
        parser.error(f"there is no benchmark {min(unknown)} for {' or '.join(devices)}")

    options.out.parent.mkdir(parents=True, exist_ok=True)
    outputs, failed = [f"gna {facts['version']}, GPU: {facts['gpu']}"], []
    for script, *flags in chosen:
        title = " ".join([script, *flags])
        print(f"== {title}", flush=True)
        if options.peers and script in WITH_PEER_FOLDER:
            flags += ["--peers", options.peers]
        path = Path(__file__).parent / ("suite/run.py" if script == "suite" else f"{script}.py")
        command = [sys.executable, str(path), *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        print(done.stdout, flush=True)
        outputs += ["", f"## {title}", "", "```text", done.stdout.rstrip(), "```"]
        if done.returncode or "THE RESULTS DIFFER" in done.stdout:
            failed.append(title)
        # After each, so that a run that is cut short keeps what it has measured.
        options.out.write_text("\n".join([*outputs, ""]), "utf-8")
    print(*(f"FAILED: {title}" for title in failed), f"Written to {options.out}.", sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    raise SystemExit(main())
