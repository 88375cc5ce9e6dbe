"""What `--help` prints."""

import argparse
import shutil
import textwrap
from collections.abc import Iterable, Mapping


def _width() -> int:
    return max(min(shutil.get_terminal_size().columns - 2, 100), 50)


def paragraph(text: str) -> str:
    return textwrap.fill(text, _width())


def listing(title: str, summaries: Mapping[str, str]) -> str:
    indent = max(map(len, summaries), default=0) + 4
    entries = (
        textwrap.fill(f"  {name}".ljust(indent) + text, _width(), subsequent_indent=" " * indent)
        for name, text in summaries.items()
    )
    return "\n".join([f"{title}:", *entries])


def examples(lines: Iterable[str]) -> str:
    return "\n  ".join(["for example:", *lines])


def options_of(parser: argparse.ArgumentParser) -> str:
    formatter = parser._get_formatter()
    for group in parser._action_groups:
        formatter.start_section(group.title)
        formatter.add_arguments(group._group_actions)
        formatter.end_section()
    return formatter.format_help().strip()


def page(*sections: str) -> str:
    return "\n\n".join(sections) + "\n"
