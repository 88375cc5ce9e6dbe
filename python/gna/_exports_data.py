"""Public names."""

from gna._loading import load, load_chunks, load_columns, load_histogram
from gna._model import Model
from gna._parameter_files import load_parameters
from gna._parameters import Parameters
from gna._place import place
from gna._profile import profile
from gna._saving import save

__all__ = [
    "Model",
    "Parameters",
    "load",
    "load_chunks",
    "load_columns",
    "load_histogram",
    "load_parameters",
    "place",
    "profile",
    "save",
]
