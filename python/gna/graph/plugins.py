"""Transformations that are compiled outside gna."""

import ctypes
import os
from pathlib import Path

from gna import _core
from gna.base.errors import Error

# The kinds that each library added, and those that were refused. Its code runs only once.
_loaded: dict[Path, tuple[list[str], list[str]]] = {}


def cmake_dir() -> Path:
    """The folder to give CMake as `gna_DIR`, for `find_package(gna)`."""
    return Path(_core.__file__).parent / "cmake"


def load_plugin(path: str | os.PathLike[str]) -> list[str]:
    """Load a shared library that was built against this installation, and run its code.

    Gives the kinds that it adds, for `gna.wire` and `gna.Node`. They stay for good: to use a
    new build of the library, start Python again.
    """
    file = Path(path).resolve()
    known = set(_core.registry())
    try:
        ctypes.CDLL(str(file), os.RTLD_NOW)
    except OSError as error:
        stale = "undefined symbol" in str(error)
        hint = " Build it again, against this installation of gna." if stale else ""
        raise Error(f'Cannot load the plugin "{path}": {error}.{hint}') from None
    added = [kind for kind in _core.registry() if kind not in known]
    own, taken = _loaded.setdefault(file, (added, _core.take_refused_kinds()))
    if taken:
        raise Error(f'The plugin "{path}" registers {", ".join(taken)}, which exist already.')
    if not own:
        raise Error(f'"{path}" registers no transformation, so it is no plugin of this gna.')
    return list(own)
