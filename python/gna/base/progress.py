"""The progress bar of long work, in a terminal or a notebook."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from gna.base.errors import WiringError

# True for a bar, False for none, or a function that takes the work done and the work in all.
Progress = bool | Callable[[int, int], None]

QUIET_SECONDS = 1.0


class Show(Protocol):
    def __call__(self, done: int, total: int = 0, /, status: str = "") -> None: ...


@contextmanager
def progress_bar(progress: Progress, title: str, unit: str) -> Iterator[Show]:
    """Gives a function to call with the work done, the work in all or else 0, and any `status`.

    The bar appears once the work has taken a second, and not in a log file.
    """
    if not (isinstance(progress, bool) or callable(progress)):
        raise WiringError(f"progress must be True, False or a function, not {progress!r}.")
    began = time.monotonic()
    bar: Any = None

    def show(done: int, total: int = 0, /, status: str = "") -> None:
        nonlocal bar
        if callable(progress):
            progress(done, total)
        elif bar is not None:
            bar.total = total or None
            bar.set_postfix_str(status, refresh=False)
            bar.update(done - bar.n)
        elif progress and time.monotonic() - began >= QUIET_SECONDS:
            from tqdm.auto import tqdm  # Short work is spared its import.

            looks: dict[str, Any] = {"unit": f" {unit}", "postfix": status, "leave": False}
            bar = tqdm(desc=title, total=total or None, initial=done, disable=None, **looks)
            stack.enter_context(bar)

    with ExitStack() as stack:
        yield show
