"""Public names."""

from gna._model import Model
from gna._parameters import Parameters

__all__ = ["Model", "Parameters"]
