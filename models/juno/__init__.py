"""The JUNO reactor neutrino experiment: its expected sensitivity, and its measurements.

`spectrum.py` is the place to start reading.
"""

from gna.models.juno.forecast import Sensitivity, sensitivity
from gna.models.juno.measurement import build_measured
from gna.models.juno.model import Model, build
from gna.models.juno.setups import SETUPS, Setup

__all__ = ["SETUPS", "Model", "Sensitivity", "Setup", "build", "build_measured", "sensitivity"]
