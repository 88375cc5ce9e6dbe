"""Found tracks against the truth, by ALICE's conventions, added up chunk by chunk."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna._matching import match
from gna._paths import PathLike
from gna._quality import Resolution
from gna._text import TextTable
from gna.models.stt.found import Found, event_of_rows
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tpc.track_truth import Truth
from gna.models.tpc.tracker import LONG_CHAMBER

Flags = NDArray[np.bool_]

PURITY_PERCENT = 90
# The lower edges in GeV/c. One more bin is for an unknown pT.
_EDGES = (0, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3)
_OF_PARTICLES = ("findable", "found", "clones")
_KINDS = {"primaries": _OF_PARTICLES, "secondaries": _OF_PARTICLES, "tracks": ("tracks", "fakes")}


class Quality:
    """What `quality` gives. It prints as tables.

    findable, found, clones: count the primaries above `min_pt`, or of unknown pT.
    tracks, fakes: count all tracks.
    resolution["pt"]: the `bias` and `width` of fitted / true - 1, for those primaries.
    """

    def __init__(self, geometry: Geometry, min_pt: float, trigger: float | None) -> None:
        self._geometry, self.min_pt, self._threshold = geometry, min_pt, trigger
        self.findable = self.found = self.clones = self.tracks = self.fakes = 0
        self.resolution = {"pt": Resolution()}
        self._binned = {
            kind: {name: np.zeros(len(_EDGES) + 1, np.int64) for name in names}
            for kind, names in _KINDS.items()
        }
        self._events = np.zeros((2, 2), np.int64)  # by whether wanted, and whether accepted

    @property
    def efficiency(self) -> float:
        return _ratio(self.found, self.findable)

    @property
    def clone_rate(self) -> float:
        return _ratio(self.clones, self.findable)

    @property
    def fake_rate(self) -> float:
        return _ratio(self.fakes, self.tracks)

    @property
    def trigger_efficiency(self) -> float:
        """The accepted share of the events with a findable particle above the threshold."""
        return _ratio(self._events[1, 1], self._events[1].sum())

    @property
    def trigger_rejection(self) -> float:
        """The rejected share of the other events."""
        return _ratio(self._events[0, 0], self._events[0].sum())

    def _add(self, found: Found, clusters: Table, truth: Truth) -> None:
        particle, pt = truth._rows(clusters), truth.particles["pt"].astype(float)
        matches = match(
            particle,
            np.arange(len(clusters)),
            found.track_rows(),
            found.hit_rows(clusters),
            len(pt),
            len(found.tracks),
            PURITY_PERCENT,
        )
        findable = self._findable(particle, clusters["row"], len(pt))
        if "accepted" in found.events:
            event, accepted = event_of_rows(truth.particles), found.events["accepted"]
            if self._threshold is not None:
                wanted = np.zeros(len(accepted), np.int64)
                wanted[event[findable & (pt > self._threshold)]] = 1
                np.add.at(self._events, (wanted, accepted), 1)
            findable &= accepted[event] != 0

        primary, fitted = truth.particles["primary"] != 0, found.tracks["pt"].astype(float)
        seen, clones = matches.candidates > 0, np.maximum(matches.candidates - 1, 0)
        for kind, chosen in (("primaries", primary), ("secondaries", ~primary)):
            self._bin(kind, pt, *(findable * chosen * n for n in (1, seen, clones)))
        self._bin("tracks", fitted, np.ones(len(fitted)), matches.owner < 0)
        counted = findable & primary & ~(pt <= self.min_pt)
        self.findable += int(counted.sum())
        self.found += int(seen[counted].sum())
        self.clones += int(clones[counted].sum())
        self.tracks += len(fitted)
        self.fakes += int((matches.owner < 0).sum())
        compared = counted & seen & (pt > 0)
        self.resolution["pt"].add(fitted[matches.best[compared]] / pt[compared] - 1)

    def _findable(self, particle: NDArray[Any], row: NDArray[Any], count: int) -> Flags:
        """With 70 clusters in ALICE's 159 rows, or in 20 of MPD's 53."""
        rows, real = self._geometry.rows, particle >= 0
        if rows >= LONG_CHAMBER:
            return np.bincount(particle[real], minlength=count) >= 70
        distinct = np.unique(particle[real] * rows + row[real].astype(np.int64)) // rows
        return np.bincount(distinct, minlength=count) >= max(round(rows * 20 / 53), 1)

    def _bin(self, kind: str, pt: NDArray[Any], *weights: NDArray[Any]) -> None:
        bins = np.where(pt >= 0, np.searchsorted(_EDGES, pt, "right") - 1, len(_EDGES))
        for counts, weight in zip(self._binned[kind].values(), weights, strict=True):
            counts += np.bincount(bins, weight, len(counts)).astype(np.int64)

    def to_dict(self) -> dict[str, Any]:
        names = ["min_pt", *_OF_PARTICLES, "tracks", "fakes"]
        names += ["efficiency", "clone_rate", "fake_rate"]
        names += ["trigger_efficiency", "trigger_rejection"] * (self._threshold is not None)
        spread = self.resolution["pt"]
        binned = {
            kind: {name: counts.tolist() for name, counts in of_kind.items()}
            for kind, of_kind in self._binned.items()
        }
        return {
            **{name: getattr(self, name) for name in names},
            "resolution": {
                "pt": {"count": spread.count, "bias": spread.bias, "width": spread.width}
            },
            "against_pt": {"edges": list(_EDGES), **binned},
        }

    def _tables(self) -> list[TextTable]:
        counts = [
            (f"efficiency, primaries above {self.min_pt:g} GeV/c", self.found, self.findable),
            ("clones", self.clones, self.findable),
            ("fakes", self.fakes, self.tracks),
        ]
        if self._threshold is not None:
            counts.append(("trigger efficiency", self._events[1, 1], self._events[1].sum()))
            counts.append(("trigger rejection", self._events[0, 0], self._events[0].sum()))
        rows = [
            [name, str(part), str(whole), _percent(part, whole)] for name, part, whole in counts
        ]
        tables = [_numeric(["", "count", "of", "share"], rows)]
        spans = [f"{a:g} to {b:g}" for a, b in zip(_EDGES, _EDGES[1:], strict=False)]
        labels = [*spans, f"from {_EDGES[-1]:g}", "unknown"]
        for kind, of_kind in self._binned.items():
            rows = [
                [label, str(whole), *(text for n in parts for text in (str(n), _percent(n, whole)))]
                for label, whole, *parts in zip(labels, *of_kind.values(), strict=True)
                if whole
            ]
            heads = ["findable", "found", "efficiency", "clones", "share"]
            heads = ["tracks", "fakes", "share"] if kind == "tracks" else heads
            tables.append(_numeric([f"{kind}, pT (GeV/c)", *heads], rows))
        if (spread := self.resolution["pt"]).count:
            row = ["pT (%)", f"{100 * spread.bias:.3g}", f"{100 * spread.width:.3g}"]
            tables.append(_numeric(["fitted - true", "median", "68% half-width"], [row]))
        return [table for table in tables if table.rows]

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def quality(
    found: Found,
    clusters: Table,
    truth: Truth,
    geometry: Geometry | PathLike = "mpd",
    *,
    min_pt: float = 0.1,
    trigger: float | None = None,
) -> Quality:
    """A track matches the particle that made 90% of its clusters, and is otherwise a fake.

    trigger: the tracker's threshold, to judge its decisions. Particles count in accepted events.
    """
    result = Quality(read_geometry(geometry), min_pt, trigger)
    result._add(found, clusters, truth)
    return result


def _ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else math.nan


def _percent(part: Any, whole: Any) -> str:
    return f"{part / whole:.1%}" if whole else ""


def _numeric(header: list[str], rows: list[list[str]]) -> TextTable:
    return TextTable(header, rows, header[1:])
