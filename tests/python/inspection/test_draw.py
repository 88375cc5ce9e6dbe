import re
import time
from xml.etree import ElementTree

import numpy as np
import pytest

import gna


def texts(path):
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


def test_dot_has_a_node_for_each_node_and_an_edge_for_each_input(tmp_path):
    x = gna.Parameter("amplitude", [1.0, 2.0], axes="site")
    (gna.sin(x) * x).named("signal").draw(tmp_path / "graph.dot")
    dot = (tmp_path / "graph.dot").read_text()
    assert dot.startswith("digraph")
    assert (dot.count("shape="), dot.count("->"), dot.count("site: 2")) == (3, 3, 3)
    assert "signal" in dot


def test_svg_shows_a_statistic_as_one_node_and_computes_nothing(tmp_path, graphviz):
    chi2 = gna.chi2(gna.Parameter("mean", [1.0], axes="bin"), gna.variable([2.0], "bin", "seen"))
    chi2.draw(tmp_path / "graph.svg")
    expected = {"mean", "free parameter", "seen", "Variable", "Chi2", "bin: 1", "dashed: tainted"}
    expected.add(chi2.name.removeprefix("Chi2"))
    assert set(texts(tmp_path / "graph.svg")) == expected
    assert chi2.node.calls == 0


@pytest.mark.parametrize(
    "name", ['a"]; b [label="c', "<b>bold</b>", "back\\", "\\N\\G", "&lt; & θ₁₃", "{a|b}"]
)
def test_a_name_that_looks_like_markup_stays_text(tmp_path, name, graphviz):
    (output := -gna.Parameter(name, [1.0], axes=name)).evaluate()
    output.draw(tmp_path / "graph.svg")
    assert set(texts(tmp_path / "graph.svg")) == {
        name,
        "free parameter",
        "Negate",
        output.name.removeprefix("Negate"),
        f"{name}: 1",
    }


def test_a_graph_that_is_not_wired_yet_can_be_drawn(tmp_path):
    gna.Node("Add", "waiting").outputs["result"].draw(tmp_path / "graph.dot")
    assert "waiting" in (tmp_path / "graph.dot").read_text()


def test_without_graphviz_it_says_what_to_install_and_dot_still_works(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(gna.Error, match="install graphviz"):
        gna.constant(1.0).draw(tmp_path / "graph.svg")
    gna.constant(1.0).draw(tmp_path / "graph.dot")
    assert [path.name for path in tmp_path.iterdir()] == ["graph.dot"]


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    with pytest.raises(gna.Error, match=r"\.svg"):
        gna.constant(1.0).draw(tmp_path / "graph.doc")


def boxes(drawing):
    """The attributes of each box, by the first line of its label."""
    return dict(re.findall(r'^  n\d+ \[label="([^"\\]*)(.*)', drawing.dot, re.MULTILINE))


def sites():
    power = gna.Parameter("power", 1.0)
    shared = gna.exp(power)
    near = gna.sin(shared).named("near.rate")
    flux = gna.cos(gna.sqrt(shared).named("far.core.heat")).named("far.core.flux")
    return (near + (2 * flux).named("far.rate")).named("total")


def test_a_group_takes_in_the_unnamed_nodes_that_only_it_uses():
    x = gna.Parameter("x", 1.0)
    drawn = boxes(abs(gna.cos(gna.sin(x).named("far.a") * 0.5).named("far.b")).draw())
    assert set(drawn) == {"x", "far", "Abs"}
    assert "3 nodes" in drawn["far"]


@pytest.mark.parametrize(
    ("unfold", "far"),
    [
        (False, {"far"}),
        ("far", {"far.core", "far.rate"}),
        (["far.core"], {"far.core.heat", "far.core.flux", "far.rate"}),
        (True, {"far.core.heat", "far.core.flux", "far.rate"}),
    ],
)
def test_groups_open_level_by_level(unfold, far):
    assert set(boxes(sites().draw(unfold=unfold))) == {"power", "Exp", "near.rate", "total"} | far


def test_a_misspelt_group_gets_a_suggestion():
    with pytest.raises(gna.WiringError, match='Did you mean "far"'):
        sites().draw(unfold="fra")


def test_the_parts_of_a_node_stay_hidden_behind_a_derivative():
    x, y = gna.Parameter("x", [1.0], axes="bin"), gna.Parameter("y", [0.0, 1.0], axes="knot")
    curve = gna.interpolate(x, [0.0, 2.0], y, over="knot")
    assert not [name for name in boxes(gna.jacobian(curve**2, y).draw()) if "/" in name]


def test_tainted_and_frozen_nodes_look_different():
    done = gna.exp(gna.sin(gna.Parameter("x", 1.0)))
    done.node.freeze()
    drawn = boxes(gna.cos(done).draw())
    assert [name for name in drawn if "dashed" in drawn[name]] == ["Cos"]
    assert [name for name in drawn if "peripheries=2" in drawn[name]] == ["Exp"]


def test_gpu_nodes_are_green_and_copies_are_marked(gpu):
    with gna.cuda:
        inner = gna.exp(gna.sin(gna.variable([1.0], "bin")))
    drawing = gna.cos(inner).draw()
    assert [name for name, look in boxes(drawing).items() if "green" in look] == ["Sin", "Exp"]
    assert (drawing.dot.count("copy to GPU"), drawing.dot.count("copy to CPU")) == (1, 1)


def test_the_slowest_node_is_the_reddest():
    total = gna.sin(gna.variable(np.ones(200_000), "i")).sum() + 1
    drawn = boxes(total.draw(times=gna.profile(total, repeat=2)))
    redness = {name: re.search(r'"0\.0 (\S+)', drawn[name])[1] for name in ("Sin", "Add")}
    assert redness["Sin"] > redness["Add"]


@pytest.mark.slow
def test_a_neighbourhood_in_a_long_chain_is_quick():
    chain = [gna.variable(1.0)]
    for _ in range(100_000):
        chain.append(-chain[-1])
    start = time.process_time()
    assert chain[50_000].draw(around=3).boxes == 7
    assert time.process_time() - start < 0.2


def test_a_notebook_gets_svg(graphviz):
    assert "<svg" in sites().draw()._repr_svg_()


def test_free_constrained_and_fixed_parameters_differ():
    a, b = gna.Parameter("a", 1.0), gna.Parameter("b", 1.0, sigma=0.1)
    drawn = boxes((a * b * gna.Parameter("c", 1.0, fixed=True)).draw())
    assert len({re.search('fillcolor="(.*?)"', drawn[name])[1] for name in "abc"}) == 3
    assert [re.search(r"n(\w+) parameter", drawn[name])[1] for name in "abc"] == [
        "free",
        "constrained",
        "fixed",
    ]


def test_a_node_without_a_name_has_the_number_of_the_profile():
    wave = gna.sin(gna.Parameter("x", 1.0))
    assert re.search(r"#\d+", boxes(wave.draw())["Sin"])[0] + " (" in repr(gna.profile(wave))


def test_a_table_is_one_edge():
    rows = gna.table(gna.Table({"x": [1.0], "y": [2.0], "z": [3.0]}))
    x, y, z = ((2 * rows[name]).named(f"scaled.{name}") for name in "xyz")
    dot = gna.where(x, y, z).draw().dot
    assert (dot.count("3 columns"), dot.count("->")) == (1, 4)
