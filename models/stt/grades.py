"""The counts by which a straw tracker is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.application import Array, TextTable
from gna.models.tracking.matching import Grade, Matches
from gna.models.tracking.quality import Flags, TrackQuality, bin_labels, numeric, percent

# What efficiency is binned in: a heading, and the lower edges.
_BINNINGS = {
    "pt": ("pT (GeV/c)", (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3)),
    "pileup": ("pile-up", (0, 1, 2, 3, 4, 6, 8, 12, 16, 24)),
}


@dataclass(eq=False)
class Efficiency:
    """Counts in bins that start at `edges`. The last has no end."""

    edges: Array
    reference: NDArray[np.int64]
    found: NDArray[np.int64]

    def add(self, values: Array, found: Flags) -> None:
        known = values >= self.edges[0]
        bins = np.searchsorted(self.edges, values[known], "right") - 1
        self.reference += np.bincount(bins, minlength=len(self.edges))
        self.found += np.bincount(bins[found[known]], minlength=len(self.edges))


class Quality(TrackQuality):
    """What `quality` gives: `reference`, `found`, `clones`, `tracks`, `ghosts` and `resolution`.

    pure_complete, pure_partial, impure: the found particles, by their best track.
    against: the efficiency in bins of "pt" and "pileup", as far as the truth has them.
    wrong_charge, signed: the found particles whose track bends the wrong way, and those that were
        compared. `curvatures` has both in bands of pT, with the pulls of the curvature.
    """

    def __init__(self) -> None:
        super().__init__()
        self.pure_complete = self.pure_partial = self.impure = 0
        self.against: dict[str, Efficiency] = {}

    def _grade(self, matches: Matches, reference: Flags, truth: Mapping[str, Array]) -> None:
        """truth: by particle."""
        best = matches.best[reference]
        grades = np.bincount(matches.grade[best[best >= 0]], minlength=len(Grade)).tolist()
        self.pure_complete += grades[Grade.PURE_COMPLETE]
        self.pure_partial += grades[Grade.PURE_PARTIAL]
        self.impure += grades[Grade.IMPURE]
        for name, (_, edges) in _BINNINGS.items():
            if name in truth:
                empty = Efficiency(np.array(edges, float), *np.zeros((2, len(edges)), np.int64))
                self.against.setdefault(name, empty).add(truth[name][reference], best >= 0)

    def to_dict(self) -> dict[str, Any]:
        return {
            **super().to_dict(),
            **{name: getattr(self, name) for name in ("pure_complete", "pure_partial", "impure")},
            "efficiency_against": {
                name: {key: values.tolist() for key, values in vars(binned).items()}
                for name, binned in self.against.items()
            },
        }

    def _count_tables(self) -> list[TextTable]:
        counts = {
            "reference particles": self.reference,
            "found": self.found,
            "  pure, complete": self.pure_complete,
            "  pure, partial": self.pure_partial,
            "  impure": self.impure,
            "ghosts": self.ghosts,
            "clones": self.clones,
        }
        rows = [[name, str(n), percent(n, self.reference)] for name, n in counts.items()]
        tables = [numeric(["", "count", "of reference"], rows)]
        for name, binned in self.against.items():
            heading, edges = _BINNINGS[name]
            labels = bin_labels(edges, whole=name == "pileup")
            bins = zip(labels, binned.reference, binned.found, strict=True)
            rows = [[label, str(n), str(k), percent(k, n)] for label, n, k in bins if n]
            tables.append(numeric([heading, "reference", "found", "efficiency"], rows))
        return tables
