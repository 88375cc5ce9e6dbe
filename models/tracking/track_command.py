"""What all commands that find tracks share: their outputs, counts, warnings and report."""

import argparse
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np

from gna import cli
from gna.base.errors import Error, warn
from gna.base.progress import progress_bar
from gna.models.tracking import track_files
from gna.models.tracking.found import Found, offsets
from gna.models.tracking.quality import TrackQuality
from gna.tables.table import Table

# Under this share of the hits on tracks, a run has failed, unless there are too few to tell.
_LEAST_ASSIGNED, _ENOUGH_HITS = 0.1, 50


def add_output_options(parser: argparse.ArgumentParser, model: str, shown: str = "none") -> None:
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=cli.output_of(track_files.check_format),
        help="the tracks (.csv, .csv.gz, .h5, .npz)",
    )
    summary = f"draw the event with this number (default: {shown})"
    parser.add_argument("--display", metavar="EVENT", type=int, help=summary)
    cli.add_plot_option(parser, "that event here", f"{model}_event_EVENT.png")


class TrackRun(ABC):
    """A tracker over all chunks, and what is kept of them."""

    # What the detector's hits are called, and those of their columns that go into --out.
    HITS = "hits"
    COPIED: tuple[str, ...] = ()

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self._began = options, time.perf_counter()
        self.counts = dict.fromkeys(("events", self.HITS, "tracks", "assigned", "bounded"), 0)
        self.quality: TrackQuality | None = None
        self.shown: Any = None
        self._rejected_hits = 0
        self.figure = self._figure_path()

    @abstractmethod
    def chunks(self) -> Generator[tuple[Found, Table], None, None]:
        """The tracks with their hits. It also counts the hits, scores, and sets `shown`."""

    @abstractmethod
    def heading(self) -> list[str]: ...

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """The detector's own part of the JSON, with "settings"."""

    @abstractmethod
    def draw(self, path: str) -> None: ...

    def _figure_path(self) -> str | None:
        options = self.options
        if options.display is None:
            if options.plot:
                raise Error("--plot needs --display EVENT, the event to draw")
            return None
        return str(options.plot or cli.output_path(f"{options.model}_event_{options.display}.png"))

    def _counted(self) -> Generator[tuple[Found, Table], None, None]:
        with progress_bar(True, "tracking", "events") as show, closing(self.chunks()) as chunks:
            for found, hits in chunks:
                self.counts["events"] += len(found.events)
                self.counts["tracks"] += len(found.tracks)
                self.counts["assigned"] += len(found.hits)
                for flag in self.counts.keys() & found.events.columns.keys():
                    self.counts[flag] += int(np.count_nonzero(found.events[flag]))
                if "accepted" in found.events:
                    rejected = found.events["accepted"] == 0
                    self._rejected_hits += int(np.diff(offsets(hits))[rejected].sum())
                yield found, hits
                show(self.counts["events"])

    def warn(self) -> None:
        if bounded := self.counts["bounded"]:
            warn(f"the search reached its bound in {bounded} of the events, which may lack tracks")
        spread = self.quality.resolution.get("pt") if self.quality else None
        if spread and spread.count >= 5 and abs(spread.bias) > 0.2:
            field = getattr(self.options, "field", None)
            given = "the field" if field is None else f"--field {field:g}"
            warn(f"pT comes out {1 + spread.bias:.2g} times the true one; is {given} right?")

    def _failure(self) -> str | None:
        """A trigger drops the tracks of the events that it rejects, so their hits do not count."""
        hits, assigned = self.counts[self.HITS] - self._rejected_hits, self.counts["assigned"]
        if hits < _ENOUGH_HITS or assigned >= _LEAST_ASSIGNED * hits:
            return None
        return (
            f"only {assigned} of {hits} {self.HITS} are on tracks. Check the geometry, the field,"
            " and the file's units and event numbers"
        )

    def _draw_if_there(self) -> None:
        if self.shown is None or self.figure is None:
            raise Error(f"--display: there is no event {self.options.display} in the input")
        self.draw(self.figure)

    def report(self) -> cli.Report:
        """Run it."""
        options = self.options
        with closing(self._counted()) as chunks:
            if options.out:
                track_files.write_chunks(options.out, chunks, list(self.COPIED))
            else:
                deque(chunks, maxlen=0)
        seconds = time.perf_counter() - self._began
        self.warn()
        files = {"out": options.out, "plot": self.figure if self.shown else None}
        content = {
            **self.counts,
            **(self.quality.to_dict() if self.quality else {}),
            **files,
            "device": options.device,
            "seconds": seconds,
            **self.content(),
        }
        events, hits, tracks, assigned, *_ = self.counts.values()
        lines = [
            *self.heading(),
            f"{events} events with {hits} {self.HITS}: {tracks} tracks with {assigned} {self.HITS}"
            f" ({seconds:.2f} s on {options.device})",
            *(["", str(self.quality)] if self.quality else []),
            *([""] if any(files.values()) else []),
            *(f"{name}: {path}" for name, path in files.items() if path),
        ]
        wanted = self.shown or options.display is not None
        afterwards = self._draw_if_there if wanted else None
        return cli.Report("\n".join(lines), content, self._failure(), afterwards)
