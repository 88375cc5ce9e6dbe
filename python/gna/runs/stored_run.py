"""The files of a run's shards, read as one or written as one."""

from __future__ import annotations

import os
import resource
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gna.base.errors import DataError, WiringError
from gna.base.paths import PathLike, as_path
from gna.runs.file import RunFile
from gna.runs.header import Rows, Shard, keys
from gna.runs.writer import RunWriter

_FEWEST_ROWS_READ = 64


class StoredRun:
    """The files of one run, read as one.

    size: their rows. keep: whether anybody will ask the result for more than its summary.
    """

    def __init__(self, files: list[RunFile], keep: bool) -> None:
        first, self._files, self.keep = files[0], files, keep
        for file in files[1:]:
            different = file.header.difference(first.header)
            if different or file.dtype != first.dtype:
                cause = different or "other columns"
                raise DataError(f"Unlike {first.path}, {file.path} was made with {cause}.")
        self.paths, self.dtype = [file.path for file in files], first.dtype
        self.size = sum(file.size for file in files)
        self.header = first.header
        if len(files) > 1:
            count = max(file.header.count for file in files)
            self.header = replace(first.header, count=count, shard=Shard(by=first.header.shard.by))

    def rows(self) -> Iterator[Rows]:
        """In blocks, in the order of (point, toy)."""
        block = max(_FEWEST_ROWS_READ, self._files[0].block_rows() // len(self._files))
        readers = [file.rows(block) for file in self._files]
        heads = {k: head for k, reader in enumerate(readers) if (head := _next(reader))}
        while heads:
            # No file has anything to come that lies before the earliest end of a block.
            limit = min(own[-1] for own, _ in heads.values())
            parts = []
            for k, (own, rows) in list(heads.items()):
                if cut := int(np.searchsorted(own, limit, "right")):
                    parts.append(rows[:cut])
                    rest = (own[cut:], rows[cut:]) if cut < len(own) else _next(readers[k])
                    if rest:
                        heads[k] = rest
                    else:
                        del heads[k]
            yield parts[0] if len(parts) == 1 else self._sorted(np.concatenate(parts))

    def _sorted(self, rows: Rows) -> Rows:
        own = keys(rows["point"], rows["toy"])
        order = np.argsort(own, kind="stable")
        if (twice := np.flatnonzero(np.diff(own[order]) == 0)).size:
            row = rows[order[twice[:1]]]
            a, b, *_ = (f.path for f in self._files if f.find(row["point"], row["toy"])[0] >= 0)
            point = f" of point {row['point'][0]}" * (self.header.shard.by == "point")
            raise DataError(
                f"The toys of {a} and {b} overlap: both have toy {row['toy'][0]}{point}."
            )
        return rows[order]


def _next(reader: Iterator[Rows]) -> tuple[Any, Rows] | None:
    rows = next(reader, None)
    return None if rows is None else (keys(rows["point"], rows["toy"]), rows)


@contextmanager
def opened(paths: Iterable[PathLike], keep: bool) -> Iterator[StoredRun]:
    if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable):
        raise WiringError(f"Expected a list of files, but got {paths!r}.")
    if not (listed := [as_path(path) for path in paths]):
        raise WiringError("There are no files to merge.")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < 2 * len(listed):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as stack:
        yield StoredRun([stack.enter_context(closing(RunFile(path))) for path in listed], keep)


def write(run: StoredRun, out: PathLike) -> None:
    """An earlier merge is replaced, if none of its toys would be lost."""
    with closing(RunWriter(out)) as writer:
        old, kept = writer.stored, 0
        if old and (different := old.header.difference(run.header)):
            raise DataError(f"{out} exists, and was made with {different}. Give another file.")
        header = replace(run.header, shard=Shard(by=run.header.shard.by))
        writer.begin(header, run.dtype, afresh=True)
        for rows in run.rows():
            writer.append(rows, run.size)
            kept += int((old.find(rows["point"], rows["toy"]) >= 0).sum()) if old else 0
        if old and kept < old.size:
            raise DataError(
                f"{out} has {old.size - kept} toys that would be lost. Give another file."
            )
        writer.finish()
