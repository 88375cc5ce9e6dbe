"""The KamLAND reactor experiment, which measures the solar parameters at about 180 km."""

from gna.models.kamland.model import FILES, Model, build

__all__ = ["FILES", "Model", "build"]
