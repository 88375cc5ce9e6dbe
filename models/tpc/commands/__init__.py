"""The commands of the time projection chamber."""

from gna import cli
from gna.models.tpc.commands import digitize, simulate, track


def register(commands: cli.Commands) -> None:
    digitize.register(commands)
    track.register(commands)
    simulate.register(commands)
