"""Neutrinos and detectors."""

from gna._detector import distortion_matrix, resolution_matrix
from gna._neutrino import inverse_beta_decay
from gna._oscillation import survival

__all__ = ["distortion_matrix", "inverse_beta_decay", "resolution_matrix", "survival"]
