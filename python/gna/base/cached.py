"""A cached property that a forked child can read."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")


class cached_property(functools.cached_property[Value]):
    """Before Python 3.12 all instances share a lock, which a fork can leave held for good."""

    def __init__(self, func: Callable[[Any], Value]) -> None:
        super().__init__(func)
        self.lock = contextlib.nullcontext()
