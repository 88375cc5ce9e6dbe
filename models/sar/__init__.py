"""Focusing the echoes of a stripmap synthetic aperture radar. Units are SI, angles in radians."""

from gna.models.sar.analysis import Response, analyse
from gna.models.sar.chain import Chain
from gna.models.sar.radar import Radar
from gna.models.sar.simulation import Target, flight, simulate, standard_targets

__all__ = [
    "Chain",
    "Radar",
    "Response",
    "Target",
    "analyse",
    "flight",
    "simulate",
    "standard_targets",
]
