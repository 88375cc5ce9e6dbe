"""`gna track stt`."""

import argparse
from collections.abc import Generator, Iterator
from itertools import chain
from typing import Any

import gna
from gna import Error, cli
from gna.models import stt
from gna.models.stt import event_display, pieces
from gna.models.stt.calibration import for_tubes
from gna.models.stt.simulation_settings import MATERIAL
from gna.models.stt.track_quality import score
from gna.models.tracking.event_display import show
from gna.models.tracking.track_command import TrackRun, add_output_options

_EVENTS = 1000
_OF_SIMULATION = ("events", "seed", "pileup", "rate")
# No event lasts this long, in ns and beyond three drift times.
_MARGIN = 1000.0


def register(commands: cli.Commands) -> None:
    summary = "find and fit the tracks in a straw tube tracker, by default PANDA's"
    parser = commands.add(
        "track stt", track, summary, batch=True, example="--out tracks.csv --display 0"
    )
    parser.set_defaults(precision=None)
    parser.add_argument(
        "hits",
        nargs="?",
        metavar="HITS",
        help="CSV, HDF5 or PandaRoot's *_digi.root, with event, tube and radius or drift time; or"
        " with tube, time for a continuous readout (default: simulate)",
    )
    add = parser.add_argument
    add("--geometry", metavar="FILE", help="a table of tubes (default: PANDA's, generated)")
    add("--neighbours", metavar="FILE", help="a table of neighbours (default: by distance)")
    add("--field", metavar="TESLA", type=_field, default=2.0, help="along +z (default: 2)")
    add("--calibration", metavar="FILE", help="a table of drift time and radius")
    summary = f"radiation lengths across a tube (default: PANDA's {MATERIAL:g})"
    add("--material", metavar="X0", type=float, default=MATERIAL, help=summary)
    add_output_options(parser, "stt")
    add = parser.add_argument_group("options of a simulation").add_argument
    add("--events", metavar="N", type=int, help=f"of 110 hits each (default: {_EVENTS})")
    add("--seed", metavar="N", type=int, help="default: 0")
    add("--pileup", metavar="MEAN", type=float, help="further collisions in an event (default: 0)")
    add("--rate", metavar="MHZ", type=float, help="read out continuously, at this event rate")


def _field(text: str) -> float:
    try:
        if abs(value := float(text)) <= 1e3:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'expected a number of tesla, such as 2, got "{text}"')


class _Run(TrackRun):
    COPIED = ("tube",)
    quality: stt.Quality | None

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.geometry = stt.read_geometry(options.geometry, options.neighbours)
        curve = options.calibration
        self.curve = None if curve is None else stt.read_calibration(curve)

    def chunks(self) -> Generator[tuple[stt.Found, gna.Table], None, None]:
        for piece in self._pieces():
            self._look_for_event(piece)
            if piece.sample.truth:
                self.quality = self.quality or stt.Quality()
                score(self.quality, piece.found, *piece.sample, self.options.field, piece.during)
            yield piece.new, piece.sample.hits

    def _pieces(self) -> Iterator[pieces.Piece]:
        geometry, tesla, curve = self.geometry, self.options.field, self.curve
        material, samples = self.options.material, self._samples()
        first = next(samples)
        if first.hits.offsets is None:
            stream = stt.ContinuousTracker(geometry, tesla, curve, material=material).stream
            margin = _MARGIN + 3 * abs(for_tubes(curve, geometry.radius).time).max()
            return pieces.of_readout(stream, chain([first], samples), margin)
        if curve and "time" not in first.hits:
            raise Error("--calibration is for drift times, but these hits have radii or no times")
        finder = stt.Tracker(geometry, tesla, material=material, calibration=curve)
        return pieces.of_events(finder.stream, chain([first], samples))

    def _samples(self) -> Iterator[stt.Sample]:
        options = vars(self.options)
        given = {name: options[name] for name in _OF_SIMULATION if options[name] is not None}
        if options["hits"] is None:
            given |= {
                "field": options["field"],
                "material": options["material"],
                "calibration": self.curve,
            }
            samples = stt.simulate_chunks(given.pop("events", _EVENTS), self.geometry, **given)
        elif given:
            raise Error(f"--{next(iter(given))} is for a simulation, which takes no file of hits")
        else:
            samples = stt.read_chunks(options["hits"], self.geometry)
        for sample in samples:
            self.counts["hits"] += len(sample.hits)
            yield sample

    def _look_for_event(self, piece: pieces.Piece) -> None:
        if self.options.display is None:
            return
        (hits, truth), found = piece.sample, piece.new
        number = self.options.display - (self.counts["events"] if piece.during else 0)
        if number in (range(len(found.events)) if hits.events is None else hits.events.tolist()):
            self.shown = event_display.select(found, hits, truth, number, self.geometry, self.curve)

    def heading(self) -> list[str]:
        source, field = self.options.hits or "simulation", self.options.field
        return [f"{source}: {len(self.geometry)} tubes, {field:g} T"]

    def content(self) -> dict[str, Any]:
        given = (
            "hits",
            "geometry",
            "neighbours",
            "field",
            "material",
            "calibration",
            *_OF_SIMULATION,
        )
        return {"settings": {name: getattr(self.options, name) for name in given}}

    def draw(self, path: str) -> None:
        title = f"event {self.options.display}"
        show(lambda figure: event_display.draw(figure, self.shown, self.geometry, title), path)


def track(options: argparse.Namespace) -> cli.Report:
    if options.precision == "float64":
        raise Error("--precision: the straw finder computes in float32 only")
    run = _Run(options)
    with getattr(gna, options.device):
        return run.report()
