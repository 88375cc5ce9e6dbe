"""A graph in Graphviz's language."""

from collections.abc import Iterator, Mapping

from gna import _core
from gna.base.errors import WiringError
from gna.base.text import duration, printable
from gna.graph.axes import described
from gna.graph.traversal import given_name, producer
from gna.inspection.groups import hides_inputs

LONGEST_LINE = 200
_GREEN = "palegreen"
_PARAMETERS = {"free": "gold", "constrained": "plum", "fixed": "grey85"}
# A box that hands tables to more boxes than this would bury the main line in its edges.
MOST_READERS = 4
_PALE = "grey75"
_KEY = {
    _GREEN: "green: on the GPU",
    "darkorange": "orange: a copy",
    "dashed": "dashed: tainted",
    "peripheries": "doubled: frozen",
    "box3d": "deep box: a group",
    _PALE: "pale edge: also read by a later stage",
}


def dot(
    nodes: Mapping[int, _core.Node],
    groups: Mapping[int, str],
    subject: _core.Node,
    seconds: Mapping[int, float] | None,
) -> str:
    boxes: dict[int | str, list[_core.Node]] = {}
    for key in sorted(nodes):
        boxes.setdefault(groups.get(key, key), []).append(nodes[key])
    names = {node.id: f"n{k}" for k, members in enumerate(boxes.values()) for node in members}
    times = {box: sum((seconds or {}).get(n.id, 0.0) for n in boxes[box]) for box in boxes}
    longest = max(times.values())

    lines = ["rankdir=LR; nodesep=0.15; ranksep=0.25; fontname=Helvetica; fontsize=10;"]
    lines += ["node [fontname=Helvetica, fontsize=11];", "edge [fontname=Helvetica, fontsize=9];"]
    used = ""
    for box, members in boxes.items():
        words = _words(members[0])
        if isinstance(box, str):
            words = [box, f"{len(members)} nodes"]
        elif hides_inputs(members[0]):
            words.append(f"of {len(members[0].ports)} inputs")
        heat = None if seconds is None else times[box] / (longest or 1)
        look = _look(members, heat, any(node.id == subject.id for node in members))
        label = _label(*words, duration(times[box]))
        lines.append(f"{names[members[0].id]} [label={label}, {look}];")
        used += look
    for tail, head, words, look in _edges(nodes, names):
        lines.append(f"{tail} -> {head} [label={_label(*words)}{look}];")
        used += look
    if key_words := [meaning for mark, meaning in _KEY.items() if mark in used]:
        lines.append(f"label={_label(' · '.join(key_words))};")
    return "digraph gna {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _state(node: _core.Node) -> str:
    """Empty for what is no parameter."""
    if not isinstance(node, _core.Parameter):
        return ""
    return "fixed" if node.fixed else "constrained" if node.sigma else "free"


def _words(node: _core.Node) -> list[str]:
    """A node without a name has its number, as in a profile and in messages."""
    if state := _state(node):
        return [node.name, f"{state} parameter"]
    if name := given_name(node):
        return [name, node.kind]
    if node.kind == "Number":
        return [f"{node.outputs()[0].data():.6g}"]
    return [node.kind, f"#{node.id}"]


def _label(*lines: str) -> str:
    """Lines as a DOT string in which nothing is markup."""

    def escape(line: str) -> str:
        text = printable(line[:LONGEST_LINE])
        return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    return '"' + "\\n".join(escape(line) for line in lines if line) + '"'


def _look(members: list[_core.Node], heat: float | None, is_subject: bool) -> str:
    computed = [node for node in members if node.input_names]
    on_gpu = [node.device == "cuda" for node in computed]
    frozen = bool(computed) and all(node.frozen for node in computed)
    states = {_state(node) for node in members}
    fill = "white" if "" in states else ":".join(_PARAMETERS[x] for x in _PARAMETERS if x in states)
    fill = ":".join(fill.split(":")[:2])  # A gradient has two colours.
    fill = "lightblue" if frozen else fill
    if any(on_gpu):
        fill = _GREEN if all(on_gpu) else f"{_GREEN}:white"
    if heat is not None and computed:
        # The fill shows the time, and leaves the device to the outline.
        fill = f"0.0 {0.75 * heat:.3f} 1.0"
    shape = "box3d" if len(members) > 1 else "box" if computed else "ellipse"
    style = "filled,dashed" if any(node.tainted for node in computed) else "filled"
    look = f'shape={shape}, style="{style}", fillcolor="{fill}"'
    look += f", color={_GREEN}4" * any(on_gpu) + ", peripheries=2" * frozen
    return look + ", penwidth=2.5" * (is_subject or (heat is not None and any(on_gpu)))


def _edges(
    nodes: Mapping[int, _core.Node], names: Mapping[int, str]
) -> Iterator[tuple[str, str, list[str], str]]:
    """Those between two boxes that would look alike are drawn once, and so are all columns."""
    bundles: dict[tuple[str, str, str, str, tuple[str, ...] | None], dict[object, list[str]]] = {}
    for key in sorted(nodes):
        for port in filter(None, [] if hides_inputs(nodes[key]) else nodes[key].ports):
            tail, head = names.get(producer(port).id), names[key]
            if tail is None or tail == head:
                continue
            note, look, device = "", "", nodes[key].device
            if nodes[key].frozen:
                look = ", style=dotted"
            elif device != producer(port).device and port.node.kind != "Number":
                note = "copy to GPU" if device == "cuda" else "copy to CPU"
                look = ", color=darkorange, fontcolor=darkorange3, penwidth=2"
            axes = _axes(port)
            is_column = bool(axes) and axes[0].endswith(": open")
            bundle = tail, head, note, look, None if is_column else tuple(axes)
            bundles.setdefault(bundle, {})[port.key] = axes

    readers: dict[str, set[str]] = {}
    for tail, head, *_ in bundles:
        readers.setdefault(tail, set()).add(head)
    stages = {head for _, head, *_, axes in bundles if axes is None}
    hubs = (tail for tail, heads in readers.items() if len(heads & stages) > MOST_READERS)
    later = {tail: _beyond(readers, tail) for tail in hubs}
    for (tail, head, note, look, shared), ports in bundles.items():
        if not look and head in later.get(tail, ()):
            yield tail, head, [], f", color={_PALE}, arrowsize=0.6, weight=0"
        elif shared is None and len(ports) > 1:
            yield tail, head, [f"{len(ports)} columns", note], look or ", penwidth=2"
        else:
            yield tail, head, [*next(iter(ports.values())), note], look


def _beyond(readers: Mapping[str, set[str]], tail: str) -> set[str]:
    """The boxes that it reaches through another."""
    found: set[str] = set()
    front = readers[tail]
    while front := {x for box in front for x in readers.get(box, ())} - found:
        found |= front
    return found


def _axes(output: _core.Output) -> list[str]:
    try:
        return described(output.axes)
    except WiringError:
        return []
