"""`gna digitize tpc`, and the options that it shares with `gna simulate tpc`."""

import argparse
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import gna
from gna import Error, Table, cli
from gna.application import progress_bar, warn
from gna.models import tpc
from gna.models.tpc import digit_files
from gna.models.tpc.collisions import PARTICLES, Collisions, each_collision
from gna.models.tpc.digits import CHARGES, ELECTRONS
from gna.models.tpc.step_files import step_chunks

_EFFECTS = ("attachment", "diffusion", "gain_fluctuation", "electronics")


def register(commands: cli.Commands) -> None:
    summary = "turn energy deposits in a time projection chamber into digits, by default in MPD's"
    parser = commands.add("digitize tpc", digitize, summary, batch=True, example="--out digits.npz")
    parser.set_defaults(precision=None)
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=cli.output_of(digit_files.check_format),
        help="the digits (.csv, .h5, .npz)",
    )
    add_options(parser)
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=_EFFECTS,
        metavar="EFFECT",
        help=f"switch one off: {', '.join(_EFFECTS)}",
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("steps", nargs="?", metavar="STEPS", help="CSV, HDF5 or NPZ (default: simulate)")
    add("--seed", metavar="N", type=int, default=0, help="default: 0")
    add("--geometry", metavar="mpd|alice|FILE", default="mpd", help="default: mpd")
    add("--gas", metavar="FILE", help="YAML, or MpdRoot's table (default: argon with 10%% methane)")
    add("--distortion", metavar="FILE", help="a table of x, y, z, dx, dy, dz on a regular grid")
    add("--bins", metavar="N", type=int, default=512, help="of time (default: 512)")
    add(
        "--set",
        metavar="NAME=VALUE",
        type=cli.assignment,
        action="append",
        default=[],
        help="a parameter, such as gain=5000",
    )
    add = parser.add_argument_group("options of a simulation").add_argument
    add("--events", metavar="N", type=int, help="central gold collisions (default: 1)")
    add("--particles", metavar="N", type=int, help=f"in each (default: {PARTICLES})")


def digitizer_of(options: argparse.Namespace, without: Iterable[str] = ()) -> tpc.Digitizer:
    switches: dict[str, Any] = dict.fromkeys(without, False)
    return tpc.Digitizer(
        options.geometry,
        options.gas,
        seed=options.seed,
        parameters=dict(options.set),
        distortion=tpc.read_distortion(options.distortion) if options.distortion else None,
        bins=options.bins,
        **switches,
    )


def collisions_of(options: argparse.Namespace, geometry: tpc.Geometry) -> Iterator[Collisions]:
    events = 1 if options.events is None else options.events
    particles = PARTICLES if options.particles is None else options.particles
    return each_collision(events, geometry, particles, options.seed)


def steps_of(options: argparse.Namespace, geometry: tpc.Geometry) -> Iterator[Table]:
    if options.steps is None:
        return (collision.steps for collision in collisions_of(options, geometry))
    for name in ("events", "particles"):
        if getattr(options, name) is not None:
            raise Error(f"--{name} is for a simulation, which takes no file of steps")
    return step_chunks(options.steps, geometry)


def settings_of(options: argparse.Namespace, digitizer: tpc.Digitizer) -> dict[str, Any]:
    names = ("steps", "seed", "geometry", "gas", "distortion", "bins", "events", "particles")
    values = {name: float(parameter.data) for name, parameter in digitizer.parameters.items()}
    return {**{name: getattr(options, name) for name in names}, "parameters": values}


class Totals:
    """The ledger, over all events."""

    def __init__(self) -> None:
        self.events = 0
        self.ledger: dict[str, float] = dict.fromkeys((*ELECTRONS, *CHARGES), 0)

    def add(self, ledger: Table) -> None:
        self.events += len(ledger)
        for name in self.ledger:
            self.ledger[name] += ledger[name].sum().item()

    def warn(self) -> None:
        of = self.ledger
        if of["outside"] + of["late"] > of["created"] / 2 or of["missed"] > of["collected"]:
            warn(
                "most electrons reach no pad within the time bins. Are the steps in cm and ns, "
                "and for this geometry?"
            )

    def lines(self) -> list[str]:
        electrons = ", ".join(f"{self.ledger[name]} {name}" for name in ELECTRONS)
        charges = ", ".join(f"{self.ledger[name]:.6g} {name}" for name in CHARGES)
        return [f"electrons: {electrons}", f"charge: {charges}"]


class _Run:
    def __init__(self) -> None:
        self.totals, self.digits, self.steps = Totals(), 0, 0

    def chunks(
        self, digitizer: tpc.Digitizer, steps: Iterator[Table]
    ) -> Generator[tpc.Digitized, None, None]:
        with progress_bar(True, "digitizing", "events") as show:
            for chunk in digitizer.stream(self._counted(steps)):
                self.totals.add(chunk.ledger)
                self.digits += len(chunk.digits)
                yield chunk
                show(self.totals.events)

    def _counted(self, steps: Iterator[Table]) -> Iterator[Table]:
        for table in steps:
            self.steps += len(table)
            yield table


def digitize(options: argparse.Namespace) -> cli.Report:
    if options.precision:
        raise Error("--precision: the digitizer's is fixed, so that a seed decides every digit")
    with getattr(gna, options.device):
        digitizer = digitizer_of(options, options.without)
    began, run = time.perf_counter(), _Run()
    with closing(run.chunks(digitizer, steps_of(options, digitizer.geometry))) as chunks:
        if options.out:
            digit_files.write_digits(options.out, chunks)
        else:
            deque(chunks, maxlen=0)
    seconds, totals = time.perf_counter() - began, run.totals
    totals.warn()
    rate = totals.ledger["created"] / seconds
    content = {
        "events": totals.events,
        "steps": run.steps,
        "digits": run.digits,
        "ledger": totals.ledger,
        "electrons_per_second": rate,
        "out": options.out,
        "device": options.device,
        "seconds": seconds,
        "settings": {**settings_of(options, digitizer), "without": options.without},
    }
    lines = [
        f"{options.steps or 'simulation'}: {totals.events} events with {run.steps} steps: "
        f"{run.digits} digits",
        *totals.lines(),
        f"{seconds:.2f} s on {options.device}, input and output included: {rate:.3g} electrons/s",
        *([f"out: {options.out}"] if options.out else []),
    ]
    return cli.Report("\n".join(lines), content)
