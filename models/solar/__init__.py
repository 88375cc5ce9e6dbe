"""Solar neutrinos in SNO, Super-Kamiokande IV, Borexino, gallium and chlorine."""

from gna.models.solar.model import EXPERIMENTS, FILES, Model, build

__all__ = ["EXPERIMENTS", "FILES", "Model", "build"]
