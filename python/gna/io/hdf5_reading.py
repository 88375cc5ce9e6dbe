"""Objects in HDF5 files. Links within a file are followed, and nothing leads to another file."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from gna.base.optional import optional_module

MAX_NAMES = 100_000
_MAX_SOFT_LINKS = 16  # HDF5's own limit.


class _Elsewhere(ValueError):
    pass


def h5py_for(purpose: str) -> Any:
    return optional_module("h5py", "'gna[hdf5]'", purpose)


def _followed(group: Any, path: str) -> Any:
    """None if there is no such object. h5py by itself would open the files that links name."""
    h5py = h5py_for("reading HDF5")
    entry, parts, hops = group.file if path.startswith("/") else group, deque(path.split("/")), 0
    while parts:
        if (part := parts.popleft()) in ("", "."):
            continue
        link = entry.get(part, getlink=True) if isinstance(entry, h5py.Group) else None
        if isinstance(link, h5py.ExternalLink):
            raise _Elsewhere
        if link is None or (hops := hops + isinstance(link, h5py.SoftLink)) > _MAX_SOFT_LINKS:
            return None
        if isinstance(link, h5py.SoftLink):
            parts.extendleft(reversed(link.path.split("/")))
            entry = entry.file if link.path.startswith("/") else entry
        else:
            entry = entry[part]
    if isinstance(entry, h5py.Dataset) and (entry.external or entry.is_virtual):
        raise _Elsewhere
    return entry


def local(group: Any, path: str) -> Any:
    """The object, or None. One whose values are in other files is refused."""
    try:
        return _followed(group, path)
    except _Elsewhere:
        raise ValueError(
            f'the values of "{path}" are in other files, which are not followed. Read those files,'
            " or copy the values into this one"
        ) from None


def members(group: Any) -> Iterator[tuple[str, Any]]:
    """Each name with its object, or with None if that is in another file."""
    for name in group:
        try:
            if (entry := _followed(group, name)) is not None:
                yield name, entry
        except _Elsewhere:
            yield name, None


def datasets(file: Any) -> dict[str, Any]:
    """Each dataset under each of its paths, and None for whatever is in another file."""
    h5py = h5py_for("reading HDF5")
    found, waiting, count = {}, deque([("", file, {file.id})]), 0
    while waiting:
        stem, group, above = waiting.popleft()
        for name, entry in members(group):
            if (count := count + 1) > MAX_NAMES:
                raise ValueError(f"it has more names than the limit of {MAX_NAMES}, counting links")
            if entry is None or isinstance(entry, h5py.Dataset):
                found[stem + name] = entry
            elif isinstance(entry, h5py.Group) and entry.id not in above:
                waiting.append((f"{stem}{name}/", entry, above | {entry.id}))
    return found


def distinct(found: dict[str, Any]) -> list[str]:
    """The first of each dataset's paths."""
    first: dict[Any, str] = {}
    for name, entry in found.items():
        first.setdefault(name if entry is None else entry.id, name)
    return list(first.values())
