"""The commands of the time projection chamber."""

from gna import cli
from gna.models.tpc import digitize_command, simulate_command, track_command


def register(commands: cli.Commands) -> None:
    digitize_command.register(commands)
    track_command.register(commands)
    simulate_command.register(commands)
