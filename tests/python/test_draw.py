from xml.etree import ElementTree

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
    expected = {"mean", "Parameter", "seen", "Variable", "Chi2", "bin: 1", "dashed: tainted"}
    assert set(texts(tmp_path / "graph.svg")) == expected
    assert chi2.node.calls == 0


@pytest.mark.parametrize(
    "name", ['a"]; b [label="c', "<b>bold</b>", "back\\", "\\N\\G", "&lt; & θ₁₃", "{a|b}"]
)
def test_a_name_that_looks_like_markup_stays_text(tmp_path, name, graphviz):
    (output := -gna.Parameter(name, [1.0], axes=name)).evaluate()
    output.draw(tmp_path / "graph.svg")
    assert set(texts(tmp_path / "graph.svg")) == {name, "Parameter", "Negate", f"{name}: 1"}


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
