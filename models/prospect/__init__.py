"""The PROSPECT search for a sterile neutrino, at 7 to 9 m from a research reactor."""

from gna.models.prospect.model import FILES, Model, build

__all__ = ["FILES", "Model", "build"]
