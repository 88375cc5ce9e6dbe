"""A picture of one event with its tracks: end-on, from the side and in perspective."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.application import PathLike, optional_module
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tracking.event_display import COLOURS, position_of, show
from gna.models.tracking.found import Found, offsets
from gna.models.tracking.helices import BENDING, arc_to, point_at

Numbers = NDArray[np.float64]

_UNASSIGNED = "0.55"
# More would take long to draw, and only darken the picture.
_MOST_CLUSTERS = 50_000
_POINTS_A_TRACK = 24


def display(
    found: Found,
    clusters: Table,
    event: int = 0,
    path: PathLike | None = None,
    *,
    geometry: Geometry | PathLike = "mpd",
    field: float | None = None,
) -> Any:
    """Draw the event with this number, save it if there is a path, and return the Figure.

    Clusters are dots in the colour of their track, and its fitted helix in `field` is a line.
    """
    k = position_of(event, np.zeros(1, int) if clusters.events is None else clusters.events)
    chamber, title = read_geometry(geometry), f"event {event}"
    return show(lambda figure: _draw(figure, clusters, found, chamber, k, title, field), path)


def _draw(
    figure: Any,
    clusters: Table,
    found: Found,
    geometry: Geometry,
    event: int,
    title: str,
    field: float | None,
) -> None:
    """event: its position in the tables."""
    figure.set_size_inches(15, 5.2)
    rows, found = slice(*offsets(clusters)[event : event + 2]), found[event : event + 1]
    x = geometry.row_centres[clusters["row"][rows]]
    across = geometry.to_global(clusters["sector"][rows], x, clusters["y"][rows])
    points = np.column_stack([*across, clusters["z"][rows]])
    lines = _helices(found, points, geometry.field if field is None else field)
    palette = optional_module("matplotlib.colors", "drawing").to_rgba_array([*COLOURS, _UNASSIGNED])
    colour = np.full(len(points), len(COLOURS))
    colour[found.hits["hit"]] = found.hits["track"] % len(COLOURS)
    shown = np.random.default_rng(0).permutation(len(points))[:_MOST_CLUSTERS]
    width = float(np.clip(10 / np.sqrt(len(lines) + 1), 0.05, 0.8))
    dots = {"c": palette[colour[shown]], "s": 5 * width, "linewidths": 0, "rasterized": True}
    strokes = {"colors": COLOURS, "linewidths": width, "rasterized": len(lines) > 1000}

    collection, frame = (
        optional_module("matplotlib.collections", "drawing").LineCollection,
        _frame(geometry),
    )
    grid = figure.add_gridspec(1, 3, width_ratios=(1, 1.2, 1.2))
    for place, name, view in ((0, "end-on", [0, 1]), (1, "from the side", [2, 1])):
        axes = figure.add_subplot(grid[place])
        axes.add_collection(collection(frame[..., view], colors="0.8", linewidths=0.5, zorder=0))
        axes.scatter(*points[shown][:, view].T, **dots)
        axes.add_collection(collection(lines[..., view], **strokes))
        axes.set(title=name, aspect="equal", xlabel=f"{'XYZ'[view[0]]} (cm)", ylabel="Y (cm)")
        axes.autoscale_view()

    axes, view = figure.add_subplot(grid[2], projection="3d"), [2, 0, 1]
    collection = optional_module("mpl_toolkits.mplot3d.art3d", "drawing").Line3DCollection
    axes.add_collection(collection(frame[..., view], colors="0.7", linewidths=0.5), autolim=False)
    axes.scatter(*points[shown][:, view].T, depthshade=False, **dots)
    if len(lines):
        axes.add_collection(collection(lines[..., view], **strokes), autolim=False)
    reach = abs(frame).max(axis=(0, 1))[view]
    axes.set(
        title="in perspective", **{f"{a}lim": (-r, r) for a, r in zip("xyz", reach, strict=True)}
    )
    axes.set_box_aspect(reach, zoom=1.05)
    axes.view_init(18, -50)
    axes.set_axis_off()
    counts = f"{len(lines)} tracks, {len(points)} clusters"
    counts += f" ({len(shown)} drawn)" * (len(shown) < len(points))
    figure.suptitle(f"{title}: {counts}")


def _helices(found: Found, points: Numbers, field: float) -> Numbers:
    """Points along each track, from its first cluster to its last."""
    track = {name: column[:, None].astype(float) for name, column in found.tracks.columns.items()}
    start = (track["x"] + 1j * track["y"]) * np.exp(1j * track["alpha"])
    helix = {
        "x": start.real,
        "y": start.imag,
        "azimuth": track["alpha"] + np.arcsin(track["sin_phi"].clip(-1, 1)),
        "curvature": -BENDING * field * np.nan_to_num(track["q_over_pt"]),
    }
    last = points[found.hits["hit"][np.cumsum(found.tracks["hits"]) - 1]]
    s = arc_to(helix, last[:, :1], last[:, 1:2]) * np.linspace(0, 1, _POINTS_A_TRACK)
    return np.stack([*point_at(helix, s), track["z"] + s * track["tan_lambda"]], axis=-1)


def _frame(geometry: Geometry) -> Numbers:
    """The edges of the sectors, as pairs of points."""
    half = np.pi / geometry.sectors
    corners = np.exp(1j * (geometry.angles[: geometry.sectors] + half)) / np.cos(half)
    inner, outer = corners * geometry.regions[0].start, corners * geometry.regions[-1].end
    end = geometry.drift_length

    def at(place: NDArray[Any], z: float) -> Numbers:
        return np.column_stack([place.real, place.imag, np.full(len(place), z)])

    pairs = [(at(outer, -end), at(outer, end))]
    for z in (-end, 0, end):
        pairs += [(at(ring, z), at(np.roll(ring, 1), z)) for ring in (inner, outer)]
        pairs += [(at(inner, z), at(outer, z))] * (z != 0)
    return np.concatenate([np.stack(pair, axis=1) for pair in pairs])
