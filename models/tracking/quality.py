"""The quality of a tracker, added up chunk by chunk in constant memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.application import Array, TextTable
from gna.models.tracking.matching import Matches

Flags = NDArray[np.bool_]

# What is compared with the truth: a heading, and the factor to its unit.
_RESIDUALS = {
    "pt": ("pT (%)", 100),
    "z": ("z at the hits (cm)", 1),
    "z0": ("z0 (cm)", 1),
    "tan_lambda": ("tan lambda", 1),
    "curvature_pull": ("curvature / its error", 1),
}
# Where the bands of true pT start in which charge and pulls are scored, in GeV/c.
_PT_BANDS = (0, 0.06, 0.12, 0.2, 0.3, 0.5, 1, 2)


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


class Curvatures:
    """Fitted against true curvatures, in bands of true pT that start at `edges`.

    signed: the particles whose track has a fit and whose true path is curved.
    wrong: those of them whose track bends the other way, and so has the wrong charge.
    pulls: of (fitted - true) / error.
    """

    def __init__(self) -> None:
        self.edges = np.array(_PT_BANDS, float)
        self.signed, self.wrong = np.zeros((2, len(self.edges)), np.int64)
        self.pulls = [Resolution() for _ in self.edges]

    def add(self, pt: Array, signed: Flags, wrong: Flags, pulls: Array) -> None:
        band = np.where(pt >= 0, np.searchsorted(self.edges, pt, "right") - 1, -1)
        for k in np.unique(band[band >= 0]):
            self.signed[k] += signed[band == k].sum()
            self.wrong[k] += wrong[band == k].sum()
            self.pulls[k].add(pulls[band == k])

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name).tolist() for name in ("edges", "signed", "wrong")},
            "pull_bias": [pulls.bias for pulls in self.pulls],
            "pull_width": [pulls.width for pulls in self.pulls],
        }

    def table(self) -> TextTable:
        bands = zip(bin_labels(_PT_BANDS), self.signed, self.wrong, self.pulls, strict=True)
        rows = [
            [label, str(n), percent(wrong, n)]
            + [f"{value:.2f}" if pulls.count else "" for value in (pulls.bias, pulls.width)]
            for label, n, wrong, pulls in bands
            if n
        ]
        return numeric(["pT (GeV/c)", "fitted", "wrong charge", "pull median", "pull width"], rows)


class TrackQuality(ABC):
    """Counts of particles and tracks, which print as tables.

    reference: the particles that should be found.
    found: those of them that have a track. Each further track of theirs is among the `clones`.
    ghosts: the `tracks` that belong to no particle, also called fakes.
    resolution: by quantity, the `bias` and `width` of fitted - true; for "pt" that is relative,
        and "curvature_pull" is in units of the fit's error.
    wrong_charge: those of the `signed` particles, which have a fit and a true curvature, whose
        track bends the other way. `curvatures` has both, and the pulls, in bands of pT.
    """

    def __init__(self) -> None:
        self.reference = self.found = self.clones = self.tracks = self.ghosts = 0
        self.signed = self.wrong_charge = 0
        self.resolution: dict[str, Resolution] = {}
        self.curvatures = Curvatures()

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

    @property
    def wrong_charge_rate(self) -> float:
        """wrong_charge / signed"""
        return ratio(self.wrong_charge, self.signed)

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

    def _compare_curvatures(self, fitted: Array, error: Array, true: Array, pt: Array) -> None:
        """A row for each found particle. pT is the true one, and NaN stands for unknown."""
        signed = np.isfinite(fitted) & (abs(true) > 0)
        wrong = signed & (np.sign(fitted) != np.sign(true))
        with np.errstate(all="ignore"):
            pulls = (fitted - true) / error
        self.signed += int(signed.sum())
        self.wrong_charge += int(wrong.sum())
        self._compare("curvature_pull", pulls)
        self.curvatures.add(pt, signed, wrong, pulls)

    def to_dict(self) -> dict[str, Any]:
        """As in the command's JSON."""
        counts = ("reference", "found", "clones", "tracks", "ghosts", "signed", "wrong_charge")
        shares = ("efficiency", "clone_rate", "ghost_rate", "wrong_charge_rate")
        return {
            **{name: getattr(self, name) for name in (*counts, *shares)},
            "resolution": {
                name: {"count": spread.count, "bias": spread.bias, "width": spread.width}
                for name, spread in self.resolution.items()
            },
            "curvatures": self.curvatures.to_dict(),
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
        tables = (*self._count_tables(), self.curvatures.table(), residuals)
        return [table for table in tables if table.rows]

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
