"""The progress bar of long work, in a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gna.base.errors import WiringError

# True for a bar, False for none, or a function that takes the work done and the work in all.
Progress = bool | Callable[[int, int], None]

QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(progress: Progress, title: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """A function to call with the work done and the work in all, which may change.

    The bar appears once the work has taken a second, and not in a log file.
    """
    if not (isinstance(progress, bool) or callable(progress)):
        raise WiringError(f"progress must be True, False or a function, not {progress!r}.")
    if progress is not True:
        yield progress or (lambda done, total: None)
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, unit=f" {unit}", delay=QUIET_SECONDS, leave=False, disable=None) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
