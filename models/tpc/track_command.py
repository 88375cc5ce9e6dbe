"""`gna track tpc`."""

import argparse
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

import numpy as np

import gna
from gna import Error, Table, _figures, cli
from gna._errors import warn
from gna.models.stt.found import Found
from gna.models.tpc import cluster_files, cluster_simulation, event_display, track_files
from gna.models.tpc.cluster_files import Sample
from gna.models.tpc.field import Field
from gna.models.tpc.geometry import read_geometry
from gna.models.tpc.track_quality import Quality
from gna.models.tpc.tracker import LONG_CHAMBER, Tracker

_OF_SIMULATION = ("events", "tracks", "seed")
_OF_FILES = ("unit", "particles", "field_map")


def register(commands: cli.Commands) -> None:
    summary = "find and fit the tracks in the clusters of a time projection chamber"
    parser = commands.add("track tpc", track, summary, batch=True)
    add = parser.add_argument
    add(
        "clusters",
        nargs="?",
        metavar="CLUSTERS",
        help="CSV, HDF5 or NPZ, with sector, row, y, z or with global x, y, z (default: simulate)",
    )
    add("--geometry", metavar="mpd|alice|FILE", default="mpd", help="default: mpd")
    add("--unit", choices=list(cluster_files.UNITS), help="of the file's lengths (default: cm)")
    add("--particles", metavar="FILE", help="the truth: a table with particle, pt, primary")
    field = parser.add_mutually_exclusive_group().add_argument
    field("--field", metavar="TESLA", type=float, help="along +z (default: the geometry's)")
    field("--field-map", metavar="FILE", help="x, y, z, bx, by, bz or r, z, br, bz, in cm and T")
    add("--field-degree", metavar="N", type=int, help="of the map's polynomial (default: 4)")
    add("--trigger", metavar="PT", type=float, help="keep the events with a track above, in GeV/c")
    add("--cut", metavar="NAME=VALUE", type=_cut, action="append", help="such as search=6")
    add("--out", metavar="FILE", type=_tracks_path, help="the tracks (.csv, .csv.gz, .h5, .npz)")
    add("--display", metavar="EVENT", type=int, help="draw the event with this number")
    cli.add_plot_option(parser, "that event here", "tpc_event_EVENT.png")
    add = parser.add_argument_group("options of a simulation").add_argument
    add("--events", metavar="N", type=int, help="default: 1")
    add("--tracks", metavar="N", type=int, help="an event (default: 300, and 20000 in ALICE)")
    add("--seed", metavar="N", type=int, help="default: 0")


def _cut(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f'expected NAME=NUMBER, got "{text}"') from None


def _tracks_path(text: str) -> str:
    track_files.check_format(text)
    return cli.output_path(text)


def _samples(options: argparse.Namespace) -> Iterator[Sample]:
    geometry, simulated = read_geometry(options.geometry), options.clusters is None
    for name in _OF_FILES if simulated else _OF_SIMULATION:
        if getattr(options, name) is not None:
            purpose = "a file of clusters" if simulated else "a simulation, which takes no file"
            raise Error(f"--{name.replace('_', '-')} is for {purpose}")
    if not simulated:
        unit = options.unit or "cm"
        return cluster_files.read_chunks(options.clusters, geometry, unit, options.particles)
    usual = {"events": 1, "tracks": 20_000 if geometry.rows >= LONG_CHAMBER else 300, "seed": 0}
    given = {name: value for name in usual if (value := getattr(options, name)) is not None}
    events = cluster_simulation.each_event(geometry=geometry, field=options.field, **usual | given)
    return (Sample(clusters, truth, geometry) for clusters, truth in events)


class _Run:
    """The tracker over all chunks, and what is kept of them."""

    def __init__(self, options: argparse.Namespace) -> None:
        if options.field_degree is not None and not options.field_map:
            raise Error("--field-degree needs --field-map")
        self.options, samples = options, _samples(options)
        first = next(samples)
        self._samples, self.geometry = chain([first], samples), first.geometry
        self.shift = (
            self.geometry.regions[0].start - read_geometry(options.geometry).regions[0].start
        )
        self.field = self.geometry.field if options.field is None else options.field
        if options.field_map:
            degree = 4 if options.field_degree is None else options.field_degree
            self.field = Field.read(options.field_map, self.geometry, degree)
        cuts = dict(options.cut or ())
        self._tracker = Tracker(self.geometry, self.field, cuts=cuts, trigger=options.trigger)
        self.quality = Quality(self.geometry, 0.1, options.trigger) if first.truth else None
        self.counts = dict.fromkeys(("events", "clusters", "tracks", "assigned", "bounded"), 0)
        self.counts |= {} if options.trigger is None else {"accepted": 0}
        self.shown: tuple[Table, Found] | None = None

    def chunks(self) -> Generator[tuple[Found, Table], None, None]:
        waiting: deque[Sample] = deque()

        def feed() -> Iterator[Table]:
            for sample in self._samples:
                waiting.append(sample)
                yield sample.clusters

        parts: list[Found] = []
        with cli.progress_line() as progress:
            for part in self._tracker.stream(feed()):
                parts.append(part)
                events = np.asarray(waiting[0].clusters.events)
                if sum(len(part.events) for part in parts) == len(events):
                    found, sample, parts = Found.concatenate(parts), waiting.popleft(), []
                    self._count(found, sample)
                    for k in np.flatnonzero(events == self.options.display):
                        self.shown = sample.clusters[k : k + 1], found[k : k + 1]
                    yield found, sample.clusters
                    progress(f"{self.counts['events']} events")

    def _count(self, found: Found, sample: Sample) -> None:
        tables = {"events": found.events, "tracks": found.tracks, "assigned": found.hits}
        for name, table in {**tables, "clusters": sample.clusters}.items():
            self.counts[name] += len(table)
        for name, flags in found.events.columns.items():
            self.counts[name] += int(np.count_nonzero(flags))
        if self.quality and sample.truth:
            self.quality._add(found, sample.clusters, sample.truth)

    def warn(self) -> None:
        if bounded := self.counts["bounded"]:
            warn(f"the search reached its bound in {bounded} of the events, which may lack tracks")
        spread = self.quality.resolution["pt"] if self.quality else None
        if spread and spread.count >= 5 and abs(spread.bias) > 0.2:
            warn(f"pT comes out {1 + spread.bias:.2g} times the true one; is the field right?")

    def describe(self) -> list[str]:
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

    def draw(self, path: str) -> None:
        if self.shown is None:
            raise Error(f"--display: there is no event {self.options.display} among the clusters")
        figure, title = _figures.new_figure(event_display.SIZE), f"event {self.options.display}"
        field = self.field._central() if isinstance(self.field, Field) else self.field
        event_display.draw(figure, *self.shown, self.geometry, 0, title, field)
        _figures.save_figure(figure, path, dpi=150)


def track(options: argparse.Namespace) -> cli.Report:
    began, figure = time.perf_counter(), _figure_path(options)
    with getattr(gna, options.device):
        run = _Run(options)
        with closing(run.chunks()) as chunks:
            if options.out:
                track_files.write_chunks(options.out, chunks)
            else:
                deque(chunks, maxlen=0)
    seconds = time.perf_counter() - began
    run.warn()
    files = {"out": options.out, "plot": figure if run.shown else None}
    given = (
        "clusters",
        "geometry",
        "field",
        "field_degree",
        "trigger",
        *_OF_FILES,
        *_OF_SIMULATION,
    )
    content = {
        **run.counts,
        **(run.quality.to_dict() if run.quality else {}),
        **files,
        "row_shift": round(run.shift, 1),
        "field_error": run.field.largest_error if isinstance(run.field, Field) else None,
        "device": options.device,
        "seconds": seconds,
        "settings": {**{n: getattr(options, n) for n in given}, "cuts": dict(options.cut or ())},
    }
    summary = "{events} events with {clusters} clusters: {tracks} tracks with {assigned} clusters"
    lines = [
        *run.describe(),
        f"{summary.format(**run.counts)} ({seconds:.2f} s on {options.device})",
        *(["", str(run.quality)] if run.quality else []),
        *([""] if any(files.values()) else []),
        *(f"{name}: {path}" for name, path in files.items() if path),
    ]
    return cli.Report(
        "\n".join(lines), content, afterwards=partial(run.draw, figure) if figure else None
    )


def _figure_path(options: argparse.Namespace) -> str | None:
    if options.display is None:
        if options.plot:
            raise Error("--plot needs --display EVENT, the event to draw")
        return None
    return str(options.plot or cli.output_path(f"tpc_event_{options.display}.png"))
