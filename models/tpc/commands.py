"""The commands of the time projection chamber."""

from gna import cli
from gna.models.tpc import track_command


def register(commands: cli.Commands) -> None:
    track_command.register(commands)
