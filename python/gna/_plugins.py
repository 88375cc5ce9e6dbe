"""Transformations that are compiled outside gna."""

import ctypes
import os
from pathlib import Path

from gna import _core
from gna._errors import Error


def cmake_dir() -> Path:
    """The folder to give CMake as `gna_DIR`, for `find_package(gna)`."""
    return Path(_core.__file__).parent / "cmake"


def load_plugin(path: str | os.PathLike[str]) -> list[str]:
    """Load a shared library that was built against this installation, and run its code.

    Gives the kinds that it adds, for `gna.wire` and `gna.Node`. They stay for good.
    """
    known = set(_core.registry())
    try:
        ctypes.CDLL(str(Path(path).resolve()), os.RTLD_NOW)
    except OSError as error:
        stale = "undefined symbol" in str(error)
        hint = " Build it again, against this installation of gna." if stale else ""
        raise Error(f'Cannot load the plugin "{path}": {error}.{hint}') from None
    added = [kind for kind in _core.registry() if kind not in known]
    if taken := _core.take_refused_kinds():
        raise Error(f'The plugin "{path}" registers {", ".join(taken)}, which exist already.')
    return added
