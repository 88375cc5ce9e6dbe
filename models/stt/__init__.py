"""Track finding in a straw tube tracker, by default PANDA's. Lengths are in cm, times in ns."""

from gna.models.stt.calibration import Calibration, read_calibration
from gna.models.stt.continuous import ContinuousTracker
from gna.models.stt.event_display import display
from gna.models.stt.geometry import Geometry
from gna.models.stt.geometry_files import read_geometry
from gna.models.stt.grades import Quality
from gna.models.stt.hit_files import read_chunks, read_hits
from gna.models.stt.layouts import panda, polygon
from gna.models.stt.sample import Sample
from gna.models.stt.simulation import simulate_chunks, simulate_hits
from gna.models.stt.track_quality import quality
from gna.models.stt.tracker import Tracker
from gna.models.tracking.found import Found
from gna.models.tracking.track_files import write_tracks
from gna.models.tracking.truth import Truth

__all__ = [
    "Calibration",
    "ContinuousTracker",
    "Found",
    "Geometry",
    "Quality",
    "Sample",
    "Tracker",
    "Truth",
    "display",
    "panda",
    "polygon",
    "quality",
    "read_calibration",
    "read_chunks",
    "read_geometry",
    "read_hits",
    "simulate_chunks",
    "simulate_hits",
    "write_tracks",
]
