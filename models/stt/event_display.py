"""A picture of one event: along the beam, and from the side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import Table, WiringError
from gna.application import PathLike, optional_module
from gna.models.stt.calibration import Calibration, for_tubes
from gna.models.stt.drift_times import time_column
from gna.models.stt.geometry import Geometry, Numbers
from gna.models.stt.layouts import or_panda
from gna.models.stt.sample import taken
from gna.models.tracking.event_display import COLOURS, position_of, show
from gna.models.tracking.found import Found
from gna.models.tracking.helices import arc_to, point_at
from gna.models.tracking.truth import Truth

_UNASSIGNED = "0.25"
_IN_LEGEND = 12


@dataclass(frozen=True)
class Event:
    """`hit` and `track` are the assigned pairs, as rows of these `hits` and `tracks`."""

    hits: Table
    truth: Table | None
    tracks: Table
    hit: NDArray[Any]
    track: NDArray[Any]


def display(
    found: Found,
    hits: Table,
    event: int = 0,
    path: PathLike | None = None,
    *,
    geometry: Geometry | None = None,
    truth: Truth | None = None,
    calibration: Calibration | None = None,
) -> Any:
    """Draw the event with this number, save it if there is a path, and return the Figure.

    Hits are drift circles in the colour of their track, and true points are dots. The events of a
    continuous readout are numbered from 0, and shown with all hits of their drift time.
    """
    tubes = or_panda(geometry)
    chosen = select(found, hits, truth, event, tubes, calibration)
    return show(lambda figure: draw(figure, chosen, tubes, f"event {event}"), path)


def select(
    found: Found,
    hits: Table,
    truth: Truth | None,
    number: int,
    geometry: Geometry,
    calibration: Calibration | None,
) -> Event:
    numbers = np.arange(len(found.events)) if hits.events is None else hits.events
    k = position_of(number, numbers)
    one = found[k : k + 1]
    if hits.offsets is not None:
        found.hit_rows(hits)
        rows, hit = np.arange(*hits.offsets[k : k + 2]), one.hits["hit"]
        shown = taken(hits, rows)
        if name := time_column(hits.columns, calibration is not None):
            radius = for_tubes(calibration, geometry.radius).radius_at(shown[name])
            shown = Table({"tube": shown["tube"], "radius": radius})
    else:
        curve = for_tubes(calibration, geometry.radius)
        drift, own = hits["time"] - one.events["time"][0], one.hit_rows(hits)
        rows = np.union1d(np.flatnonzero((drift >= curve.time[0]) & (drift <= curve.time[-1])), own)
        hit = np.searchsorted(rows, own)
        shown = Table({"tube": hits["tube"][rows], "radius": curve.radius_at(drift[rows])})
    if (unknown := shown["tube"][geometry.positions(shown["tube"]) < 0]).size:
        raise WiringError(f"There is no tube {unknown[0]}. Give the geometry of these hits.")
    points = taken(truth.hits, rows) if truth and "x" in truth.hits else None
    return Event(shown, points, one.tracks, hit, one.track_rows())


def draw(figure: Any, event: Event, geometry: Geometry, title: str) -> None:
    figure.set_size_inches(13, 7.5)
    front, side = figure.subplots(1, 2, width_ratios=(3, 2))
    _tubes(front, geometry)
    place = geometry.positions(event.hits["tube"])
    centres, colours = geometry.centre[place], np.full(len(place), _UNASSIGNED, object)
    for k in range(len(event.tracks)):
        track = {name: values[k] for name, values in event.tracks.columns.items()}
        own, colour = event.hit[event.track == k], COLOURS[k % len(COLOURS)]
        colours[own] = colour
        centres[own] = _on_wires(track, geometry, place[own])
        _track(front, side, track, centres[own], colour, k)
    fired = _circles(front, centres, geometry.radius, facecolors=list(colours), linewidths=0)
    fired.set_alpha(0.3)
    if "radius" in event.hits:
        style = {"facecolors": "none", "edgecolors": list(colours), "linewidths": 0.6}
        _circles(front, centres, abs(event.hits["radius"]), **style)
    if event.truth is not None:
        x, y, z = (event.truth[axis] for axis in "xyz")
        front.plot(x, y, "k.", markersize=1.2, label="true points")
        side.plot(z, np.hypot(x, y), "k.", markersize=2)

    reach = geometry.half_length * geometry.direction[:, 2]
    outer = 1.04 * (np.hypot(*geometry.centre[:, :2].T).max() + geometry.radius)
    ends = (geometry.centre[:, 2] - reach).min(), (geometry.centre[:, 2] + reach).max()
    front.set(xlim=(-outer, outer), ylim=(-outer, outer), xlabel="x (cm)", ylabel="y (cm)")
    front.set_aspect("equal")
    front.set_title(f"{title}: {len(place)} hits, {len(event.tracks)} tracks", loc="left")
    side.set(xlim=ends, ylim=(0, outer), xlabel="z (cm)", ylabel="distance from the beam (cm)")
    if (legend := front.get_legend_handles_labels())[0]:
        figure.legend(*legend, loc="outside lower center", ncols=5, frameon=False, markerscale=4)


def _tubes(ax: Any, geometry: Geometry) -> None:
    """Skewed tubes are darker, and drawn at their middles."""
    edges, dead = np.where(geometry.skewed, "0.72", "0.86"), geometry.centre[geometry.dead]
    style = {"facecolors": "none", "edgecolors": list(edges), "linewidths": 0.3}
    _circles(ax, geometry.centre, geometry.radius, **style)
    if len(dead):
        ax.plot(dead[:, 0], dead[:, 1], "x", color="0.5", markersize=2, label="dead tubes")


def _circles(ax: Any, centres: Numbers, radius: NDArray[Any] | float, **style: Any) -> Any:
    width = np.broadcast_to(2 * radius, len(centres))
    circles = optional_module("matplotlib.collections", "drawing").EllipseCollection(
        width, width, 0, units="xy", offsets=centres[:, :2], offset_transform=ax.transData, **style
    )
    return ax.add_collection(circles)


def _on_wires(track: dict[str, Any], geometry: Geometry, place: NDArray[Any]) -> Numbers:
    """Where each wire is at the z of the track."""
    centre, direction = geometry.centre[place], geometry.direction[place]
    at: Numbers = centre
    half = geometry.half_length[place]
    for _ in range(4 if track["z_valid"] and track["circle_valid"] else 0):
        z = track["z0"] + _arcs(track, at) * track["tan_lambda"]
        along = np.clip((z - centre[:, 2]) / direction[:, 2], -half, half)
        at = centre + along[:, None] * direction
    return at


def _arcs(track: dict[str, Any], points: Numbers) -> Numbers:
    """Of points in order along the track, which may go on beyond half a turn."""
    s = arc_to(track, points[:, 0], points[:, 1])
    return np.unwrap(s, period=2 * np.pi / abs(track["curvature"])) if track["curvature"] else s


def _track(front: Any, side: Any, track: dict[str, Any], at: Numbers, colour: str, k: int) -> None:
    if not (track["circle_valid"] and len(at)):
        return
    arcs = _arcs(track, at)
    s = np.linspace(min(arcs.min(), 0), arcs.max(), 300)
    x, y = point_at(track, s)
    label = f"{k}: $p_T$ = {track['pt']:.3g} GeV/$c$" if np.isfinite(track["pt"]) else str(k)
    # Dotted where it is only carried on towards the beam.
    for part, line, name in ((s >= arcs.min(), "-", label), (s <= arcs.min(), ":", None)):
        style = {"color": colour, "linewidth": 0.7, "linestyle": line}
        front.plot(x[part], y[part], label=name if k < _IN_LEGEND else None, **style)
        if track["z_valid"]:
            side.plot(track["z0"] + s[part] * track["tan_lambda"], np.hypot(x, y)[part], **style)
