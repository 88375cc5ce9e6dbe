"""PandaRoot's output: hits from NAME_digi.root, and their truth from NAME_sim.root beside it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import DataError, Table
from gna.application import Block, blaming, optional_module
from gna.models.stt.sample import Sample
from gna.models.tracking.disk_sort import Columns
from gna.models.tracking.found import event_of_rows, offsets
from gna.models.tracking.truth import Truth

_TREES = ("pndsim", "cbmsim")  # The second is its name in older releases.
_HITS = {"tube": "fTubeID", "radius": "fIsochrone", "error": "fIsochroneError"}
_POINTS = {"particle": "fTrackID", "x": "fX", "y": "fY", "z": "fZ", "tube": "fTubeID"}
_MOMENTA = {"px": "fPx", "py": "fPy", "pz": "fPz"}
_HITS_AN_EVENT = 100


def is_output(path: Path) -> bool:
    if path.suffix.lower() != ".root":
        return False
    with _tree(path) as tree:
        return tree is not None


@contextmanager
def _tree(path: Path) -> Iterator[Any]:
    with ExitStack() as stack:
        with blaming(str(path)):
            uproot = optional_module("uproot", f"reading {path}")
            file = uproot.open(stack.enter_context(path.open("rb")), array_cache=None)
            tree = next((file[name] for name in _TREES if name in stack.enter_context(file)), None)
        yield tree


def chunks(path: Path, rows: int, checked: Callable[[Block], Columns]) -> Iterator[Sample]:
    """An entry is an event, and data rows count the hits through all of them."""
    partner = path.with_name("sim".join(path.name.rsplit("digi", 1)))
    with ExitStack() as stack:
        digi, sim = stack.enter_context(_tree(path)), None
        if "STTHit" not in digi:
            raise DataError(
                f"{path}: it has no branch STTHit; the hits are in the *_digi.root file"
            )
        if partner != path and partner.is_file():
            sim = stack.enter_context(_tree(partner))
            if sim is None or "STTPoint" not in sim or sim.num_entries < digi.num_entries:
                raise _mismatch(partner, path)
        first, step = 0, max(rows // _HITS_AN_EVENT, 1)
        for start in range(0, max(digi.num_entries, 1), step):
            entries = range(start, min(start + step, digi.num_entries))
            raw = _read(path, digi, "STTHit", _HITS | {"point": "fRefIndex"}, entries)
            block = Block(str(path), {name: raw[name].astype(float) for name in _HITS}, first)
            hits, truth = Table(checked(block), raw.offsets, raw.events), None
            if sim is not None:
                points = _read(partner, sim, "STTPoint", _POINTS | _MOMENTA, entries)
                if (truth := _truth(raw, points)) is None:
                    raise _mismatch(partner, path)
            yield Sample(hits, truth)
            first += len(hits)


def _mismatch(partner: Path, path: Path) -> DataError:
    return DataError(
        f"{partner}: not the simulation behind {path.name}; move it to go without truth"
    )


def _read(path: Path, tree: Any, branch: str, members: dict[str, str], entries: range) -> Table:
    columns = {}
    with blaming(str(path)):
        for name, member in members.items():
            stored = tree[f"{branch}/{branch}.{member}"]
            lists = stored.array(library="np", entry_start=entries.start, entry_stop=entries.stop)
            columns[name] = np.concatenate([np.empty(0, np.int32), *lists])
    return Table(columns, np.cumsum([0, *map(len, lists)]), np.array(entries, np.int64))


def _truth(hits: Table, points: Table) -> Truth | None:
    """None if the hits do not come from these points. A hit without a point is noise."""
    event, starts, real = event_of_rows(hits), offsets(points), hits["point"] >= 0
    row = (starts[event] + hits["point"])[real]
    if (row >= starts[event[real] + 1]).any() or (points["tube"][row] != hits["tube"][real]).any():
        return None

    def of_hits(name: str, missing: np.generic) -> NDArray[Any]:
        values = np.full(len(hits), missing)
        values[real] = points[name][row]
        return values

    known = {axis: of_hits(axis, np.float32("nan")) for axis in "xyz"}
    labels = np.maximum(of_hits("particle", np.int64(-1)), -1)
    return Truth(Table({"particle": labels, **known}, hits.offsets, hits.events), _entering(points))


def _entering(points: Table) -> Table:
    """Each particle with its momentum in its first tube, which is what the straws can measure."""
    event, labels = event_of_rows(points), points["particle"].astype(np.int64)
    first = np.unique((event << 32) + labels, return_index=True)[1]
    first = np.sort(first[labels[first] >= 0])
    pt = np.hypot(points["px"][first], points["py"][first])
    with np.errstate(all="ignore"):
        columns = {"particle": labels[first], "pt": pt, "tan_lambda": points["pz"][first] / pt}
    return Table(columns, np.searchsorted(first, offsets(points)), points.events)
