"""The graph of the track finder, with a node for each stage."""

from collections.abc import Mapping

from gna import LazyTable, Output, WiringError
from gna._runtime import Scope
from gna._stages import Stages
from gna.models.stt import detector
from gna.models.stt.geometry import Geometry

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
    "remains": "StrawRemains",
    "pieces": "StrawPieces",
    "drift_fit": "StrawDriftFit",
    "z_fit": "StrawZFit",
    "leftovers": "StrawLeftovers",
    "clone_removal": "StrawCloneRemoval",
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
        columns = {**hits.columns, **detector.constants(geometry), "hit_offsets": hits.offsets}
        super().__init__(KINDS, columns, on)
        self._geometry = geometry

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
        scales, capacity = detector.scales(self._geometry), detector.capacity(self._geometry)
        with_radius = "radius" in self.columns
        with_error = with_radius and "error" in self.columns
        self.add("readings", with_radius=with_radius, with_error=with_error, **scales)
        for number in range(PASSES):
            self.add("hit_correction", number, **{"pass": number})
            if number == 0:
                self.add("chains", **scales)
                self.add("circle_fit", **scales)
            else:
                self.add("tangent_seeds", number, **scales)
            self.add("following", number, capacity=capacity, **scales, **{"pass": number})
        self.add("remains")
        self.add("pieces")
        self.add("drift_fit", **scales)
        self.add("z_fit", **scales)
        self.add("leftovers", **scales)
        self.add("clone_removal", off=not remove_clones, **scales)
        of_pieces = {name: self.columns[name] for name in ("fits", "lines")}
        self.add("track_fit", material=material, outer=detector.outer(self._geometry), **scales)
        self.add("tracks")
        self.columns |= of_pieces
        return {
            "tracks": self.table("track_offsets", **{name: name for name in TRACK_COLUMNS}),
            "hits": self.table("entry_offsets", track="entry_track", hit="entry_hit"),
            "events": self.table(None, bounded="bounded"),
        }
