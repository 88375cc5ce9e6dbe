"""Finding applications: the packages of `gna.models`, and those that users have installed.

An application is a package with a module `commands`. docs/applications.md describes it.
"""

import importlib
import pkgutil
from collections.abc import Mapping
from types import ModuleType

from gna.base.errors import warn
from gna.cli.commands import file_subject

ENTRY_POINTS = "gna.applications"


def built_in() -> dict[str, str]:
    """Each package by its name in commands. One without commands holds what others share.

    A name that is a keyword of Python, like "global", has the package "global_fit".
    """
    (folder,) = importlib.import_module("gna.models").__path__
    return {
        package.name.removesuffix("_fit"): f"gna.models.{package.name}"
        for package in pkgutil.iter_modules([folder])
        if any(x.name == "commands" for x in pkgutil.iter_modules([f"{folder}/{package.name}"]))
    }


def packages(wanted: str = "") -> dict[str, str]:
    """Looking for installed ones takes time, which a command for a built-in one is spared."""
    ours = built_in()
    if wanted in ours or file_subject(wanted):
        return ours
    from importlib.metadata import entry_points

    installed = {entry.name: entry.module for entry in entry_points(group=ENTRY_POINTS)}
    for name in installed.keys() & ours.keys():
        warn(f'the application "{installed.pop(name)}" is left out, since "{name}" is built in')
    return ours | installed


def command_modules(packages: Mapping[str, str]) -> dict[str, ModuleType]:
    """An installed application that is broken does not take the other commands with it."""
    modules = {}
    for name, package in packages.items():
        try:
            modules[name] = importlib.import_module(f"{package}.commands")
        except Exception as error:
            if package.startswith("gna.models."):
                raise
            warn(f'the application "{name}" is left out: {type(error).__name__}: {error}')
    return modules
