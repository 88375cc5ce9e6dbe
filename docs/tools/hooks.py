"""MkDocs' hooks: the README is the first page, and the reference is generated."""

import re
from pathlib import Path
from typing import Any

import reference
from mkdocs.structure.files import File, Files


def on_files(files: Files, config: Any) -> Files:
    readme = (Path(config.docs_dir).parent / "README.md").read_text("utf-8")
    first = re.sub(r'(?<=[("])docs/', "", readme).replace("(CONTRIBUTING", "(../CONTRIBUTING")
    for path, content in {"index.md": first, **reference.pages()}.items():
        files.append(File.generated(config, path, content=content))
    return files


def on_page_markdown(markdown: str, page: Any, config: Any, **_: Any) -> str:
    """The sources are not part of the site, so a link to one becomes its path."""

    def path(link: re.Match[str]) -> str:
        if not (Path(config.docs_dir).parent / link[2]).exists():
            return link[0]
        return f"`{link[2]}`" if link[2].endswith(link[1]) else f"{link[1]} (`{link[2]}`)"

    return re.sub(r"\[([^]]+)\]\(\.\./([^)]+)\)", path, markdown)
