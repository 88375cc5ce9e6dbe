"""The graph of the tracker, with a node for each stage."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import gna
from gna import LazyTable, Output, WiringError
from gna.models.tpc.field import Field
from gna.models.tpc.geometry import Geometry
from gna.models.tracking.stages import Scope, Stages

KINDS = {
    "row_index": "TpcRowIndex",
    "neighbours": "TpcNeighbours",
    "evolution": "TpcEvolution",
    "tracklets": "TpcTracklets",
    "wide_search": "TpcWideSearch",
    "wide_tracklets": "TpcWideTracklets",
    "selection": "TpcSelection",
    "segment_fit": "TpcSegmentFit",
    "merging": "TpcMerging",
    "overlaps": "TpcOverlaps",
    "final_fit": "TpcFinalFit",
    "tracks": "TpcTracks",
    "trigger": "TpcTrigger",
}
COLUMNS = {"sector": np.int32, "row": np.int32, "y": np.float32, "z": np.float32}
ERRORS = {"error_y": np.float32, "error_z": np.float32}
TRACK_COLUMNS = (
    *("alpha", "x", "y", "z", "sin_phi", "tan_lambda", "q_over_pt", "pt", "covariance"),
    *("chi2", "ndf", "hits", "status"),
)


def has_errors(columns: Mapping[str, Any]) -> bool:
    if missing := [name for name in COLUMNS if name not in columns]:
        raise WiringError(
            f'Clusters need the columns {", ".join(COLUMNS)}; "{missing[0]}" is missing.'
        )
    given = [name in columns for name in ERRORS]
    if any(given) != all(given):
        raise WiringError("Clusters must have both error_y and error_z, or neither.")
    return all(given)


class TrackerStages(Stages):
    def __init__(
        self,
        clusters: LazyTable,
        geometry: Geometry,
        field: Output | Field,
        settings: Mapping[str, Any],
        on: Mapping[str, Scope],
    ) -> None:
        if clusters.offsets is None:
            raise WiringError("The tracker takes clusters that are grouped into events.")
        settings = {**settings, "with_errors": has_errors(clusters.columns), "with_material": True}
        columns = {**clusters.columns, **_constants(geometry, field)}
        super().__init__(KINDS, {**columns, "cluster_offsets": clusters.offsets}, on)
        for stage in KINDS:
            if stage != "trigger":
                self.add(stage, **settings)

    def results(self, threshold: Output | None) -> dict[str, LazyTable]:
        tracks = self.table("track_offsets", **{name: name for name in TRACK_COLUMNS})
        hits = self.table("entry_offsets", track="entry_track", hit="entry_hit")
        if threshold is None:
            return {"tracks": tracks, "hits": hits, "events": self.table(None, bounded="bounded")}
        self.columns["threshold"] = threshold
        self.add("trigger")
        accepted = self.columns["accepted"]
        return {
            "tracks": tracks.where(tracks.spread(accepted)),
            "hits": hits.where(hits.spread(accepted)),
            "events": self.table(None, bounded="bounded", accepted="accepted"),
        }


def _constants(geometry: Geometry, field: Output | Field) -> dict[str, Output]:
    alpha = geometry.angles
    edge = np.full_like(alpha, np.tan(np.pi / geometry.sectors))
    sectors = np.column_stack([np.cos(alpha), np.sin(alpha), alpha, edge])
    terms = np.array([[0.0, 0.0, 1.0]])
    if isinstance(field, Field):
        # The factor alone stands for the field in the Jacobian of a rotation.
        central = field._central() or float(abs(field._terms).max())
        terms, field = field._terms / (central or 1), gna.Parameter("field", central)
    return {
        "field": field,
        "row_x": gna.constant(geometry.row_centres, "pad_row", "row_x", dtype="float32"),
        "sectors": _rows(sectors, "sector", ["cos", "sin", "alpha", "edge"]),
        "material": gna.constant(
            [geometry.wall, geometry.gas_density],
            {"field": ["wall", "gas_density"]},
            "material",
            dtype="float32",
        ),
        "field_terms": _rows(terms, "term", ["x", "y", "z"]),
    }


def _rows(values: Any, axis: str, fields: list[str]) -> Output:
    return gna.constant(values, [axis, {"field": fields}], f"{axis}s", dtype="float32")
