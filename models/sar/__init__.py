"""Focusing the echoes of a stripmap synthetic aperture radar. Units are SI, angles in radians."""

from gna.models.sar.analysis import Response, analyse
from gna.models.sar.chain import Chain
from gna.models.sar.doppler import check_doppler, estimate_doppler
from gna.models.sar.echo_files import read_echoes
from gna.models.sar.echoes import Echoes
from gna.models.sar.focusing import Focusing, focus
from gna.models.sar.measures import Sharpness, coherence, doppler_centroid
from gna.models.sar.pulse_tables import read_track
from gna.models.sar.radar import Radar, read_radar
from gna.models.sar.simulation import (
    Target,
    flight,
    simulate_echoes,
    standard_targets,
    write_simulation,
)

__all__ = [
    "Chain",
    "Echoes",
    "Focusing",
    "Radar",
    "Response",
    "Sharpness",
    "Target",
    "analyse",
    "check_doppler",
    "coherence",
    "doppler_centroid",
    "estimate_doppler",
    "flight",
    "focus",
    "read_echoes",
    "read_radar",
    "read_track",
    "simulate_echoes",
    "standard_targets",
    "write_simulation",
]
