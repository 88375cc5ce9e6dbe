"""Reading tables, matrices and YAML documents, and writing a file whole or not at all.

Every failure to read is a `DataError` that starts with the file's name. Nothing that is read is
ever executed or unpickled.
"""

import bz2
import csv
import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from gna._errors import DataError, Error
from gna._optional import optional_module

Array = NDArray[np.float64]
PathLike = str | os.PathLike[str]

MAX_TEXT_CHARACTERS = 64 * 2**20
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 100_000

_ARCHIVES = (".npz", ".hdf5", ".h5", ".root")
_SEPARATORS = "\t;,| "
# A spreadsheet's #REF! or #N/A is a missing number, which must not pass for a comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")


@dataclass(frozen=True)
class Table:
    """Columns of finite numbers, and where they came from."""

    source: str
    columns: dict[str, Array]

    def __getitem__(self, column: str) -> Array:
        return self.columns[column]

    def error(self, cause: str) -> DataError:
        return DataError(f"{self.source}: {cause}")

    def require(self, column: str, valid: NDArray[np.bool_], rule: str) -> None:
        """Name the first row that is not `valid`; `rule` completes "must ..."."""
        if not valid.all():
            row = int(np.argmin(valid))
            value = self[column][row]
            raise self.error(f'column "{column}" must {rule}, but data row {row + 1} has {value:g}')

    def increasing(self, column: str) -> Array:
        self.require(column, np.diff(self[column], prepend=-np.inf) > 0, "increase")
        return self[column]

    def non_negative(self, column: str) -> Array:
        self.require(column, self[column] >= 0, "not be negative")
        return self[column]


def read_table(path: PathLike, columns: Sequence[str], key: str | None = None) -> Table:
    """The named columns of a text table, or of the object `key` in an npz, HDF5 or ROOT file.

    A text table may be compressed with bzip2. Its header is a line that has all the
    columns, in any letter case, and shows which separator is in use. A ROOT histogram has no
    column names: it gives (left edge, height) or (left edge, right edge, height).
    """
    path = Path(path)
    source = _source(path, key)
    with _blaming(source):
        if path.suffix == ".root":
            found = _root_columns(path, str(key), columns)
        elif path.suffix in _ARCHIVES:
            records = _stored_array(path, str(key))
            _require_names("column", columns, records.dtype.names or ())
            found = [records[column] for column in columns]
        else:
            found = list(_text_columns(_text(path), columns).T)
        if any(values.ndim != 1 or not values.size for values in found):
            raise ValueError("expected a table with at least one row")
        table = Table(source, {n: _real(v) for n, v in zip(columns, found, strict=True)})
    for column in columns:
        table.require(column, np.isfinite(table[column]), "be finite")
    return table


def read_matrix(path: PathLike, key: str | None = None) -> Array:
    """A finite matrix: a text file without a header, or the object `key` in an archive."""
    path = Path(path)
    with _blaming(_source(path, key)):
        if path.suffix == ".root":
            matrix = _root_matrix(path, str(key))
        elif path.suffix in _ARCHIVES:
            matrix = _real(_stored_array(path, str(key)))
        else:
            matrix = _text_matrix(_text(path))
        if matrix.ndim != 2:
            raise ValueError(f"expected a matrix, found shape {matrix.shape}")
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise ValueError(f"row {row + 1}, column {column + 1} is {matrix[row, column]}")
        return matrix


def read_yaml(path: PathLike) -> Any:
    """A YAML document of plain values, in which `1e-3` is a number and no key comes twice."""
    with _blaming(str(path)):
        text = _text(Path(path))
        try:
            _check_yaml_size(text)
            return yaml.load(text, _Loader)
        except yaml.MarkedYAMLError as error:
            line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise ValueError(f"bad YAML{line}: {error.problem}") from error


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


def _source(path: Path, key: str | None) -> str:
    return f'{path}, "{key}"' if path.suffix in _ARCHIVES else str(path)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    # On damaged bytes, zlib, h5py and uproot raise exceptions of nearly every class.
    try:
        yield
    except Error:
        raise
    except FileNotFoundError as error:
        raise DataError(f"{source}: no such file") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{source}: not UTF-8 text; save it as UTF-8") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        if type(error) is not ValueError:
            cause = f"damaged or unreadable ({cause})"
        raise DataError(f"{source}: {cause}") from error


def _require_names(kind: str, wanted: Iterable[str], present: Sequence[str]) -> None:
    for name in wanted:
        if name not in present:
            shown = ", ".join(present[:12]) + (", ..." if len(present) > 12 else "")
            raise ValueError(f'no {kind} "{name}" (found: {shown or "none"})')


def _real(values: NDArray[Any]) -> Array:
    if values.dtype.kind not in "iuf":
        raise ValueError(f"expected real numbers, found {values.dtype}")
    return values.astype(np.float64)


def _stored_array(path: Path, key: str) -> NDArray[Any]:
    with path.open("rb") as file:
        if path.suffix == ".npz":
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
        else:
            archive = optional_module("h5py", "'gna[hdf5]'", f"reading {path}").File(file)
        with archive:
            _require_names("object", [key], list(archive))
            return np.asarray(archive[key])


@contextmanager
def _root_object(path: Path, key: str) -> Iterator[Any]:
    uproot = optional_module("uproot", "'gna[root]'", f"reading {path}")
    # Given a name instead of a file, uproot would take a colon in it for a URL or an object.
    with path.open("rb") as file, uproot.open(file) as archive:
        _require_names("object", [key], archive.keys(cycle=False))
        yield archive[key]


def _root_columns(path: Path, key: str, columns: Sequence[str]) -> list[NDArray[Any]]:
    with _root_object(path, key) as stored:
        if stored.classname == "TTree":
            _require_names("column", columns, stored.keys())
            return [stored[column].array(library="np") for column in columns]
        if stored.classname.startswith("TH1") and len(columns) in (2, 3):
            heights, edges = stored.to_numpy()
            return [*(edges[:-1], edges[1:])[: len(columns) - 1], heights]
        raise ValueError(f"expected the columns {', '.join(columns)}, found a {stored.classname}")


def _root_matrix(path: Path, key: str) -> Array:
    with _root_object(path, key) as stored:
        if not stored.classname.startswith("TMatrixT<"):
            raise ValueError(f"expected a TMatrixT, found a {stored.classname}")
        shape = stored.member("fNrows"), stored.member("fNcols")
        return _real(np.reshape(stored.member("fElements"), shape))


def _text(path: Path) -> str:
    opener = bz2.open if path.suffix == ".bz2" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        text: str = file.read(MAX_TEXT_CHARACTERS + 1)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"longer than the limit of {MAX_TEXT_CHARACTERS} characters")
    return text


def _lines(text: str, first: int = 1) -> list[tuple[int, str]]:
    """Numbered lines from `first` on, without comments and the empty rows of spreadsheets."""
    lines = (_COMMENT.sub("", line) for line in text.split("\n")[first - 1 :])
    return [(n, line) for n, line in enumerate(lines, first) if line.strip(_SEPARATORS + '"\xa0')]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _header(line: str, columns: Sequence[str]) -> tuple[str, list[str]] | None:
    """The separator and the names, in lower case, if this line has all the columns."""
    line = _COMMENT.sub("", line.casefold().lstrip("# "))
    for separator in _SEPARATORS:
        names = _cells(line, separator)
        if all(column.casefold() in names for column in columns):
            return separator, names
    return None


def _text_columns(text: str, columns: Sequence[str]) -> Array:
    # A title may name the columns too, so the header is the last such line above the data. It is
    # a comment in what numpy.savetxt writes.
    found, plain = None, False
    for number, line in enumerate(text.split("\n"), start=1):
        comment = not _lines(line)
        if (header := _header(line, columns)) and not (comment and plain):
            found, plain = (number, *header), not comment
        elif found and not comment:
            break
    if not found:
        first = f"it starts with {text.strip()[:60]!r}" if text.strip() else "it is empty"
        raise ValueError(f"no header line with the columns {', '.join(columns)}; {first}")
    number, separator, names = found
    if repeated := [column for column in columns if names.count(column.casefold()) > 1]:
        raise ValueError(f'the header has the column "{repeated[0]}" twice')
    picked = [names.index(column.casefold()) for column in columns]
    return _numbers(_lines(text, number + 1), separator, len(names), picked)


def _text_matrix(text: str) -> Array:
    lines = _lines(text)
    if not lines:
        raise ValueError("it is empty")
    separator = next((s for s in _SEPARATORS if s in lines[-1][1].strip()), " ")

    def is_title(line: str) -> bool:
        cells = _cells(line, separator)
        return 2 * sum(bool(re.match(r"[-+.\d]", cell)) for cell in cells) < len(cells)

    while len(lines) > 1 and is_title(lines[0][1]):
        del lines[0]
    width = len(_cells(lines[0][1], separator))
    return _numbers(lines, separator, width, range(width))


def _numbers(
    lines: list[tuple[int, str]], separator: str, width: int, picked: Sequence[int]
) -> Array:
    rows = []
    for number, line in lines:
        cells = _cells(line, separator)
        if not max(picked) < len(cells) <= width:
            raise ValueError(f"line {number} has {len(cells)} values, expected {width}")
        rows.append([cells[index] for index in picked])

    # "1,022" alone could be a thousand; a "0,7" or "1,55" in the same table settles it.
    with_commas = [cell for row in rows for cell in row if "," in cell]
    decimal = any(not re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", c) for c in with_commas)
    decimal = decimal and not any("." in cell for row in rows for cell in row)

    def number_in(cell: str, line: int) -> float:
        try:
            return float((cell.replace(",", ".") if decimal else cell).replace("\u2212", "-"))
        except ValueError:
            cause = "is not a number"
            if "," in cell:
                cause = "is ambiguous; write decimal points and no thousands separators"
            raise ValueError(f"line {line}: {cell[:40]!r} {cause}") from None

    values = [[number_in(c, line) for c in row] for (line, _), row in zip(lines, rows, strict=True)]
    return np.array(values, dtype=np.float64).reshape(len(rows), len(picked))


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f'line {line} repeats the key "{key.value}"')
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# PyYAML follows YAML 1.1, where an exponent needs both a decimal point and a sign.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?((\d+\.?\d*|\.\d+)[eE][-+]?\d+|\.\d+)$"),
    list("-+.0123456789"),
)


def _check_yaml_size(text: str) -> None:
    """Count on the event stream, since building a document recurses in C and expands aliases."""
    total = 0
    sizes: dict[str | None, int] = {}
    unfinished: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, total))
            sizes[event.anchor] = MAX_YAML_VALUES  # An alias inside its own anchor never ends.
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        if len(unfinished) > MAX_YAML_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        if total > MAX_YAML_VALUES:
            raise ValueError(f"more than the limit of {MAX_YAML_VALUES} values, counting aliases")
