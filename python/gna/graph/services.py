"""What outputs and nodes offer as methods, although it is the work of later folders.

Each of those puts its function here when it is imported, so that this folder needs none of them.
"""

from collections.abc import Callable
from typing import Any

from gna import _core


class Services:
    matmul: Callable[..., Any]
    ufunc: Callable[..., Any]
    array_function: Callable[..., Any]
    draw: Callable[..., Any]
    plot: Callable[..., Any]
    save: Callable[..., None]
    require_freezable: Callable[[_core.Node], None]
    frozen_or_thawed: Callable[[_core.Node], None]


services = Services()
