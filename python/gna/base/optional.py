"""Packages that only some uses need."""

import importlib
from types import ModuleType

from gna.base.errors import Error


def optional_module(name: str, install: str, purpose: str) -> ModuleType:
    """Import a package, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Error(f"{purpose} needs {name}: pip install {install}") from error
