"""The result of a run from its file, or from the files of its shards."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from gna.base.errors import DataError
from gna.base.paths import PathLike
from gna.inference.limits import cls, feldman_cousins
from gna.inference.toy_studies import fits, goodness
from gna.runs.stored_run import StoredRun, opened, write

# What makes the result of each kind of run.
KINDS: dict[str, Callable[[StoredRun], Any]] = {
    "toys": fits.restore,
    "goodness": goodness.restore,
    "fc": feldman_cousins.restore,
    "cls": cls.restore,
}


def load_run(path: PathLike) -> Any:
    """The result in a file that `out=` or `--out` wrote, even while its run goes on.

    See `merge` for an example.
    """
    return merge([path])


def merge(paths: Iterable[PathLike], *, out: PathLike | None = None) -> Any:
    """The result of several shards together, as one run would have given it.

    out: also write them as one file, which the run without `shard=` completes or extends.

    >>> import gna
    >>> rate, seen = gna.Parameter("rate", 50.0), gna.variable(47.0)
    >>> model = gna.Model(rate, seen, gna.poisson(rate, seen), [rate])
    >>> for i in range(2):
    ...     _ = gna.fit_toys(model, 100, seed=1, shard=(i, 2), out=f"part{i}.h5")
    >>> merge(["part0.h5", "part1.h5"], out="all.h5").count, load_run("all.h5").count
    (100, 100)
    """
    return merged(paths, out, keep=True)


def merged(paths: Iterable[PathLike], out: PathLike | None, keep: bool) -> Any:
    with opened(paths, keep) as run:
        if run.header.kind not in KINDS:
            raise DataError(
                f'{run.paths[0]} has a run of the kind "{run.header.kind}". Upgrade gna.'
            )
        if out is None:
            try:
                return KINDS[run.header.kind](run)
            except (LookupError, TypeError, ValueError) as error:
                raise DataError(f"{run.paths[0]} is damaged: its parts do not agree") from error
        write(run, out)
    return merged([out], None, keep)
