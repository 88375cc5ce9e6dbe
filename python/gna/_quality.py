"""The quality of a track finder, added up chunk by chunk in constant memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna._axes import Array
from gna._matching import Grade, Matches
from gna._text import TextTable

Flags = NDArray[np.bool_]

_COUNTS = {
    "reference": "reference particles",
    "found": "found",
    "pure_complete": "  pure, complete",
    "pure_partial": "  pure, partial",
    "impure": "  impure",
    "ghosts": "ghosts",
    "clones": "clones",
}
# What efficiency is binned in: a heading, and the lower edges.
_BINNINGS = {
    "pt": ("pT (GeV/c)", (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3)),
    "pileup": ("pile-up", (0, 1, 2, 3, 4, 6, 8, 12, 16, 24)),
}
# What is compared with the truth: a heading, and the factor to its unit.
_RESIDUALS = {
    "pt": ("pT (%)", 100),
    "z": ("z at the hits (cm)", 1),
    "z0": ("z0 (cm)", 1),
    "tan_lambda": ("tan lambda", 1),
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


class Resolution:
    """The median of residuals, and half the range of their central 68%, both to about 0.5%."""

    # Bins are even in asinh(residual / _SMALL), and so serve any scale from there to 10^4.
    _SMALL, _END, _BINS = 1e-7, 26.0, 2**14

    def __init__(self) -> None:
        self._counts = np.zeros(self._BINS, np.int64)

    def add(self, residuals: Array) -> None:
        scaled = np.arcsinh(residuals[np.isfinite(residuals)] / self._SMALL) / self._END
        bins = np.clip((scaled + 1) / 2 * self._BINS, 0, self._BINS - 1).astype(np.intp)
        self._counts += np.bincount(bins, minlength=self._BINS)

    def _quantile(self, fraction: float) -> float:
        if not self.count:
            return math.nan
        total = np.cumsum(self._counts)
        ranks = fraction * (self.count - 1)
        bins = np.searchsorted(total, [math.floor(ranks), math.ceil(ranks)], "right")
        below, above = np.sinh(((bins + 0.5) / self._BINS * 2 - 1) * self._END) * self._SMALL
        return float(below + (above - below) * (ranks % 1))

    @property
    def count(self) -> int:
        return int(self._counts.sum())

    @property
    def bias(self) -> float:
        return self._quantile(0.5)

    @property
    def width(self) -> float:
        return (self._quantile(0.841345) - self._quantile(0.158655)) / 2


@dataclass(eq=False, repr=False)
class Quality:
    """Counts of particles and tracks. It prints as tables.

    A particle is found if a track is its own, and counts as pure or impure by its best one. Each
    further track of a reference particle is a clone.

    against: the efficiency in bins of "pt" and "pileup", as far as the truth has them.
    resolution: likewise of "pt" (relative), "z", "z0" and "tan_lambda", from the best tracks.
    """

    reference: int = 0
    pure_complete: int = 0
    pure_partial: int = 0
    impure: int = 0
    ghosts: int = 0
    clones: int = 0
    against: dict[str, Efficiency] = field(default_factory=dict)
    resolution: dict[str, Resolution] = field(default_factory=dict)

    @property
    def found(self) -> int:
        return self.pure_complete + self.pure_partial + self.impure

    @property
    def efficiency(self) -> float:
        return self.found / self.reference if self.reference else math.nan

    def _count(
        self, matches: Matches, reference: Flags, tracks: Flags, truth: Mapping[str, Array]
    ) -> None:
        """reference, tracks: the particles and tracks that count. truth: by particle."""
        best = matches.best[reference]
        grades = np.bincount(matches.grade[best[best >= 0]], minlength=len(Grade)).tolist()
        self.reference += len(best)
        self.pure_complete += grades[Grade.PURE_COMPLETE]
        self.pure_partial += grades[Grade.PURE_PARTIAL]
        self.impure += grades[Grade.IMPURE]
        self.ghosts += int((matches.owner[tracks] < 0).sum())
        self.clones += int(matches.candidates[reference].sum()) - sum(grades)
        for name, (_, edges) in _BINNINGS.items():
            if name in truth:
                empty = Efficiency(np.array(edges, float), *np.zeros((2, len(edges)), np.int64))
                self.against.setdefault(name, empty).add(truth[name][reference], best >= 0)

    def _compare(self, name: str, residuals: Array) -> None:
        self.resolution.setdefault(name, Resolution()).add(residuals)

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in _COUNTS},
            "efficiency": self.efficiency,
            "efficiency_against": {
                name: {key: values.tolist() for key, values in vars(binned).items()}
                for name, binned in self.against.items()
            },
            "resolution": {
                name: {"count": spread.count, "bias": spread.bias, "width": spread.width}
                for name, spread in self.resolution.items()
            },
        }

    def _tables(self) -> list[TextTable]:
        counts = [(label, getattr(self, name)) for name, label in _COUNTS.items()]
        rows = [[label, str(n), _percent(n, self.reference)] for label, n in counts]
        tables = [_numeric(["", "count", "of reference"], rows)]
        for name, binned in self.against.items():
            bins = zip(_labels(name, binned.edges), binned.reference, binned.found, strict=True)
            rows = [[label, str(n), str(k), _percent(k, n)] for label, n, k in bins if n]
            tables.append(_numeric([_BINNINGS[name][0], "reference", "found", "efficiency"], rows))
        rows = [
            [label, str(spread.count), f"{spread.bias * unit:.3g}", f"{spread.width * unit:.3g}"]
            for name, (label, unit) in _RESIDUALS.items()
            if (spread := self.resolution.get(name)) and spread.count
        ]
        tables.append(_numeric(["fitted - true", "count", "median", "68% half-width"], rows))
        return [table for table in tables if table.rows]

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def _numeric(header: Sequence[str], rows: Sequence[Sequence[str]]) -> TextTable:
    return TextTable(header, rows, header[1:])


def _percent(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else ""


def _labels(name: str, edges: Array) -> list[str]:
    ends = edges[1:] - (name == "pileup")
    spans = zip(edges, ends, strict=False)
    return [*(f"{a:g}" if a == b else f"{a:g} to {b:g}" for a, b in spans), f"from {edges[-1]:g}"]
