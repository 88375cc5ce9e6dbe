"""A time projection chamber, by default MPD's. Lengths are in cm, times in ns, energies in eV."""

from gna.models.tpc.chain import Chain, Reconstructed
from gna.models.tpc.cluster_files import Sample, read_chunks, read_clusters
from gna.models.tpc.cluster_simulation import simulate_clusters
from gna.models.tpc.collisions import Collisions, simulate_steps
from gna.models.tpc.digit_files import write_digits
from gna.models.tpc.digitizer import Digitizer
from gna.models.tpc.digitizer_graph import DigitizerGraph
from gna.models.tpc.digits import Digitized
from gna.models.tpc.distortion import Distortion, read_distortion
from gna.models.tpc.event_display import display
from gna.models.tpc.field import Field, read_field
from gna.models.tpc.gas import Gas, read_gas
from gna.models.tpc.geometry import Geometry, Region, read_geometry
from gna.models.tpc.step_files import read_steps
from gna.models.tpc.steps import numbered
from gna.models.tpc.track_quality import Quality, quality
from gna.models.tpc.tracker import Tracker
from gna.models.tracking.found import Found
from gna.models.tracking.track_files import write_tracks
from gna.models.tracking.truth import Truth

__all__ = [
    "Chain",
    "Collisions",
    "Digitized",
    "Digitizer",
    "DigitizerGraph",
    "Distortion",
    "Field",
    "Found",
    "Gas",
    "Geometry",
    "Quality",
    "Reconstructed",
    "Region",
    "Sample",
    "Tracker",
    "Truth",
    "display",
    "numbered",
    "quality",
    "read_chunks",
    "read_clusters",
    "read_distortion",
    "read_field",
    "read_gas",
    "read_geometry",
    "read_steps",
    "simulate_clusters",
    "simulate_steps",
    "write_digits",
    "write_tracks",
]
