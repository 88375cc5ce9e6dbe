"""Messages for names that a user got wrong."""

import re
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
    >>> advice("c_31", ["c_21", "norm"])
    'There is "c_21", but its number differs, so it is not the same.'
    """
    names = {name.casefold(): name for name in known}
    if nearest := get_close_matches(word.casefold(), names, n=1):
        # Another index looks like a slip of the finger, but as a rule names another quantity.
        if _has_other_digits(word.casefold(), nearest[0]):
            return f'There is "{names[nearest[0]]}", but its number differs, so it is not the same.'
        return f'Did you mean "{names[nearest[0]]}"?'
    listed = list(names.values())
    if len(listed) > _LONGEST_LIST:
        listed = [*listed[: _LONGEST_LIST - 2], "...", listed[-1]]
    return f"Choose from {', '.join(listed)}." if listed else "There are none."


def _has_other_digits(one: str, other: str) -> bool:
    return re.sub(r"\d", "0", one) == re.sub(r"\d", "0", other) and sorted(one) != sorted(other)


class ByName(dict[str, Entry]):
    """A dict that answers a misspelt key with advice."""

    kind = "name"

    def __missing__(self, name: str) -> Entry:
        raise UnknownName(f'There is no {self.kind} "{name}". {advice(str(name), self)}')
