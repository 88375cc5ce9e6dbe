"""`gna simulate tpc`."""

import argparse
from collections import deque
from collections.abc import Generator, Iterator
from typing import Any, cast

import gna
from gna import Table, cli
from gna.application import optional_module
from gna.models import tpc
from gna.models.tpc.commands import digitize
from gna.models.tracking.found import Found
from gna.models.tracking.track_command import TrackRun, add_output_options


def register(commands: cli.Commands) -> None:
    summary = "take a time projection chamber from energy deposits to tracks, and draw an event"
    parser = commands.add("simulate tpc", simulate, summary, batch=True, example="--plot event.png")
    parser.set_defaults(precision="float32")
    add_output_options(parser, "tpc", shown="the first")
    digitize.add_options(parser)


class _Run(TrackRun):
    HITS = "clusters"
    quality: tpc.Quality | None

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.digitizer = digitize.digitizer_of(options)
        self.geometry = self.digitizer.geometry
        tracker = tpc.Tracker(self.geometry, precision=options.precision)
        self._chain = tpc.Chain(self.digitizer, tracker, clusters=True)
        self.totals = digitize.Totals()
        self.quality = None if options.steps else tpc.Quality(self.geometry, 0.2, None)
        self._particles: deque[Table] = deque()

    def _figure_path(self) -> str | None:
        """Its default waits for the number of the first event."""
        optional_module("matplotlib", "drawing")
        return cast("str | None", self.options.plot)

    def chunks(self) -> Generator[tuple[Found, Table], None, None]:
        for found, ledger, clusters in self._chain.stream(self._steps()):
            assert clusters is not None
            self.totals.add(ledger)
            self.counts["clusters"] += len(clusters)
            if self.quality:
                # A simulated event comes as a table of its own, and so is a chunk.
                self.quality._add(found, clusters, tpc.Truth(clusters, self._particles.popleft()))
            for k, event in enumerate(ledger["event"].tolist()):
                if self.shown is None and self.options.display in (None, event):
                    self.shown = found[k : k + 1], clusters[k : k + 1], event
                    self.figure = self.figure or f"tpc_event_{event}.png"
            yield found, clusters

    def _steps(self) -> Iterator[Table]:
        if self.options.steps is not None:
            yield from digitize.steps_of(self.options, self.geometry)
            return
        for steps, particles in digitize.collisions_of(self.options, self.geometry):
            self._particles.append(particles)
            yield steps

    def warn(self) -> None:
        self.totals.warn()
        super().warn()

    def heading(self) -> list[str]:
        source, field = self.options.steps or "simulation", self.geometry.field
        return [f"{source}: {self.options.geometry}, {field:g} T", *self.totals.lines()]

    def content(self) -> dict[str, Any]:
        settings = digitize.settings_of(self.options, self.digitizer)
        return {"ledger": self.totals.ledger, "settings": settings}

    def draw(self, path: str) -> None:
        found, clusters, event = self.shown
        tpc.display(found, clusters, event, path, geometry=self.geometry)


def simulate(options: argparse.Namespace) -> cli.Report:
    with getattr(gna, options.device):
        run = _Run(options)
    return run.report()
