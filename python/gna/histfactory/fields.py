"""Typed fields of a JSON document. A ValueError says where it is wrong, for `blaming`."""

import math
from collections.abc import Collection
from typing import Any

from gna.base.spelling import advice

_NUMBERS = {int, float}


def record(given: Any, where: str, *needed: str, optional: Collection[str] = ()) -> dict[str, Any]:
    """An object with these keys. An unknown one may mean something, so it is refused."""
    if not isinstance(given, dict):
        raise ValueError(f"{where} must be an object with the keys {', '.join(needed)}")
    for key in given:
        if key not in needed and key not in optional:
            hint = advice(str(key), [*needed, *optional])
            raise ValueError(f'{where} has the key "{key}", which is not supported. {hint}')
    for key in needed:
        if key not in given:
            raise ValueError(f'{where} lacks the key "{key}"')
    return given


def name_of(given: Any, where: str) -> str:
    name = given.get("name") if isinstance(given, dict) else None
    if not isinstance(name, str) or not name:
        raise ValueError(f'{where} must be an object with a "name"')
    return name


def listed(given: Any, where: str) -> list[Any]:
    if not isinstance(given, list):
        raise ValueError(f"{where} must be a list")
    return given


def by_name(given: Any, where: str, *, may_be_empty: bool = False) -> dict[str, Any]:
    """A list of objects that have different names."""
    named: dict[str, Any] = {}
    for entry in listed(given, where):
        if (name := name_of(entry, f"each of {where}")) in named:
            raise ValueError(f'{where} have the name "{name}" twice')
        named[name] = entry
    if not (named or may_be_empty):
        raise ValueError(f"{where} are empty")
    return named


def numbers(
    given: Any, where: str, count: int | None = None, *, finite: bool = True
) -> list[float]:
    if not isinstance(given, list) or not given or not _NUMBERS.issuperset(map(type, given)):
        raise ValueError(f"{where} must be a list of numbers")
    if count not in (None, len(given)):
        raise ValueError(f"{where} has {len(given)} numbers, but must have {count}")
    if not all(map(math.isfinite, given)) and (finite or any(map(math.isnan, given))):
        raise ValueError(f"{where} must be finite")
    return given
