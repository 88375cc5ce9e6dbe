"""Focusing the echoes of a stripmap synthetic aperture radar. Units are SI, angles in radians."""

from gna.models.sar.radar import Radar

__all__ = ["Radar"]
