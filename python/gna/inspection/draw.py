"""Pictures of graphs."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

from gna import _core
from gna.base.errors import Error, WiringError
from gna.base.paths import PathLike, known_suffix, write_atomically
from gna.base.spelling import advice
from gna.graph.axes import as_names
from gna.graph.output import Output
from gna.graph.services import services
from gna.graph.traversal import reach
from gna.inspection.dot import dot
from gna.inspection.groups import groups, stems
from gna.inspection.timing import Profile

TEXT_FORMATS = (".dot", ".gv")
PICTURE_FORMATS = (".svg", ".png", ".pdf")
MAX_LAID_OUT = 2000  # Graphviz takes minutes beyond this many boxes.
MAX_SECONDS = 120


@dataclass(frozen=True)
class Drawing:
    """Shows as a picture in a notebook. `dot` is its source for Graphviz."""

    dot: str
    boxes: int

    def _obstacle(self) -> str | None:
        if self.boxes > MAX_LAID_OUT:
            return (
                f"{self.boxes} boxes are more than {MAX_LAID_OUT}:"
                " draw a neighbourhood with `around`, or draw to a .dot file."
            )
        if not shutil.which("dot"):
            return (
                "A picture needs Graphviz: install it with `apt install graphviz`,"
                " `brew install graphviz` or `conda install graphviz`, or draw to a .dot file."
            )
        return None

    def _render(self, suffix: str) -> bytes:
        if suffix in TEXT_FORMATS:
            return self.dot.encode()
        if obstacle := self._obstacle():
            raise Error(obstacle)
        command, source = ["dot", f"-T{suffix[1:]}"], self.dot.encode()
        try:
            run = subprocess.run(command, input=source, capture_output=True, timeout=MAX_SECONDS)
        except subprocess.TimeoutExpired:
            raise Error(f"Graphviz took over {MAX_SECONDS} s: draw less with `around`.") from None
        if run.returncode:
            raise Error(f"Graphviz failed: {run.stderr.decode(errors='replace').strip()}")
        return run.stdout

    def _repr_svg_(self) -> str | None:
        return None if self._obstacle() else self._render(".svg").decode()

    def __repr__(self) -> str:
        return f"<Drawing. {self._obstacle() or f'{self.boxes} boxes.'}>"


def draw(
    output: Output,
    path: PathLike | None = None,
    *,
    around: int | None = None,
    unfold: bool | str | Iterable[str] = False,
    times: Profile | None = None,
) -> Drawing:
    """The graph behind an output, written to a path if there is one. Nothing is computed.

    around: draw only the nodes within this many steps, upstream and downstream.
    unfold: the groups to open, or True for all. Those that hold the output are open.
    times: colour the nodes by their time in this profile.
    """
    suffix = "" if path is None else check_format(path)
    subject = output._raw.node
    if around is not None and (not isinstance(around, int) or around < 0):
        raise WiringError(f"`around` is a number of steps, not {around!r}.")
    if times is not None and not isinstance(times, Profile):
        raise WiringError(f"`times` is a result of gna.profile, not {times!r}.")
    nodes = reach([subject], depth=around)
    if around is not None:
        nodes |= reach([subject], lambda node: node.consumers, around)
    folded = {} if unfold is True else groups(nodes, _unfolded(unfold or (), nodes, subject))
    seconds = None if times is None else times._seconds()
    boxes = len(nodes) - len(folded) + len(set(folded.values()))
    drawing = Drawing(dot(nodes, folded, subject, seconds), boxes)
    if path is not None:
        content = drawing._render(suffix)
        with write_atomically(path) as temporary:
            temporary.write_bytes(content)
    return drawing


def check_format(path: PathLike) -> str:
    """The suffix, if it is one that can be drawn."""
    return known_suffix(path, TEXT_FORMATS + PICTURE_FORMATS, "draw")


def _unfolded(
    names: str | Iterable[str], nodes: dict[int, _core.Node], subject: _core.Node
) -> set[str]:
    opened = set(stems(subject.name))
    for name in as_names(names):
        known = sorted({stem for node in nodes.values() for stem in stems(node.name)})
        if name not in known:
            raise WiringError(f'There is no group "{name}". {advice(name, known)}')
        opened |= {name, *stems(name)}
    return opened


services.draw = draw
