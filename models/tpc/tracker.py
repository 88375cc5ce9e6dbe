"""Tracks from the clusters of a time projection chamber."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

import gna
from gna import LazyTable, Output, Table, WiringError
from gna.application import PathLike
from gna.models.tpc.field import Field
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tpc.tracker_stages import COLUMNS, ERRORS, KINDS, TrackerStages, has_errors
from gna.models.tracking.found import Found
from gna.models.tracking.stages import checked_placement

# A chunk has a grid for every row of every sector in every event. So many bound its memory.
_GRIDS = 2**21
# A chamber with so many rows gets ALICE's demands on the length of a track.
LONG_CHAMBER = 140
_LONG_CUTS = {"segment_clusters": 10, "clusters": 29, "clusters_below_200": 15, "overlap_y": 0}


class Tracker:
    """Clusters have `sector`, `row`, `y` and `z`, and may have `error_y` and `error_z`.

    field: Bz in T, a `gna.Parameter` or a `Field`. By default it is the geometry's.
    cuts: by the names in docs/tpc-tracking.md.
    trigger: a pT in GeV/c, or a `gna.Parameter`. Events without a track above it lose their tracks.
    precision: of the filter's arithmetic, "float32" or "float64".
    on: "cpu" or "cuda" for stages by name. The others are placed by `with gna.cuda:` around this.
    options: those of `gna.stream`, such as `chunk_rows` or `client`.

    >>> from gna.models import tpc
    >>> clusters, truth = tpc.simulate_clusters(1, "alice", particles=2, pt=1.0)
    >>> Tracker("alice")(clusters).tracks["pt"].round(1).tolist()
    [1.0, 1.0]
    """

    def __init__(
        self,
        geometry: Geometry | PathLike = "mpd",
        field: float | Output | Field | None = None,
        *,
        cuts: Mapping[str, float] | None = None,
        trigger: float | Output | None = None,
        precision: str = "float32",
        on: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.geometry = read_geometry(geometry)
        field = self.geometry.field if field is None else field
        self.field = field if isinstance(field, Field) else _parameter("field", field, -100, 100)
        self.trigger = None if trigger is None else _parameter("trigger", trigger, 0, 1e6)
        if precision not in ("float32", "float64"):
            raise WiringError(f'The precision must be "float32" or "float64", not {precision!r}.')
        usual = _LONG_CUTS if self.geometry.rows >= LONG_CHAMBER else {}
        self._settings = {**usual, **(cuts or {}), "float64": precision == "float64"}
        self._on = checked_placement(on, KINDS)
        self._streams, self._efforts = [], []
        for columns in (COLUMNS, COLUMNS | ERRORS):
            empty = {name: np.empty(0, dtype) for name, dtype in columns.items()}
            source = gna.table(Table(empty, [0]), "cluster")
            stages = self._stages(source)
            self._streams.append(gna.stream(stages.results(self.trigger), source, **options))
            self._efforts.append(gna.stream({"steps": stages.columns["lane_steps"]}, source))

    def __call__(self, clusters: Table) -> Found:
        """A table without offsets is one event."""
        return Found.concatenate(self.stream(clusters))

    def stream(self, clusters: Table | Iterable[Table]) -> Iterator[Found]:
        """The results for consecutive runs of events, in bounded memory."""
        with_errors, tables = self._feed(clusters)
        for chunk in self._streams[with_errors](tables):
            yield Found(chunk["tracks"], chunk["hits"], chunk["events"])

    def wire(self, clusters: LazyTable) -> dict[str, LazyTable]:
        """The lazy tables "tracks", "hits" and "events", for a graph of your own."""
        return self._stages(clusters).results(self.trigger)

    def occupancy(self, clusters: Table) -> float:
        """The share of a warp's threads, or a vector's lanes, that have a tracklet to advance."""
        with_errors, tables = self._feed(clusters)
        steps = self._efforts[with_errors].collect(tables)["steps"]
        made, possible = steps.reshape(-1, 2).sum(axis=0).tolist()
        return float(made / possible) if possible else 0.0

    def _stages(self, clusters: LazyTable) -> TrackerStages:
        return TrackerStages(clusters, self.geometry, self.field, self._settings, self._on)

    def _feed(self, clusters: Table | Iterable[Table]) -> tuple[bool, Table | Iterator[Table]]:
        one = isinstance(clusters, Table) or not isinstance(clusters, Iterable)
        tables = map(_as_events, [clusters] if one else clusters)  # type: ignore[arg-type]
        nothing = Table({name: np.empty(0, dtype) for name, dtype in COLUMNS.items()}, [0])
        first = next(tables, nothing)
        with_errors = has_errors(first.columns)
        parts = self._parts(chain([first], tables), with_errors)
        return with_errors, first if one and len(self._cuts(first)) == 2 else parts

    def _parts(self, tables: Iterable[Table], with_errors: bool) -> Iterator[Table]:
        for table in tables:
            if has_errors(table.columns) != with_errors:
                raise WiringError("All clusters of a stream must have errors, or none.")
            cuts = self._cuts(table)
            yield from (table[start:stop] for start, stop in zip(cuts, cuts[1:], strict=False))

    def _cuts(self, clusters: Table) -> list[int]:
        """Where nearly empty events would give a chunk too many grids."""
        assert clusters.offsets is not None
        offsets, count = clusters.offsets, len(clusters.offsets) - 1
        step = max(_GRIDS // (2 * self.geometry.sectors * self.geometry.rows), 1)
        sparse = (k for k in range(step, count, step) if offsets[k] - offsets[k - step] < 2**22)
        return [0, *sparse, count]


def _parameter(name: str, value: float | Output, low: float, high: float) -> Output:
    if isinstance(value, Output):
        return value
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise WiringError(f"The {name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return gna.Parameter(name, float(value))


def _as_events(clusters: Any) -> Table:
    if not isinstance(clusters, Table):
        kind = type(clusters).__name__
        raise WiringError(f"The tracker takes a gna.Table of clusters, not a {kind}.")
    return Table(clusters.columns, [0, len(clusters)]) if clusters.offsets is None else clusters
