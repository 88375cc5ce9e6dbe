"""Track finding in a straw tube tracker, by default PANDA's. Lengths are in cm, times in ns."""

from gna._quality import Quality
from gna.models.stt.calibration import Calibration
from gna.models.stt.continuous import ContinuousFinder
from gna.models.stt.event_display import display
from gna.models.stt.finder import Finder
from gna.models.stt.found import Found
from gna.models.stt.geometry import Geometry
from gna.models.stt.geometry_files import read_geometry
from gna.models.stt.hit_files import read_chunks, read_hits
from gna.models.stt.layouts import panda, polygon
from gna.models.stt.sample import Sample, Truth
from gna.models.stt.scoring import quality
from gna.models.stt.simulation import simulate, simulate_chunks
from gna.models.stt.track_files import write_tracks

__all__ = [
    "Calibration",
    "ContinuousFinder",
    "Finder",
    "Found",
    "Geometry",
    "Quality",
    "Sample",
    "Truth",
    "display",
    "panda",
    "polygon",
    "quality",
    "read_chunks",
    "read_geometry",
    "read_hits",
    "simulate",
    "simulate_chunks",
    "write_tracks",
]
