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
_KEY = {
    _GREEN: "green: on the GPU",
    "darkorange": "orange: a copy",
    "dashed": "dashed: tainted",
    "peripheries": "doubled: frozen",
    "box3d": "deep box: a group",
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
        words = [given_name(members[0]), members[0].kind]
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
    fill = "gold" if all(node.kind == "Parameter" for node in members) else "white"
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
    """Those between two boxes that would look alike are drawn once."""
    seen = set()
    for key in sorted(nodes):
        for port in filter(None, [] if hides_inputs(nodes[key]) else nodes[key].ports):
            tail, head = names.get(producer(port).id), names[key]
            if tail is None or tail == head:
                continue
            words, look = _axes(port), ""
            if nodes[key].frozen:
                look = ", style=dotted"
            elif (device := nodes[key].device) != producer(
                port
            ).device and port.node.kind != "Number":
                words.append("copy to GPU" if device == "cuda" else "copy to CPU")
                look = ", color=darkorange, fontcolor=darkorange3, penwidth=2"
            if (edge := (tail, head, *words)) not in seen:
                seen.add(edge)
                yield tail, head, words, look


def _axes(output: _core.Output) -> list[str]:
    try:
        return described(output.axes)
    except WiringError:
        return []
