"""Messages for names that a user got wrong."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

from gna.base.errors import UnknownName

Entry = TypeVar("Entry")

_LONGEST_LIST = 16


def advice(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or else lists them.

    >>> advice("Pearsen", ["pearson", "neyman"])
    'Did you mean "pearson"?'
    >>> advice("gauss", ["pearson", "neyman"])
    'Choose from pearson, neyman.'
    """
    names = {name.casefold(): name for name in known}
    if (other := other_splitting(word)) in names:
        return f'There is "{names[other]}", which is not the same: dm2_31 = dm2_32 + dm2_21.'
    if nearest := get_close_matches(word.casefold(), names, n=1):
        return f'Did you mean "{names[nearest[0]]}"?'
    listed = list(names.values())
    if len(listed) > _LONGEST_LIST:
        listed = [*listed[: _LONGEST_LIST - 2], "...", listed[-1]]
    return f"Choose from {', '.join(listed)}." if listed else "There are none."


def other_splitting(name: str) -> str | None:
    """The name with dm2_31 and dm2_32 exchanged. They look like a slip, but are 3% apart."""
    group, found, last = name.casefold().rpartition("dm2_3")
    return f"{group}dm2_3{3 - int(last)}" if found and last in ("1", "2") else None


class ByName(dict[str, Entry]):
    """A dict that answers a misspelt key with advice."""

    kind = "name"

    def __missing__(self, name: str) -> Entry:
        raise UnknownName(f'There is no {self.kind} "{name}". {advice(str(name), self)}')
