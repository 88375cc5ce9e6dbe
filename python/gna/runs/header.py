"""What the file of a run says about the toys in it."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import WiringError
from gna.runs.fingerprint import Fingerprint

Rows = NDArray[np.void]
ShardLike = str | tuple[int, int] | None

MAX_SHARDS = 10**6
_LONGEST_SHOWN = 40


@dataclass(frozen=True)
class Shard:
    """The toys, or the points, whose number leaves the remainder `index` when divided by `of`."""

    index: int = 0
    of: int = 1
    by: str = "toy"

    @classmethod
    def parse(cls, given: ShardLike, by: str = "toy") -> Shard:
        """Job arrays count from 0 or from 1. Both work, since N/N stands for 0/N."""
        pair: Any = (0, 1) if given is None else given
        if isinstance(given, str) and (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", given)):
            pair = int(match[1]), int(match[2])
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2
        whole = is_pair and all(isinstance(x, Integral) for x in pair)
        if not (whole and 0 <= pair[0] <= pair[1] and 1 <= pair[1] <= MAX_SHARDS):
            raise WiringError(
                f"A shard is I/N, with I from 0 to N and N from 1 to {MAX_SHARDS}, not {given!r}."
            )
        return cls(int(pair[0] % pair[1]), int(pair[1]), by)

    @property
    def step(self) -> int:
        """From one toy of a point to the next."""
        return self.of if self.by == "toy" else 1

    def owns(self, point: int) -> bool:
        return self.by == "toy" or point % self.of == self.index

    def share(self, point: int, toys: range) -> range:
        if self.by == "toy":
            return toys[(self.index - toys.start) % self.of :: self.of]
        return toys if self.owns(point) else range(0)

    def __str__(self) -> str:
        return f"shard {self.index}/{self.of}" if self.of > 1 else "a whole run"


@dataclass(frozen=True)
class Header:
    """settings: all that decides a toy's row, apart from the model.

    count: the most toys for a point that were asked for, in all shards together.
    notes, arrays: what else the result needs. They are not compared.
    """

    kind: str
    settings: dict[str, Any]
    fingerprint: Fingerprint
    count: int
    shard: Shard
    notes: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def difference(self, other: Header) -> str | None:
        """What this one was made with and the other was not, in words; None if they may join."""
        if self.kind != other.kind:
            return f'another kind of run ("{self.kind}", not "{other.kind}")'
        if different := self.fingerprint.difference(other.fingerprint):
            return different
        if self.arrays and other.arrays and self.arrays.keys() != other.arrays.keys():
            return "another release of gna, whose method was different"
        ours, theirs = (json.loads(json.dumps(h.settings)) for h in (self, other))
        for name in ours | theirs:
            if not _same(ours.get(name), theirs.get(name)):
                values = f"{ours.get(name)!r}, not {theirs.get(name)!r}"
                return f"a different {name} setting" + f" ({values})" * (
                    len(values) <= _LONGEST_SHOWN
                )
        return None


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return _same(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-12) or (math.isnan(a) and math.isnan(b))
    return bool(a == b)


def row_type(columns: np.dtype[Any]) -> np.dtype[np.void]:
    own = [(name, columns[name]) for name in columns.names or ()]
    return np.dtype([("point", "<u4"), ("toy", "<u4"), *own])


def keys(points: NDArray[Any], toys: NDArray[Any], step: int = 1) -> NDArray[np.uint64]:
    """Numbers that rise with (point, toy), by one from a toy to that `step` further on."""
    return points.astype(np.uint64) << np.uint64(32) | toys.astype(np.uint64) // np.uint64(step)
