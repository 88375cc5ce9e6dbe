"""The graph of the track finder, with a node for each stage."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import gna
from gna import LazyTable, Output, WiringError
from gna.models.stt import detector
from gna.models.stt.calibration import Calibration
from gna.models.stt.geometry import Geometry
from gna.models.stt.spacing import spacing_of
from gna.models.tracking.stages import Scope, Stages

KINDS = {
    "drift_radii": "StrawDriftRadii",
    "cells": "StrawCells",
    "tracklets": "StrawTracklets",
    "multi_states": "StrawMultiStates",
    "labels": "StrawLabels",
    "readings": "StrawReadings",
    "hit_correction": "StrawHitCorrection",
    "chains": "StrawChains",
    "circle_fit": "StrawCircleFit",
    "tangent_seeds": "StrawTangentSeeds",
    "following": "StrawFollowing",
    "gap_following": "StrawGapFollowing",
    "remains": "StrawRemains",
    "pieces": "StrawPieces",
    "drift_fit": "StrawDriftFit",
    "z_fit": "StrawZFit",
    "leftovers": "StrawLeftovers",
    "clone_removal": "StrawCloneRemoval",
    "late_pieces": "StrawLatePieces",
    "loopers": "StrawLoopers",
    "track_fit": "StrawTrackFit",
    "tracks": "StrawTracks",
    "start_times": "StrawStartTimes",
}
TRACK_COLUMNS = (
    *("x", "y", "azimuth", "curvature", "curvature_error", "pt", "chi2", "ndf", "circle_valid"),
    *("z0", "tan_lambda", "z_chi2", "z_ndf", "z_valid", "hits"),
)
# The first pass starts from chains, and the others from the hits that are still free.
PASSES = 3


class StrawStages(Stages):
    def __init__(self, geometry: Geometry, hits: LazyTable, on: Mapping[str, Scope]) -> None:
        if hits.offsets is None:
            raise WiringError("The finder takes hits that are grouped into events: give offsets.")
        self._geometry, self._spacing = geometry, spacing_of(geometry)
        constants = detector.constants(geometry, self._spacing)
        super().__init__(KINDS, {**hits.columns, **constants, "hit_offsets": hits.offsets}, on)

    def convert_times(
        self, calibration: Calibration, start_error: Output, zero: float = 0, checked: str = ""
    ) -> None:
        """From the column `drift_time`, which counts from `zero` on the curve, to radii.

        checked: "default" or "given", to refuse times that such a calibration does not suit.
        """
        points = np.column_stack([calibration.time - zero, calibration.radius])
        axes: list[Any] = ["point", {"field": ["time", "radius"]}]
        self.columns["curve"] = gna.constant(points, axes, "curve", dtype="float32")
        self.columns["start_error"] = start_error
        self.add("drift_radii", checked=checked)

    def automaton(self) -> dict[str, LazyTable]:
        self.add("cells", first_id=int(self._geometry.ids[0]))
        self.add("tracklets")
        self.add("multi_states")
        self.add("labels")
        return {
            "hits": self.table("hit_offsets", label="label", ambiguous="ambiguous"),
            "multi_states": self.table(
                "state_events", blob="state_blob", tracklet="state_tracklet"
            ),
        }

    def finder(self, field: Output, material: float, remove_clones: bool) -> dict[str, LazyTable]:
        self.automaton()
        self.columns["field"] = field
        scales = detector.scales(self._geometry, self._spacing)
        with_radius = "radius" in self.columns
        with_error = with_radius and "error" in self.columns
        self.add("readings", with_radius=with_radius, with_error=with_error, **scales)
        for number in range(PASSES):
            self._follow(number, scales)
        self.add("remains")
        self.add("pieces")
        self.add("drift_fit", **scales)
        self.add("z_fit", **scales)
        self.add("leftovers", with_radius=with_radius, **scales)
        self.add("clone_removal", off=not remove_clones, with_radius=with_radius, **scales)
        tubes = {"material": material, **detector.extent(self._geometry), **scales}
        # Without radii no kink shows, and most free cells are those of tracks that were found.
        if with_radius:
            self.add("late_pieces", **tubes)
        of_pieces = {name: self.columns[name] for name in ("fits", "lines")}
        self.add("loopers", apart=not remove_clones, with_radius=with_radius, **tubes)
        self.add("track_fit", **tubes)
        self.add("tracks")
        self.columns |= of_pieces
        return {
            "tracks": self.table("track_offsets", **{name: name for name in TRACK_COLUMNS}),
            "hits": self.table("entry_offsets", track="entry_track", hit="entry_hit"),
            "events": self.table(None, bounded="bounded"),
        }

    def _follow(self, number: int, scales: Mapping[str, float]) -> None:
        """One pass, which claims hits for pieces of track."""
        limits = {"pass": number, "capacity": detector.capacity(self._geometry), **scales}
        if self._spacing.has_gaps:
            self.add("gap_following", number, least=min(self._spacing.layers, 5), **limits)
            return
        self.add("hit_correction", number, **{"pass": number})
        if number == 0:
            self.add("chains", **scales)
            self.add("circle_fit", **scales)
        else:
            self.add("tangent_seeds", number, **scales)
        # A hit adds about 3 to a score, and half as much without a radius.
        least_score = 11 if "radius" in self.columns else 7
        self.add("following", number, least_score=least_score, **limits)
