"""The names by which the columns of hits, clusters and steps are known."""

from collections.abc import Mapping, Sequence

from gna.application import Form

_NUMBERED = ("", "id", "num", "number", "no", "nr", "index", "idx")
EVENT = (*(stem + end for stem in ("event", "evt") for end in _NUMBERED), "ievent", "ievt")
TRACK = ("trackid", "mctrackid", "(trackid)+")
TIME = ("t", "time")
RADIUS = ("isochrone", "drift_radius", "drift_distance")
# What every reader of a detector's data understands.
ALIASES = {"event": EVENT, "particle": (*TRACK, "particle_id", "truth")}
# The column that each uncertainty belongs to.
_ERRORS = {"error": "radius", "error_y": "y", "error_z": "z"}

# A column that must not go unread, what it means, and the names that suggest it.
_VITAL = {
    "event": (
        "the event number",
        r"(?!.*(time|weight|t0|vertex|type))(.*(event|evt).*|[in]?ev(id|n|no|nr|num|number)?"
        r"|[ij]?entry(id|number)?|eid|(trig(ger)?|collision)(id|n|no|nr|num|number))",
    ),
    "radius": (
        "the drift distance",
        r"(?!.*(err|sigma|tube|inner|outer|time|velocity|true))"
        r"(.*(drift|isochr|radius|dist|doca).*|r?iso|dca|rad)",
    ),
}
# Names that may as well mean something else, and so give only a warning.
_DOUBTFUL = {
    "event": r"trig(ger)?|collision|(spill|(time)?frame|bx)(id|no|nr|num|number)?",
    "radius": r"(hit|meas(ured)?|reco?)?(r|d|rho)(hit|meas(ured)?|reco?|wire)?|impact.*",
    "time": r"tdc.*|(?!.*(event|evt|true)).*time.*|t.?drift|drift.?t",
}


def detector_form(
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    units: Mapping[str, Sequence[str]] | None = None,
    vital: Sequence[str] = (),
) -> Form:
    """vital: "event" or "radius". If it is not read, a column that looks like it is refused."""
    meanings = {column: _VITAL[column] for column in vital}
    return Form(required, optional, aliases or {}, units or {}, meanings, _DOUBTFUL, _ERRORS)
