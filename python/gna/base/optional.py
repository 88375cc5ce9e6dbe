"""Packages that only some uses need."""

import importlib
from types import ModuleType

from gna.base.errors import Error

# The extra of gna that installs each.
_EXTRAS = {
    "h5py": "hdf5",
    "distributed": "cluster",
    "uproot": "root",
    "openpyxl": "xlsx",
    "pyarrow": "parquet",
    **{name: name for name in ("pandas", "awkward", "xarray", "arviz")},
}
# Older releases of these can execute code from a file.
_SAFE_FROM = {"uproot": "5.7.5"}


def optional_module(name: str, purpose: str) -> ModuleType:
    """Import a module, or say what the `purpose` needs and how to install it."""
    package = name.partition(".")[0]
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        install = f"'gna[{_EXTRAS[package]}]'" if package in _EXTRAS else package.replace("_", "-")
        raise Error(f"{purpose} needs {name}: pip install {install}") from error
    if safe := _SAFE_FROM.get(name):
        from packaging.version import Version  # `import gna` loads no package but NumPy.

        if Version(module.__version__) < Version(safe):
            raise Error(
                f"{purpose} needs {name} {safe} or later, since older ones can execute code from a"
                f" file, but {name} {module.__version__} is installed: pip install -U {name}"
            )
    return module
