"""Found tracks against the truth."""

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.models.stt.geometry import Numbers
from gna.models.stt.grades import Quality
from gna.models.tracking.found import Found
from gna.models.tracking.helices import BENDING, arc_to, curvature_through
from gna.models.tracking.matching import Matches, match
from gna.models.tracking.truth import Truth, particles_of

REFERENCE_TUBES = 5
# Beyond about one crossing of the detector, a particle that curls has lost momentum.
_FIRST_POINTS = 24

Indices = NDArray[np.int64]


def quality(
    found: Found,
    hits: Table,
    truth: Truth | None,
    *,
    field: float | None = None,
    into: Quality | None = None,
) -> Quality:
    """Match the tracks that were found in `hits` to the particles, and count.

    field: in T. With it, a truth that has points but no momenta gives pT from their curvature.
        Charge and pulls need it too, unless the truth has each particle's `curvature`.
    into: the result for earlier chunks of whole events, which is added to and returned.

    The true pT is that at the start for a simulation, and that in the first tube for PandaRoot.
    """
    total = Quality() if into is None else into
    score(total, found, hits, truth, field)
    return total


def score(
    total: Quality,
    found: Found,
    hits: Table,
    truth: Truth | None,
    field: float | None,
    during: tuple[float, float] | None = None,
) -> None:
    """during: count only the particles and ghosts whose first hit is within these times."""
    wanted = ("pt", "curvature", "z0", "tan_lambda", "pileup")
    particle, event, known = particles_of(hits, truth, wanted)
    assert truth is not None
    count = len(event)
    if field and "curvature" not in known and "x" in truth.hits:
        bend = _true_curvature(truth.hits, particle, count)
        with np.errstate(divide="ignore", invalid="ignore"):
            pt = known.setdefault("pt", BENDING * abs(field / bend))
            known["curvature"] = np.sign(bend) * BENDING * abs(field) / pt
    track, hit = found.track_rows(), found.hit_rows(hits)
    matches = match(particle, hits["tube"], track, hit, count, len(found.tracks))
    reference, counted = matches.cells >= REFERENCE_TUBES, np.ones(len(found.tracks), bool)
    if during:
        reference &= _begins(during, hits["time"][particle >= 0], particle[particle >= 0], count)
        counted = _begins(during, hits["time"][hit], track, len(found.tracks))
    total._count(matches, reference, counted)
    total._grade(matches, reference, known)

    chosen = np.flatnonzero(reference & (matches.best >= 0))
    _compare_parameters(total, found.tracks, matches.best[chosen], known, chosen)
    if "z" in truth.hits and "z_valid" in found.tracks:
        own = _own_hits(matches, chosen, track, particle[hit]) & (
            found.tracks["z_valid"][track] != 0
        )
        total._compare("z", _z_residuals(found.tracks, track[own], truth.hits, hit[own]))


def _true_curvature(points: Table, particle: Indices, count: int) -> Numbers:
    order = np.argsort(particle, kind="stable")
    starts = np.searchsorted(particle[order], np.arange(count + 1))
    last = np.clip(np.diff(starts), 1, _FIRST_POINTS) - 1
    plane = np.column_stack([points["x"], points["y"]]).astype(float)[order]
    three = (plane.take(starts[:-1] + k, axis=0, mode="clip") for k in (0, last // 2, last))
    return curvature_through(*three)


def _begins(
    during: tuple[float, float], times: Numbers, group: Indices, count: int
) -> NDArray[np.bool_]:
    first = np.full(count, np.inf)
    np.minimum.at(first, group, times)
    return (during[0] <= first) & (first < during[1])


def _compare_parameters(
    total: Quality, tracks: Table, best: Indices, known: dict[str, Numbers], chosen: Indices
) -> None:
    for name, flag in (("pt", "circle_valid"), ("z0", "z_valid"), ("tan_lambda", "z_valid")):
        if name in known and name in tracks and flag in tracks:
            valid = tracks[flag][best] != 0
            fitted, true = tracks[name][best[valid]], known[name][chosen[valid]]
            with np.errstate(all="ignore"):
                total._compare(name, (fitted - true) / (true if name == "pt" else 1))
    if "curvature" in known and "curvature_error" in tracks:
        pt = known["pt"][chosen] if "pt" in known else np.full(len(chosen), np.nan)
        fitted, error = tracks["curvature"][best], tracks["curvature_error"][best]
        total._compare_curvatures(fitted, error, known["curvature"][chosen], pt)


def _own_hits(
    matches: Matches, chosen: Indices, track: Indices, particle: Indices
) -> NDArray[np.bool_]:
    """The pairs in which a chosen particle's best track has one of that particle's hits."""
    best = np.zeros(len(matches.owner), bool)
    best[matches.best[chosen]] = True
    own: NDArray[np.bool_] = best[track] & (matches.owner[track] == particle)
    return own


def _z_residuals(tracks: Table, track: Indices, points: Table, hit: Indices) -> Numbers:
    helix = {name: tracks[name][track] for name in ("x", "y", "azimuth", "curvature")}
    s = arc_to(helix, points["x"][hit], points["y"][hit])
    residuals: Numbers = tracks["z0"][track] + s * tracks["tan_lambda"][track] - points["z"][hit]
    # A hit of a track that curls is on the turn that is nearest in z, of the first three.
    with np.errstate(all="ignore"):
        pitch = 2 * np.pi * tracks["tan_lambda"][track] / abs(helix["curvature"])
        turns = np.clip(np.round(-residuals / pitch), 0, 3)
        return np.where(turns > 0, residuals + turns * pitch, residuals)
