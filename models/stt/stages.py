"""The graph of the track finder, with a node for each stage."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import gna
from gna import LazyTable, Output, WiringError
from gna._runtime import Scope
from gna._spelling import advice
from gna.models.stt import detector
from gna.models.stt.geometry import Geometry

# The kind of each stage, by the name that its nodes and a placement have.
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
    "tracks": "StrawTracks",
    "start_times": "StrawStartTimes",
}
TRACK_COLUMNS = (
    *("x", "y", "azimuth", "curvature", "curvature_error", "pt", "chi2", "ndf", "circle_valid"),
    *("z0", "tan_lambda", "z_chi2", "z_ndf", "z_valid", "hits"),
)
# The first pass starts from chains, and the others from the hits that are still free.
PASSES = 3


def checked_placement(on: Mapping[str, str] | None) -> dict[str, Scope]:
    for stage, device in (on or {}).items():
        if stage not in KINDS:
            raise WiringError(f'There is no stage "{stage}". {advice(stage, KINDS)}')
        if device not in ("cpu", "cuda"):
            raise WiringError(f'The device of "{stage}" must be "cpu" or "cuda", not {device!r}.')
    return {stage: Scope(device) for stage, device in (on or {}).items()}


class Stages:
    """Each stage takes the latest columns that have the names of its inputs, and adds its own."""

    def __init__(self, geometry: Geometry, hits: LazyTable, on: Mapping[str, Scope]) -> None:
        if hits.offsets is None:
            raise WiringError("The finder takes hits that are grouped into events: give offsets.")
        self._geometry, self._on = geometry, on
        self.scales = detector.scales(geometry)
        self.columns: dict[str, Output] = {
            **hits.columns,
            **detector.constants(geometry),
            "hit_offsets": hits.offsets,
        }

    def add(self, stage: str, number: int = 0, /, **attributes: Any) -> None:
        with self._on.get(stage, nullcontext()):
            node = gna.Node(
                KINDS[stage], f"{stage}_{number + 1}" if number else stage, **attributes
            )
            for name, port in node.inputs.items():
                self.columns[name] >> port
        self.columns |= node.outputs

    def table(self, offsets: str | None, **columns: str) -> LazyTable:
        chosen = {name: self.columns[port] for name, port in columns.items()}
        return LazyTable(chosen, self.columns[offsets] if offsets else None)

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

    def finder(self, field: Output, remove_clones: bool) -> dict[str, LazyTable]:
        self.automaton()
        self.columns["field"] = field
        scales, capacity = self.scales, detector.capacity(self._geometry)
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
        self.add("tracks")
        return {
            "tracks": self.table("track_offsets", **{name: name for name in TRACK_COLUMNS}),
            "hits": self.table("entry_offsets", track="entry_track", hit="entry_hit"),
            "events": self.table(None, bounded="bounded"),
        }
