"""Found tracks against the truth, by ALICE's conventions, added up chunk by chunk."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.application import PathLike, TextTable
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tpc.tracker import LONG_CHAMBER
from gna.models.tracking.found import Found
from gna.models.tracking.matching import match
from gna.models.tracking.quality import Flags, TrackQuality, bin_labels, numeric, percent, ratio
from gna.models.tracking.truth import Truth, particles_of

PURITY_PERCENT = 90
# The lower edges in GeV/c. One more bin is for an unknown pT.
_EDGES = (0, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3)
_OF_PARTICLES = ("reference", "found", "clones")
_KINDS = {"primaries": _OF_PARTICLES, "secondaries": _OF_PARTICLES, "tracks": ("tracks", "ghosts")}


class Quality(TrackQuality):
    """What `quality` gives: `reference`, `found`, `clones`, `tracks`, `ghosts` and `resolution`.

    The reference particles are the findable primaries above `min_pt`, or of unknown pT.
    """

    def __init__(self, geometry: Geometry, min_pt: float, trigger: float | None) -> None:
        super().__init__()
        self._geometry, self.min_pt, self._threshold = geometry, min_pt, trigger
        self._compare("pt", np.empty(0))
        self._binned = {
            kind: {name: np.zeros(len(_EDGES) + 1, np.int64) for name in names}
            for kind, names in _KINDS.items()
        }
        self._events = np.zeros((2, 2), np.int64)  # by whether wanted, and whether accepted

    @property
    def trigger_efficiency(self) -> float:
        """The accepted share of the events with a findable particle above the threshold."""
        return ratio(self._events[1, 1], self._events[1].sum())

    @property
    def trigger_rejection(self) -> float:
        """The rejected share of the other events."""
        return ratio(self._events[0, 0], self._events[0].sum())

    def _add(self, found: Found, clusters: Table, truth: Truth | None) -> None:
        particle, event, known = particles_of(clusters, truth, ("pt", "primary", "charge"))
        pt = known.get("pt", np.full(len(event), np.nan))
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
            accepted = found.events["accepted"]
            if self._threshold is not None:
                wanted = np.zeros(len(accepted), np.int64)
                wanted[event[findable & (pt > self._threshold)]] = 1
                np.add.at(self._events, (wanted, accepted), 1)
            findable &= accepted[event] != 0

        primary, fitted = (
            known.get("primary", np.ones(len(pt))) != 0,
            found.tracks["pt"].astype(float),
        )
        seen, clones = matches.candidates > 0, np.maximum(matches.candidates - 1, 0)
        for kind, chosen in (("primaries", primary), ("secondaries", ~primary)):
            self._bin(kind, pt, *(findable * chosen * n for n in (1, seen, clones)))
        self._bin("tracks", fitted, np.ones(len(fitted)), matches.owner < 0)
        reference = findable & primary & ~(pt <= self.min_pt)
        self._count(matches, reference, np.ones(len(fitted), bool))
        compared = reference & seen & (pt > 0)
        self._compare("pt", fitted[matches.best[compared]] / pt[compared] - 1)
        if "charge" in known:
            best, true = matches.best[compared], pt[compared]
            signed = np.sign(found.tracks["q_over_pt"][best]) / fitted[best]
            error = np.sqrt(found.tracks["covariance"][best, -1])
            self._compare_curvatures(signed, error, known["charge"][compared] / true, true)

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
        names = ["min_pt"]
        names += ["trigger_efficiency", "trigger_rejection"] * (self._threshold is not None)
        binned = {
            kind: {"edges": list(_EDGES), **{name: n.tolist() for name, n in of_kind.items()}}
            for kind, of_kind in self._binned.items()
        }
        return {
            **super().to_dict(),
            **{name: getattr(self, name) for name in names},
            "efficiency_against": {
                "pt": binned["primaries"],
                "pt_secondaries": binned["secondaries"],
            },
            "ghosts_against": {"pt": binned["tracks"]},
        }

    def _count_tables(self) -> list[TextTable]:
        counts = [
            (f"efficiency, primaries above {self.min_pt:g} GeV/c", self.found, self.reference),
            ("clones", self.clones, self.reference),
            ("ghosts (fakes)", self.ghosts, self.tracks),
        ]
        if self._threshold is not None:
            counts.append(("trigger efficiency", self._events[1, 1], self._events[1].sum()))
            counts.append(("trigger rejection", self._events[0, 0], self._events[0].sum()))
        rows = [[name, str(part), str(whole), percent(part, whole)] for name, part, whole in counts]
        tables = [numeric(["", "count", "of", "share"], rows)]
        labels = [*bin_labels(_EDGES), "unknown"]
        for kind, of_kind in self._binned.items():
            rows = [
                [label, str(whole), *(text for n in parts for text in (str(n), percent(n, whole)))]
                for label, whole, *parts in zip(labels, *of_kind.values(), strict=True)
                if whole
            ]
            heads = ["reference", "found", "efficiency", "clones", "share"]
            heads = ["tracks", "ghosts", "share"] if kind == "tracks" else heads
            tables.append(numeric([f"{kind}, pT (GeV/c)", *heads], rows))
        return tables


def quality(
    found: Found,
    clusters: Table,
    truth: Truth | None,
    geometry: Geometry | PathLike = "mpd",
    *,
    min_pt: float = 0.1,
    trigger: float | None = None,
    into: Quality | None = None,
) -> Quality:
    """A track matches the particle that made 90% of its clusters, and is otherwise a ghost.

    trigger: the tracker's threshold, to judge its decisions. Particles count in accepted events.
    into: the result for earlier chunks, which keeps its settings, and is added to and returned.
    """
    result = Quality(read_geometry(geometry), min_pt, trigger) if into is None else into
    result._add(found, clusters, truth)
    return result
