"""The version of the stored formats. docs/formats.md describes them."""

from collections.abc import Mapping
from typing import Any

from gna.base.runtime import __version__

VERSION = 1


def stamp(kind: str) -> dict[str, Any]:
    """The attributes of an HDF5 file of ours, or the first arrays of an NPZ file."""
    return {"format": kind, "version": VERSION, "gna": __version__}


def require_version(version: object) -> None:
    """A ValueError, for `blaming` to put the file's name to."""
    if version != VERSION:
        raise ValueError(
            f"it has format version {version}, but this gna reads version {VERSION}. Upgrade gna"
        )


def stamped_kind(attributes: Mapping[str, Any]) -> str | None:
    """What a file says it is, if gna wrote it. A later version is refused."""
    kind = attributes.get("format")
    if not (isinstance(kind, str) and kind.startswith("gna ")):
        return None
    require_version(attributes.get("version"))
    return kind
