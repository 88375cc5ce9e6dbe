"""A time projection chamber, by default MPD's. Lengths are in cm, times in ns, energies in eV."""

from gna.models.tpc.cluster_files import read_clusters
from gna.models.tpc.cluster_simulation import simulate_clusters
from gna.models.tpc.event_display import display
from gna.models.tpc.field import Field
from gna.models.tpc.geometry import Geometry, Region, read_geometry
from gna.models.tpc.track_files import write_tracks
from gna.models.tpc.track_quality import Quality, quality
from gna.models.tpc.track_truth import Truth
from gna.models.tpc.tracker import Tracker

__all__ = [
    "Field",
    "Geometry",
    "Quality",
    "Region",
    "Tracker",
    "Truth",
    "display",
    "quality",
    "read_clusters",
    "read_geometry",
    "simulate_clusters",
    "write_tracks",
]
