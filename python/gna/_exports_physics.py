"""Public names."""

from gna._detector import nonlinearity, nonlinearity_matrix, response_spline, tabulated_response
from gna._neutrino import huber_mueller, inverse_beta_decay_of_neutrino, reactor_flux
from gna._oscillation import (
    oscillation,
    oscillation_components,
    oscillation_weights,
    pmns,
    sterile_oscillation,
)

__all__ = [
    "huber_mueller",
    "inverse_beta_decay_of_neutrino",
    "nonlinearity",
    "nonlinearity_matrix",
    "oscillation",
    "oscillation_components",
    "oscillation_weights",
    "pmns",
    "reactor_flux",
    "response_spline",
    "sterile_oscillation",
    "tabulated_response",
]
