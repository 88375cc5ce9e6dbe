"""The quality of a tracker, added up chunk by chunk in constant memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna._axes import Array
from gna._matching import Matches
from gna._text import TextTable

Flags = NDArray[np.bool_]

# What is compared with the truth: a heading, and the factor to its unit.
_RESIDUALS = {
    "pt": ("pT (%)", 100),
    "z": ("z at the hits (cm)", 1),
    "z0": ("z0 (cm)", 1),
    "tan_lambda": ("tan lambda", 1),
}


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


class TrackQuality(ABC):
    """Counts of particles and tracks, which print as tables.

    reference: the particles that should be found.
    found: those of them that have a track. Each further track of theirs is among the `clones`.
    ghosts: the `tracks` that belong to no particle, also called fakes.
    resolution: by quantity, the `bias` and `width` of fitted - true; for "pt" that is relative.
    """

    def __init__(self) -> None:
        self.reference = self.found = self.clones = self.tracks = self.ghosts = 0
        self.resolution: dict[str, Resolution] = {}

    @property
    def efficiency(self) -> float:
        """found / reference"""
        return ratio(self.found, self.reference)

    @property
    def clone_rate(self) -> float:
        """clones / reference"""
        return ratio(self.clones, self.reference)

    @property
    def ghost_rate(self) -> float:
        """ghosts / tracks"""
        return ratio(self.ghosts, self.tracks)

    def _count(self, matches: Matches, reference: Flags, tracks: Flags) -> None:
        """reference, tracks: the particles and tracks that count."""
        candidates = matches.candidates[reference]
        self.reference += len(candidates)
        self.found += int(np.count_nonzero(candidates))
        self.clones += int(np.maximum(candidates - 1, 0).sum())
        self.tracks += int(tracks.sum())
        self.ghosts += int((matches.owner[tracks] < 0).sum())

    def _compare(self, name: str, residuals: Array) -> None:
        self.resolution.setdefault(name, Resolution()).add(residuals)

    def to_dict(self) -> dict[str, Any]:
        """As in the command's JSON."""
        counts = ("reference", "found", "clones", "tracks", "ghosts")
        shares = ("efficiency", "clone_rate", "ghost_rate")
        return {
            **{name: getattr(self, name) for name in (*counts, *shares)},
            "resolution": {
                name: {"count": spread.count, "bias": spread.bias, "width": spread.width}
                for name, spread in self.resolution.items()
            },
        }

    @abstractmethod
    def _count_tables(self) -> list[TextTable]: ...

    def _tables(self) -> list[TextTable]:
        rows = [
            [label, str(spread.count), f"{spread.bias * unit:.3g}", f"{spread.width * unit:.3g}"]
            for name, (label, unit) in _RESIDUALS.items()
            if (spread := self.resolution.get(name)) and spread.count
        ]
        residuals = numeric(["fitted - true", "count", "median", "68% half-width"], rows)
        return [table for table in (*self._count_tables(), residuals) if table.rows]

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def numeric(header: Sequence[str], rows: Sequence[Sequence[str]]) -> TextTable:
    return TextTable(header, rows, header[1:])


def ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else math.nan


def percent(part: Any, whole: Any) -> str:
    return f"{part / whole:.1%}" if whole else ""


def bin_labels(edges: Sequence[float], whole: bool = False) -> list[str]:
    """Of bins that start at `edges`; the last has no end. whole: they hold whole numbers."""
    spans = ((a, b - whole) for a, b in zip(edges, edges[1:], strict=False))
    return [*(f"{a:g}" if a == b else f"{a:g} to {b:g}" for a, b in spans), f"from {edges[-1]:g}"]
