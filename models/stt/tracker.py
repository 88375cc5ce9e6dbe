"""Tracks from hits that are grouped into events."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

import gna
from gna import LazyTable, Output, Stream, Table, WiringError
from gna.models.stt import drift_times
from gna.models.stt.calibration import Calibration, for_tubes
from gna.models.stt.detector import WORD
from gna.models.stt.geometry import Geometry
from gna.models.stt.layouts import or_panda
from gna.models.stt.simulation_settings import MATERIAL
from gna.models.stt.stages import KINDS, StrawStages
from gna.models.tracking.found import Found
from gna.models.tracking.stages import checked_placement

_FORMS = (
    ("tube",),
    ("tube", "radius"),
    ("tube", "radius", "error"),
    ("tube", "time"),
    ("tube", "time", "error"),
)
# A chunk has a bit for every tube in every event. This many 32-bit words bound its memory.
_BITMAP_WORDS = 2**24


class Tracker:
    """Hits have the column `tube`. They may have a drift `radius` in cm, or else a drift `time` in
    ns after the trigger, and with either the radius's `error`. Others are not read.

    field: along +z, in T. It may be a `gna.Parameter`.
    material: radiation lengths across a tube. Slow tracks are fitted as pions that scatter and
        lose energy there.
    calibration: from drift time to radius. With it, times are used even where there are radii.
    remove_clones: join the pieces of one particle.
    on: "cpu" or "cuda" for stages by name. The others are placed by `with gna.cuda:` around this.
    options: those of `gna.stream`, such as `chunk_rows` or `client`.

    >>> from gna.models import stt
    >>> hits, truth = stt.simulate_hits(1, particles=2, ideal=True, pt=1.0, tan_lambda=0.5)
    >>> Tracker()(hits).tracks["pt"].round(1).tolist()
    [1.0, 1.0]
    """

    def __init__(
        self,
        geometry: Geometry | None = None,
        field: float | Output = 2.0,
        remove_clones: bool = True,
        *,
        material: float = MATERIAL,
        calibration: Calibration | None = None,
        on: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.geometry, self.field = or_panda(geometry), as_field(field)
        self.material = as_material(material)
        self._remove_clones, self._on = bool(remove_clones), checked_placement(on, KINDS)
        self._calibrated = calibration is not None
        self.calibration = for_tubes(calibration, self.geometry.radius)
        self._streams: dict[tuple[str, ...], Stream] = {}
        for form in _FORMS:
            if self._calibrated and "time" not in form:
                continue
            empty = {name: np.empty(0, np.int32 if name == "tube" else np.float32) for name in form}
            hits = gna.table(Table(empty, [0]), "hit")
            self._streams[form] = gna.stream(self.wire(hits), hits, **options)

    def __call__(self, hits: Table) -> Found:
        """A table without offsets is one event."""
        return Found.concatenate(self.stream(hits))

    def stream(self, hits: Table | Iterable[Table]) -> Iterator[Found]:
        """The results for consecutive runs of events, in bounded memory."""
        tables = iter([hits] if isinstance(hits, Table) or not isinstance(hits, Iterable) else hits)
        nothing = Table({"tube": np.empty(0, np.int32), "time": np.empty(0, np.float32)}, [0])
        form, first = self._measured(next(tables, nothing))
        parts = list(self._dense(first))
        whole = isinstance(hits, Table) and len(parts) == 1
        for chunk in self._streams[form](first if whole else self._more(parts, tables, form)):
            yield Found(chunk["tracks"], chunk["hits"], chunk["events"])

    def wire(self, hits: LazyTable) -> dict[str, LazyTable]:
        """The lazy tables "tracks", "hits" and "events", for a graph of your own."""
        stages = StrawStages(self.geometry, hits, self._on)
        if name := drift_times.time_column(hits.columns, self._calibrated):
            stages.columns["drift_time"] = hits[name]
            checked = "given" if self._calibrated else "default"
            stages.convert_times(
                self.calibration, gna.constant(0.0, dtype="float32"), checked=checked
            )
            if "error" in hits.columns:
                stages.columns["error"] = hits["error"]
        return stages.finder(self.field, self.material, self._remove_clones)

    def wire_automaton(self, hits: LazyTable) -> dict[str, LazyTable]:
        """The first three stages alone: the lazy tables "hits" and "multi_states".

        "hits" has each hit's `label`, the lowest tube id of its tracklet or blob, and `ambiguous`.
        "multi_states" has a row of `blob` and `tracklet` for each pair that touches.
        """
        return StrawStages(self.geometry, hits, self._on).automaton()

    def _measured(self, given: Any) -> tuple[tuple[str, ...], Table]:
        """The hits as events, and which of their columns are read."""
        hits = _as_events(given)
        form = ["tube"]
        if name := drift_times.time_column(hits.columns, self._calibrated):
            hits = Table({**hits.columns, "time": hits[name]}, hits.offsets, hits.events)
            form.append("time")
        elif "radius" in hits:
            form.append("radius")
        return (*form, *["error"] * (len(form) > 1 and "error" in hits)), hits

    def _more(
        self, parts: list[Table], tables: Iterator[Any], form: tuple[str, ...]
    ) -> Iterator[Table]:
        while parts:
            yield parts.pop(0)
        for other, table in map(self._measured, tables):
            if other != form:
                raise WiringError(
                    "All hits of a stream must have radii or times, and errors, or none."
                )
            yield from self._dense(table)

    def _dense(self, hits: Table) -> Iterator[Table]:
        """Cut where nearly empty events would make a chunk's bitmap large."""
        assert hits.offsets is not None
        events = max(_BITMAP_WORDS * WORD // len(self.geometry), 1)
        start = 0
        for stop in range(events, len(hits.offsets) - 1, events):
            if hits.offsets[stop] - hits.offsets[stop - events] < 2**22:
                yield hits[start:stop]
                start = stop
        yield hits[start:] if start else hits


def as_field(field: float | Output) -> Output:
    if isinstance(field, Output):
        return field
    if not isinstance(field, Real) or not abs(float(field)) < 1e6:
        raise WiringError(f"The field must be a finite number of tesla, not {field!r}.")
    return gna.Parameter("field", float(field))


def as_material(material: float) -> float:
    if not isinstance(material, Real) or not 0 <= float(material) <= 1:
        raise WiringError(f"The material must be 0 to 1 radiation lengths, not {material!r}.")
    return float(material)


def _as_events(hits: Any) -> Table:
    if not isinstance(hits, Table):
        raise WiringError(f"The finder takes a gna.Table of hits, not a {type(hits).__name__}.")
    if "time" in hits and hits.offsets is None:
        raise WiringError(
            "These hits have times and no events. Use a ContinuousTracker, or give offsets if they"
            " are drift times after a trigger."
        )
    return Table(hits.columns, [0, len(hits)]) if hits.offsets is None else hits
