"""Rows of text, set for a terminal, a notebook or LaTeX. A cell is never markup."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

_LATEX = str.maketrans(
    {
        **{c: "\\" + c for c in "&%$#_{}"},
        **{c: "{" + c + "}" for c in "[]*"},  # After a row's \\ these would be its arguments.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def printable(text: str) -> str:
    """One line without control characters."""
    return "".join(c if c.isprintable() else " " for c in text)


@dataclass(frozen=True)
class TextTable:
    """`numeric` names the columns to set flush right. Columns that are empty are left out."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()

    def _cells(self) -> tuple[list[list[str]], list[bool]]:
        kept = [k for k in range(len(self.header)) if not k or any(row[k] for row in self.rows)]
        cells = [[printable(row[k]) for k in kept] for row in (self.header, *self.rows)]
        return cells, [self.header[k] in self.numeric for k in kept]

    def text(self) -> str:
        cells, right = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        layout = "  ".join(f"{{:{'<>'[r]}{w}}}" for r, w in zip(right, widths, strict=True))
        return "\n".join(layout.format(*row).rstrip() for row in cells)

    def html(self) -> str:
        (header, *rows), right = self._cells()

        def line(row: list[str], tag: str) -> str:
            cells = (
                f'<{tag} style="text-align:{"right" if r else "left"}">{html.escape(cell)}</{tag}>'
                for cell, r in zip(row, right, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        # The classes keep a notebook from typesetting what stands between dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line(header, "th")}</thead>'
            f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>"
        )

    def latex(self) -> str:
        cells, right = self._cells()
        header, *rows = (" & ".join(c.translate(_LATEX) for c in row) + r" \\" for row in cells)
        begin = r"\begin{tabular}{" + "".join("lr"[r] for r in right) + "}"
        lines = [begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join(lines) + "\n"


def duration(seconds: float) -> str:
    """Empty for none."""
    return _scaled(seconds * 1e9, ("ns", "us", "ms", "s"))


def amount(count: float) -> str:
    """Of bytes. Empty for none."""
    return _scaled(count, ("B", "kB", "MB", "GB", "TB"))


def _scaled(value: float, units: Sequence[str]) -> str:
    step = sum(value >= 999.5 * 1000**k for k in range(len(units) - 1))
    return f"{value / 1000**step:.3g} {units[step]}" if value else ""
