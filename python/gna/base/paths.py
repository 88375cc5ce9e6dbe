"""The names of files, and writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gna.base.errors import Error

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    """An error says so if this is no name of a file."""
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
            with _beside(target.resolve(), target.suffix):
                pass


@contextmanager
def write_atomically(path: PathLike, room: int = 0) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` if the block succeeds.

    room: the bytes that the file will take, to fail before the work if they are not free.
    """
    with _writing(path):
        target = Path(path)
        if _is_stream(target):
            yield target
            return
        with _beside(target.resolve(), target.suffix) as temporary:
            if room and (free := shutil.disk_usage(temporary).free) < room:
                raise OSError(f"it takes {room} bytes, but only {free} are free")
            yield temporary
            if target.exists():
                temporary.chmod(target.stat().st_mode & 0o777)
            temporary.replace(target.resolve())


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/null is written in place: renaming would destroy it."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _beside(target: Path, suffix: str) -> Iterator[Path]:
    """An empty file for the length of the block."""
    if target.is_dir():
        raise OSError("it is a folder")
    if not target.parent.is_dir():
        raise OSError(f"there is no folder {target.parent}")
    # A rename asks only the folder for permission.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError("it is read-only")
    temporary = target.with_name(f".gna-{os.urandom(6).hex()}{suffix}")
    try:
        temporary.touch(exist_ok=False)
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)
