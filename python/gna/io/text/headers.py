"""Which line of a block's heading names its columns, and which name belongs to which column."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from gna.io.text.blocks import Rows, TextBlock
from gna.io.text.cells import Line, are_units, cells, is_comment, is_value, split, trimmed
from gna.io.text.numbers import Layout

# Whether these names include the wanted columns.
Wanted = Callable[[Sequence[str]], bool]

_BRACKETS = r"\([^()]*(?:\([^()]*\)[^()]*)*\)|\[[^\[\]]*\]|\{[^{}]*\}"
_WORD = re.compile(rf'"[^"]*"|(?:{_BRACKETS}|\S)+')
_PROSE = {"vs", "vs.", "versus", "against", "of", "the", "for", "and", "per", "with", "="}
# What the name of a quantity may have, and a word of a title hardly has.
_SYMBOLIC = re.compile(r"[_^/(\[]")
_QUANTITY = re.compile(
    r"(?i:energy|time|angle|mass|radius|distance|length|depth|temperature|voltage|frequency|bin"
    r"|channel|flux|rate|count|event|weight|value|error|err|sigma|xsec|ratio|efficiency|eff|signal"
    r"|background|yield|probability|prob|density|theta|phi|chi2)s?|[A-Za-z]\d?"
)
# Only so many of the lines above the rows may be the header.
_NEAREST = 200


def _words(line: str) -> list[str]:
    """Names between spaces. A unit belongs to the name before it: "E (MeV)", "E / MeV"."""
    names: list[str] = []
    for word in _WORD.findall(line):
        is_unit = word[0] in "([/" and not word.endswith(")+")
        if names and (is_unit or names[-1].endswith("/")):
            names[-1] += f" {word}"
        else:
            names.append(word.strip('"'))
    return names


def readings(line: str) -> Iterator[tuple[str, list[str]]]:
    """Each list of names that a line may be, with its separator."""
    bare = line.lstrip(" ").lstrip("#%!/*").lstrip(" ")
    # As in "# format: x, y, z" and "E flux  # per MeV".
    texts = [bare, re.sub(r"^[^,;|\t]*?:", "", bare), re.sub(r"\s#.*", "", bare), line]
    for text in dict.fromkeys(texts):
        for separator in "\t;,|":
            if separator in text:
                yield separator, trimmed(split(text, separator))
        yield " ", re.split(r"\s\s+|\t", text.strip())
        if not (words := _words(text)) or words[0] != "#":
            yield " ", words


def _widths(rows: Sequence[Line], separator: str, names: list[str]) -> tuple[int, int]:
    """The fewest and the most columns that a header of these rows may have."""
    table = [cells(row, separator, len(names)) for _, row in rows]
    # Rows of different lengths under a header with gaps show that its tabs only align.
    exact = separator == " " or (separator == "\t" and "" in names[1:])
    return max(len(trimmed(row)) for row in table), (min if exact else max)(map(len, table))


def layout_of(rows: Sequence[Line], separator: str, width: int, names: Sequence[str]) -> Layout:
    table = [cells(row, separator, width)[:width] for _, row in rows]
    first = table[0] if rows else []
    needed = max((k + 1 for k, cell in enumerate(first) if is_value(cell)), default=0)
    counts = Counter(k for row in table for k, cell in enumerate(row) if _is_number(cell))
    numeric = sorted(k for k, count in counts.items() if 2 * count >= len(table))
    if len(numeric) < width:  # Beside a column of text, one that is half numbers may be text too.
        numeric = [
            k
            for k in numeric
            if 2 * counts[k] > len(table) or any(map(_is_number, first[k : k + 1]))
        ]
    last_repeats = bool(names) and names[-1].endswith(")+")
    return Layout(separator, width, names, needed, last_repeats, numeric)


def _is_number(cell: str) -> bool:
    return cell[-1:].isdigit() and is_value(cell)


def units_in(line: str, layout: Layout) -> list[str]:
    """One for each column, without its brackets, if the line is a row of units."""
    bare = line.lstrip("# ") if is_comment(line) else line
    if layout.separator == " ":
        options = [_WORD.findall(bare), re.split(r"\s\s+|\t", bare.strip())]
    else:
        row = trimmed(split(bare, layout.separator))
        options = [row + [""] * (layout.width - len(row))] * (
            layout.separator in bare or layout.width == 1
        )
    row = next((row for row in options if len(row) == layout.width and are_units(row)), [])
    return [unit[1:-1] if re.fullmatch(_BRACKETS, unit) else unit for unit in row]


def _fitted(names: list[str], own: str, rows: Sequence[Line], known: list[str]) -> Layout | None:
    """The layout in which the rows have one cell for each name."""
    if own == " " and len(names) > 1 and _PROSE & set(names):
        return None
    if own != " ":
        known = [own, *known]
    elif len(names) > 1:
        known = sorted(known, key=lambda separator: not separator.isspace())
    for separator in dict.fromkeys(known or [own]):
        fewest, most = _widths(rows, separator, names) if rows else (0, len(names))
        if len(names) <= most and (fewest <= len(names) or names[-1].endswith(")+")):
            return layout_of(rows, separator, len(names), names)
        # R leaves the column of quoted row names without a heading.
        if fewest == len(names) + 1 and all(re.match(r'"[^"]*"[^"]+$', row) for _, row in rows):
            return layout_of(rows, separator, fewest, ["", *names])
    return None


@dataclass(frozen=True)
class Header:
    """leading: lines that follow it, and so are rows, although the block has them in its heading.
    layout: None if it does not match its rows, and then `fault` says how.
    """

    line: Line
    layout: Layout | None
    leading: Sequence[Line] = ()
    fault: str = ""


def find_header(block: TextBlock, wanted: Wanted) -> Header | None:
    """The last line that has the wanted columns and matches the rows.

    A title may name the columns too. numpy.savetxt writes the header as a comment, so comments
    count where no other line does. The first row counts if the names are numbers.
    """
    titles = block.titles
    comments = [line for line in block.heading if is_comment(line[1])]
    # A line with a colon is more likely a title, as in "Table 3: flux, error".
    likely = [line for line in titles if ":" not in line[1]]
    groups = likely, comments, [line for line in titles if ":" in line[1]], block.sample[:1]
    fault = None
    nearest = (lines[::-1][:_NEAREST] for lines in groups)
    # A unit may be spelled like a name, as "s" or "T" are.
    ordered = (sorted(lines, key=lambda line: _is_under_header(line, block)) for lines in nearest)
    for line in chain.from_iterable(ordered):
        if not (fitting := [(own, names) for own, names in readings(line[1]) if wanted(names)]):
            continue
        leading = [title for title in titles if title[0] > line[0]]
        rows = [row for row in block.sample if row[0] > line[0]] or leading
        known = block.separators if rows else []
        if known[:1] == ["\t"] and "\t" in line[1].strip("# \t"):  # Then spaces part no names.
            count = len([name for name in line[1].strip("# ").split("\t") if name.strip()])
            fitting = [x for x in fitting if x[0] != " " or len(x[1]) <= count] or fitting
        fitting.sort(key=lambda reading: reading[0] not in known[:1])
        if known[:1] == [" "] and line[1][:1] == " " and len(rows) > 1 and is_index(rows, " "):
            fitting += [(own, ["", *names]) for own, names in fitting]  # As pandas prints a table.
        # Where only the first row matches, the parser will name the row that does not.
        for sample in (rows, rows[:1]):
            for own, names in fitting:
                if layout := _fitted(names, own, sample, known):
                    return _with_units(Header(line, layout, leading), layout, block)
        fault = fault or Header(line, None, fault=_mismatch(line, fitting[0], rows, known))
    return fault


def is_index(rows: Sequence[Line], separator: str) -> bool:
    """Whether the lines begin with 0, 1, 2, ..., as those of pandas do."""
    return all(row.split(separator)[0].strip('"') == str(k) for k, (_, row) in enumerate(rows))


def _is_under_header(line: Line, block: TextBlock) -> bool:
    """Whether it is the last above the rows, and may be the units of the line above it."""
    if not block.sample or len(block.heading) < 2 or line != block.heading[-1]:
        return False
    layout = Layout(block.separators[0], len(trimmed(block.first)))
    above = (len(names) for _, names in readings(block.heading[-2][1]))
    return bool(units_in(line[1], layout)) and layout.width in above


def _with_units(header: Header, layout: Layout, block: TextBlock) -> Header:
    for line in [line for line in block.heading if line[0] > header.line[0]][:1]:
        if units := units_in(line[1], layout):
            leading = [row for row in header.leading if row != line]
            return replace(header, layout=replace(layout, units=units), leading=leading)
    return header


def _mismatch(
    header: Line, reading: tuple[str, list[str]], rows: Sequence[Line], known: list[str]
) -> str:
    own, names = reading
    count = len(trimmed(cells(rows[0][1], [*known, own][0]))) if rows else 0
    found = f"line {rows[0][0]} has {count} values, expected {len(names)}: " if rows else ""
    return (
        f"{found}the header on line {header[0]} does not match its rows. Give each column one"
        " name, in quotes if it has spaces, or load the columns by position"
    )


def own_names(block: TextBlock) -> list[str]:
    """Those in the line above the rows, if it has one for each column."""
    lines = block.titles or block.heading
    if len(lines) > 1 and _is_under_header(lines[-1], block):
        lines = lines[:-1]
    for _, line in lines[-1:] if block.sample else ():
        for own, names in readings(line):
            plain = any(names) and not any(map(is_value, names))
            layout = _fitted(names, own, block.sample[:1], block.separators) if plain else None
            if layout and layout.separator == block.separators[0]:
                return names
    return []


@dataclass(frozen=True)
class Match:
    """A block that has the wanted columns, by a header of its own or that of a block above.

    skipped: the first columns, which positions do not count: pandas' index, or a margin.
    """

    position: int
    block: TextBlock
    header: Header
    inherited: bool = False
    skipped: int = 0

    @property
    def layout(self) -> Layout:
        if self.header.layout is None:
            raise ValueError(self.header.fault)
        return self.header.layout

    def rows(self) -> Iterator[Rows]:
        if self.header.leading:
            yield Rows.of(self.header.leading)
        for rows in self.block.rows:
            if rows.lines[0] == self.header.line[0]:
                rows = rows.after_first()
            yield rows


def matches(blocks: Iterable[TextBlock], wanted: Wanted) -> Iterator[Match]:
    above: Match | None = None
    for position, block in enumerate(blocks):
        header = find_header(block, wanted)
        if header and (header.layout or not position or not own_names(block)):
            yield (above := Match(position, block, header))
        elif above and _goes_on(block, above):
            yield Match(position, block, replace(above.header, leading=()), inherited=True)
        else:
            above = None


def _goes_on(block: TextBlock, above: Match) -> bool:
    """Whether the header above may be this block's too. In doubt it may: no row is left out."""
    if block.sheet != above.block.sheet:
        return False
    if len(trimmed(block.first)) != len(trimmed(above.block.first)):
        return not (block.heading and (block.gap or (block.titles and own_names(block))))
    names, theirs = own_names(block), above.header.layout.names if above.header.layout else ()
    if not _are_no_title(names, theirs, block, above.block):
        return True
    shared = set(names) & set(theirs)
    if block.titles:
        return not (shared or block.gap)
    # A comment is a header only where the one above is a comment too.
    alike = above.header.line in above.block.heading[-2:] and is_comment(above.header.line[1])
    return not (alike and block.gap)


def _are_no_title(
    names: Sequence[str], theirs: Sequence[str], block: TextBlock, above: TextBlock
) -> bool:
    """Whether words, one for each column, are surely names. "Second run" has one for each of two.

    theirs: the names of the block above.
    """
    if not names:
        return False
    if block.numeric != above.numeric or _is_under_header(block.heading[-1], block):
        return True
    symbols = [bool(_SYMBOLIC.search(name) or _QUANTITY.fullmatch(name)) for name in names]
    is_letter = bool(re.fullmatch("[b-z]", names[0]))  # A title would begin with a capital.
    same = sum(name == other for name, other in zip(names, theirs, strict=False))
    is_delimited = block.separators[0] != " "
    is_symbol = len(names[0]) < 3 or bool(_SYMBOLIC.search(names[0]))
    begins_alike = names[:1] == list(theirs[:1]) and (is_delimited or is_symbol)
    # Each has a title, and a header below it.
    is_parallel = len(block.titles) == len(above.titles) > 1
    # A title among spreadsheet cells takes one of them.
    fills_cells = block.separators[0] in ",;|" and len(above.titles) == 1 and block.gap > 0
    evident = all(symbols) or is_letter or same > 1 or begins_alike or fills_cells
    return is_parallel or (len(names) > 1 and evident)
