"""The MINOS and MINOS+ beam experiments, with three or four neutrinos in both detectors."""

from gna.models.minos.model import FILES, Model, build

__all__ = ["FILES", "Model", "build"]
