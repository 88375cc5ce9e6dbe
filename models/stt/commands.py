"""`gna track stt`."""

import argparse
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

import numpy as np

import gna
from gna import Error, _figures, cli
from gna._errors import warn
from gna._quality import Quality
from gna.models import stt
from gna.models.stt import event_display, pieces, track_files
from gna.models.stt.calibration import for_tubes
from gna.models.stt.scoring import score

_EVENTS = 1000
_OF_SIMULATION = ("events", "seed", "pileup", "rate")
# No event lasts this long, in ns and beyond three drift times.
_MARGIN = 1000.0


def register(commands: cli.Commands) -> None:
    summary = "find and fit the tracks in a straw tube tracker, by default PANDA's"
    parser = commands.add("track stt", track, summary, batch=True)
    parser.add_argument(
        "hits",
        nargs="?",
        metavar="HITS",
        help="CSV, HDF5 or PandaRoot's *_digi.root, with event, tube, radius; or with tube, time"
        " for a continuous readout (default: simulate)",
    )
    add = parser.add_argument
    add("--geometry", metavar="FILE", help="a table of tubes (default: PANDA's, generated)")
    add("--neighbours", metavar="FILE", help="a table of neighbours (default: by distance)")
    add("--field", metavar="TESLA", type=_field, default=2.0, help="along +z (default: 2)")
    add("--calibration", metavar="FILE", help="of a continuous readout: drift time and radius")
    add("--out", metavar="FILE", type=_tracks_path, help="the tracks (.csv, .csv.gz, .h5)")
    add("--display", metavar="EVENT", type=int, help="draw the event with this number")
    cli.add_plot_option(parser, "that event here", "stt_event_EVENT.png")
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


def _tracks_path(text: str) -> str:
    track_files.check_format(text)
    return cli.output_path(text)


class _Run:
    """The finder over all chunks, and what is kept of them."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.geometry = stt.read_geometry(options.geometry, options.neighbours)
        curve = options.calibration
        self.curve = None if curve is None else stt.Calibration.read(curve)
        self.counts = dict.fromkeys(("events", "hits", "tracks", "assigned", "bounded"), 0)
        self.quality: Quality | None = None
        self.shown: event_display.Event | None = None

    def chunks(self) -> Generator[tuple[stt.Found, gna.Table], None, None]:
        with cli.progress_line() as progress:
            for piece in self._pieces():
                self._look_for_event(piece)
                self._count(piece)
                yield piece.new, piece.sample.hits
                progress(f"{self.counts['events']} events")

    def _pieces(self) -> Iterator[pieces.Piece]:
        geometry, tesla, curve = self.geometry, self.options.field, self.curve
        samples = self._samples()
        first = next(samples)
        if first.hits.offsets is None:
            stream = stt.ContinuousFinder(geometry, tesla, curve).stream
            margin = _MARGIN + 3 * abs(for_tubes(curve, geometry.radius).time).max()
            return pieces.of_readout(stream, chain([first], samples), margin)
        if curve:
            raise Error("--calibration is for a continuous readout, but these hits come in events")
        return pieces.of_events(stt.Finder(geometry, tesla).stream, chain([first], samples))

    def _samples(self) -> Iterator[stt.Sample]:
        options = vars(self.options)
        given = {name: options[name] for name in _OF_SIMULATION if options[name] is not None}
        if options["hits"] is None:
            given |= {"field": options["field"], "calibration": self.curve}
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

    def _count(self, piece: pieces.Piece) -> None:
        self.counts["events"] += len(piece.new.events)
        self.counts["tracks"] += len(piece.new.tracks)
        self.counts["assigned"] += len(piece.new.hits)
        self.counts["bounded"] += int(np.count_nonzero(piece.new.events["bounded"]))
        if piece.sample.truth:
            self.quality = self.quality or Quality()
            score(self.quality, piece.found, *piece.sample, self.options.field, piece.during)

    def warn(self) -> None:
        if bounded := self.counts["bounded"]:
            warn(f"the search reached its bound in {bounded} of the events, which may lack tracks")
        spread = self.quality.resolution.get("pt") if self.quality else None
        if spread and spread.count >= 5 and abs(spread.bias) > 0.2:
            question = f"is --field {self.options.field:g} right?"
            warn(f"pT comes out {1 + spread.bias:.2g} times the true one; {question}")

    def draw(self, path: str) -> None:
        if self.shown is None:
            raise Error(f"--display: there is no event {self.options.display} among the hits")
        figure = _figures.new_figure()
        event_display.draw(figure, self.shown, self.geometry, f"event {self.options.display}")
        _figures.save_figure(figure, path, dpi=200)


def track(options: argparse.Namespace) -> cli.Report:
    began, figure, run = time.perf_counter(), _figure_path(options), _Run(options)
    with getattr(gna, options.device), closing(run.chunks()) as chunks:
        if options.out:
            track_files.write_chunks(options.out, chunks)
        else:
            deque(chunks, maxlen=0)
    seconds = time.perf_counter() - began
    run.warn()
    files = {"out": options.out, "plot": figure if run.shown else None}
    given = ("hits", "geometry", "neighbours", "field", "calibration", *_OF_SIMULATION)
    content = {
        **run.counts,
        **(run.quality.to_dict() if run.quality else {}),
        **files,
        "device": options.device,
        "seconds": seconds,
        "settings": {name: getattr(options, name) for name in given},
    }
    summary = "{events} events with {hits} hits: {tracks} tracks with {assigned} hits"
    lines = [
        f"{options.hits or 'simulation'}: {len(run.geometry)} tubes, {options.field:g} T",
        f"{summary.format(**run.counts)} ({seconds:.2f} s on {options.device})",
        *(["", str(run.quality)] if run.quality else []),
        *([""] if any(files.values()) else []),
        *(f"{name}: {path}" for name, path in files.items() if path),
    ]
    afterwards = partial(run.draw, figure) if figure else None
    return cli.Report("\n".join(lines), content, afterwards=afterwards)


def _figure_path(options: argparse.Namespace) -> str | None:
    if options.display is None:
        if options.plot:
            raise Error("--plot needs --display EVENT, the event to draw")
        return None
    return str(options.plot or cli.output_path(f"stt_event_{options.display}.png"))
