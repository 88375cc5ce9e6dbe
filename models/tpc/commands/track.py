"""`gna track tpc`."""

import argparse
from collections import deque
from collections.abc import Generator, Iterator
from itertools import chain
from typing import Any

import numpy as np

import gna
from gna import Error, Table, cli
from gna.models.tpc import cluster_files, cluster_simulation
from gna.models.tpc.cluster_files import Sample
from gna.models.tpc.event_display import display
from gna.models.tpc.field import Field, read_field
from gna.models.tpc.geometry import read_geometry
from gna.models.tpc.track_quality import Quality
from gna.models.tpc.tracker import Tracker
from gna.models.tracking.found import Found
from gna.models.tracking.track_command import TrackRun, add_output_options

_OF_SIMULATION = ("events", "particles", "seed")
_OF_FILES = ("unit", "truth", "field_map")


def register(commands: cli.Commands) -> None:
    summary = "find and fit the tracks in the clusters of a time projection chamber"
    parser = commands.add(
        "track tpc", track, summary, batch=True, example="--out tracks.csv --display 0"
    )
    parser.set_defaults(precision="float32")
    add = parser.add_argument
    add(
        "clusters",
        nargs="?",
        metavar="CLUSTERS",
        help="CSV, HDF5 or NPZ, with sector, row, y, z or with global x, y, z (default: simulate)",
    )
    add("--geometry", metavar="mpd|alice|FILE", default="mpd", help="default: mpd")
    add("--unit", choices=list(cluster_files.UNITS), help="of the file's lengths (default: cm)")
    add("--truth", metavar="FILE", help="a table with particle, pt, primary")
    field = parser.add_mutually_exclusive_group().add_argument
    field("--field", metavar="TESLA", type=float, help="along +z (default: the geometry's)")
    field("--field-map", metavar="FILE", help="x, y, z, bx, by, bz or r, z, br, bz, in cm and T")
    add("--field-degree", metavar="N", type=int, help="of the map's polynomial (default: 4)")
    add("--trigger", metavar="PT", type=float, help="keep the events with a track above, in GeV/c")
    add(
        "--cut",
        metavar="NAME=VALUE",
        type=cli.assignment,
        action="append",
        help="such as mass=0.938",
    )
    add_output_options(parser, "tpc")
    add = parser.add_argument_group("options of a simulation").add_argument
    add("--events", metavar="N", type=int, help="default: 1")
    add("--particles", metavar="N", type=int, help="in each (default: 300, and 20000 in ALICE)")
    add("--seed", metavar="N", type=int, help="default: 0")


def _samples(options: argparse.Namespace) -> Iterator[Sample]:
    geometry, simulated = read_geometry(options.geometry), options.clusters is None
    for name in _OF_FILES if simulated else _OF_SIMULATION:
        if getattr(options, name) is not None:
            purpose = "a file of clusters" if simulated else "a simulation, which takes no file"
            raise Error(f"--{name.replace('_', '-')} is for {purpose}")
    if not simulated:
        unit = options.unit or "cm"
        return cluster_files.read_chunks(options.clusters, geometry, unit=unit, truth=options.truth)
    events = cluster_simulation.each_event(
        1 if options.events is None else options.events,
        geometry,
        options.particles,
        options.seed or 0,
        field=options.field,
    )
    return (Sample(clusters, truth, geometry) for clusters, truth in events)


class _Run(TrackRun):
    HITS = "clusters"
    quality: Quality | None

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        if options.field_degree is not None and not options.field_map:
            raise Error("--field-degree needs --field-map")
        samples = _samples(options)
        first = next(samples)
        self._samples, self.geometry = chain([first], samples), first.geometry
        self.shift = (
            self.geometry.regions[0].start - read_geometry(options.geometry).regions[0].start
        )
        self.field = self.geometry.field if options.field is None else options.field
        if options.field_map:
            degree = 4 if options.field_degree is None else options.field_degree
            self.field = read_field(options.field_map, self.geometry, degree)
        cuts = dict(options.cut or ())
        self._tracker = Tracker(
            self.geometry,
            self.field,
            cuts=cuts,
            trigger=options.trigger,
            precision=options.precision,
        )
        self.quality = Quality(self.geometry, 0.1, options.trigger) if first.truth else None
        self.counts |= {} if options.trigger is None else {"accepted": 0}

    def chunks(self) -> Generator[tuple[Found, Table], None, None]:
        waiting: deque[Sample] = deque()

        def feed() -> Iterator[Table]:
            for sample in self._samples:
                waiting.append(sample)
                yield sample.clusters

        parts: list[Found] = []
        for part in self._tracker.stream(feed()):
            parts.append(part)
            events = np.asarray(waiting[0].clusters.events)
            if sum(len(part.events) for part in parts) == len(events):
                found, (clusters, truth, _), parts = Found.concatenate(parts), waiting.popleft(), []
                self.counts["clusters"] += len(clusters)
                if self.quality:
                    self.quality._add(found, clusters, truth)
                for k in np.flatnonzero(events == self.options.display):
                    self.shown = found[k : k + 1], clusters[k : k + 1]
                yield found, clusters

    def heading(self) -> list[str]:
        field = f"{self.field:g} T" if not isinstance(self.field, Field) else "a field map"
        source = self.options.clusters or "simulation"
        lines = [f"{source}: {self.options.geometry}, {self.geometry.rows} rows, {field}"]
        if isinstance(self.field, Field):
            error = f"{self.field.largest_error:.2g} T"
            lines.append(f"its polynomial of degree {self.field.degree} is at most {error} off")
        if self.shift:
            lines.append(f"the points put the rows {self.shift:+.1f} cm from the geometry's")
        if self.options.trigger is not None:
            lines.append("the trigger keeps {accepted} of {events} events".format(**self.counts))
        return lines

    def content(self) -> dict[str, Any]:
        given = ("clusters", "geometry", "field", "field_degree", "trigger", "precision")
        settings = {n: getattr(self.options, n) for n in (*given, *_OF_FILES, *_OF_SIMULATION)}
        return {
            "row_shift": round(self.shift, 1),
            "field_error": self.field.largest_error if isinstance(self.field, Field) else None,
            "settings": {**settings, "cuts": dict(self.options.cut or ())},
        }

    def draw(self, path: str) -> None:
        found, clusters = self.shown
        field = self.field._central() if isinstance(self.field, Field) else self.field
        display(found, clusters, self.options.display, path, geometry=self.geometry, field=field)


def track(options: argparse.Namespace) -> cli.Report:
    with getattr(gna, options.device):
        return _Run(options).report()
