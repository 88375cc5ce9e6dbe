"""`gna simulate tpc`."""

import argparse
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

import numpy as np

import gna
from gna import Error, Table, _figures, cli
from gna._errors import warn
from gna.models import tpc
from gna.models.stt.found import Found
from gna.models.tpc import digitize_command, event_display, track_files


def register(commands: cli.Commands) -> None:
    summary = "take a time projection chamber from energy deposits to tracks, and draw an event"
    parser = commands.add("simulate tpc", simulate, summary, batch=True)
    add = parser.add_argument
    add("--out", metavar="FILE", type=_path, help="the tracks (.csv, .csv.gz, .h5, .npz)")
    add("--display", metavar="EVENT", type=int, help="the event to draw (default: the first)")
    cli.add_plot_option(parser, "that event here", "tpc_event_EVENT.png")
    digitize_command.add_options(parser)


def _path(text: str) -> str:
    track_files.check_format(text)
    return cli.output_path(text)


class _Run:
    """The chain over all chunks, and what is kept of them."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.digitizer = options, digitize_command.digitizer_of(options)
        self.geometry = self.digitizer.geometry
        self._chain = tpc.Chain(self.digitizer, tpc.Tracker(self.geometry), clusters=True)
        self.totals = digitize_command.Totals()
        self.counts = dict.fromkeys(("clusters", "tracks", "assigned", "bounded"), 0)
        self.quality = None if options.steps else tpc.Quality(self.geometry, 0.2, None)
        self._particles: deque[Table] = deque()
        self.shown: tuple[int, Table, Found] | None = None

    def chunks(self) -> Generator[tuple[Found, Table], None, None]:
        with cli.progress_line() as progress:
            for found, ledger, clusters in self._chain.stream(self._steps()):
                assert clusters is not None
                self._count(found, ledger, clusters)
                for k, event in enumerate(ledger["event"].tolist()):
                    if self.shown is None and self.options.display in (None, event):
                        self.shown = event, clusters[k : k + 1], found[k : k + 1]
                yield found, clusters
                progress(f"{self.totals.events} events")

    def _steps(self) -> Iterator[Table]:
        if self.options.steps is not None:
            yield from digitize_command.steps_of(self.options, self.geometry)
            return
        for steps, particles in digitize_command.collisions_of(self.options, self.geometry):
            self._particles.append(particles)
            yield steps

    def _count(self, found: Found, ledger: Table, clusters: Table) -> None:
        self.totals.add(ledger)
        self.counts["clusters"] += len(clusters)
        self.counts["tracks"] += len(found.tracks)
        self.counts["assigned"] += len(found.hits)
        self.counts["bounded"] += int(np.count_nonzero(found.events["bounded"]))
        if self.quality:
            # A simulated event comes as a table of its own, and so is a chunk.
            truth = tpc.Truth(clusters["track"], self._particles.popleft())
            self.quality._add(found, clusters, truth)

    def draw(self, path: str | None) -> None:
        if self.shown is None or path is None:
            raise Error(f"--display: there is no event {self.options.display} among the steps")
        figure, (event, clusters, found) = _figures.new_figure(event_display.SIZE), self.shown
        event_display.draw(figure, clusters, found, self.geometry, 0, f"event {event}")
        _figures.save_figure(figure, path, dpi=150)


def simulate(options: argparse.Namespace) -> cli.Report:
    _figures.matplotlib()
    began = time.perf_counter()
    with getattr(gna, options.device):
        run = _Run(options)
    with closing(run.chunks()) as chunks:
        if options.out:
            track_files.write_chunks(options.out, chunks)
        else:
            deque(chunks, maxlen=0)
    seconds = time.perf_counter() - began
    run.totals.warn()
    if bounded := run.counts["bounded"]:
        warn(f"the search reached its bound in {bounded} of the events, which may lack tracks")
    figure = str(options.plot or f"tpc_event_{run.shown[0]}.png") if run.shown else None
    files = {"out": options.out, "plot": figure}
    content = {
        "events": run.totals.events,
        **run.counts,
        "ledger": run.totals.ledger,
        **(run.quality.to_dict() if run.quality else {}),
        **files,
        "device": options.device,
        "seconds": seconds,
        "settings": digitize_command.settings_of(options, run.digitizer),
    }
    summary = "{events} events with {clusters} clusters: {tracks} tracks with {assigned} clusters"
    lines = [
        f"{options.steps or 'simulation'}: {options.geometry}, {run.geometry.field:g} T",
        *run.totals.lines(),
        f"{summary.format(**content)} ({seconds:.2f} s on {options.device})",
        *(["", str(run.quality)] if run.quality else []),
        *([""] if any(files.values()) else []),
        *(f"{name}: {path}" for name, path in files.items() if path),
    ]
    wanted = figure or options.display is not None
    return cli.Report(
        "\n".join(lines), content, afterwards=partial(run.draw, figure) if wanted else None
    )
