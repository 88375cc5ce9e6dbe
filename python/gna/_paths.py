"""The names of files, and writing a file whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gna._errors import Error

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"Expected the name of a file, but got {type(path).__name__}.")
    return Path(path)


def known_suffix(path: PathLike, known: Sequence[str], verb: str) -> str:
    """The ending in lower case, if it is one of the formats that can be written."""
    if (suffix := as_path(path).suffix.lower()) not in known:
        raise Error(f'Cannot {verb} to "{path}": its name must end in one of {", ".join(known)}.')
    return suffix


def check_writable(path: PathLike) -> None:
    """Fail now if `write_atomically` would, so that long work is not lost to a mistyped path."""
    with _writing(path):
        target = Path(path)
        if not _is_stream(target):
            _create_beside(target.resolve(), target.suffix).unlink()


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` if the block succeeds."""
    with _writing(path):
        target = Path(path)
        if _is_stream(target):
            yield target
            return
        temporary = _create_beside(target.resolve(), target.suffix)
        try:
            yield temporary
            temporary.replace(target.resolve())
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/null is written in place: renaming would destroy it."""
    return path.exists() and not (path.is_file() or path.is_dir())


def _create_beside(target: Path, suffix: str) -> Path:
    if target.is_dir():
        raise OSError("it is a folder")
    if not target.parent.is_dir():
        raise OSError(f"there is no folder {target.parent}")
    temporary = target.with_name(f".gna-{os.urandom(6).hex()}{suffix}")
    temporary.touch(exist_ok=False)
    return temporary
