"""The published chi-square map of KM3NeT/ORCA6's atmospheric neutrinos, as a term of a fit."""

from gna.models.orca.model import FILES, build

__all__ = ["FILES", "build"]
