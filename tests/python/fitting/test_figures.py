"""What the figures of models and results show, and that every plot works in the same way."""

import matplotlib.pyplot as plt
import nbclient
import nbformat
import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pytest import approx

import gna

ENERGY = gna.Axis("E", edges=[1, 2, 4, 8], label="Energy", unit="MeV")
SIGNAL, SEEN, WIDTHS = (
    np.array([10.0, 30.0, 20.0]),
    np.array([25.0, 55.0, 40.0]),
    np.array([1, 2, 4]),
)


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def counts(name="counts"):
    mu = gna.Parameter("mu", 1.0, bounds=(0, None), label="Strength")
    b = gna.Parameter("b", 20.0, sigma=2.0)
    signal, data = mu * gna.constant(SIGNAL, ENERGY), gna.variable(SEEN, ENERGY)
    statistic = gna.poisson(signal + b, data) + gna.pulls(b)
    parts = {"background": b, "signal": signal}
    return gna.Model(signal + b, data, statistic, [mu, b], name=name, components=parts)


def points(ax):
    line, _, bars = ax.containers[0]
    return line.get_ydata(), [np.ptp(bar[:, 1]) / 2 for bar in bars[0].get_segments()]


def filled(ax, label, x):
    """The lower and the upper edge of an area, at a place where they have a corner."""
    (area,) = (each for each in ax.collections if each.get_label() == label)
    corners = area.get_paths()[0].vertices
    return corners[corners[:, 0] == x, 1].min(), corners[corners[:, 0] == x, 1].max()


def test_counts_are_shown_per_width_with_components_a_band_and_the_ratio():
    model = counts()
    result = model.fit()
    top, bottom = model.plot(result)
    mu, b = result.values.values()
    best = mu * SIGNAL + b
    assert_allclose(points(top), [SEEN / WIDTHS, SEEN**0.5 / WIDTHS])
    assert_allclose(top.patches[0].get_data().values, best / WIDTHS)
    assert filled(top, "signal", 8) == approx((b / 4, best[2] / 4))
    error = ([20, 1] @ result.covariance @ [20, 1]) ** 0.5
    assert filled(top, r"$\pm 1\,\sigma$", 8) == approx(
        ((best[2] - error) / 4, (best[2] + error) / 4)
    )
    assert_allclose(points(bottom), [SEEN / best, SEEN**0.5 / best])
    assert (top.get_ylabel(), bottom.get_xlabel()) == ("Events / MeV", "Energy [MeV]")
    assert model.parameters["mu"].value == 1


def test_the_pulls_of_counts_add_up_to_their_statistic():
    result = counts().fit()
    top, bottom = result.plot(panel="pull", logx=True, logy=True, per_width=False)
    assert np.sum(bottom.lines[1].get_ydata() ** 2) == approx(result.statistic_by_sample["counts"])
    assert (top.get_yscale(), bottom.get_xscale()) == ("log", "log")
    assert_allclose(points(top)[0], SEEN)


def test_measurements_get_the_errors_of_their_covariance_and_pulls():
    x, a = gna.constant([3.0, 1.0], "i", label="Time", unit="s"), gna.Parameter("a", 1.0)
    data = gna.variable([5.0, -2.0], "i")
    statistic = gna.chi2(a * x, data, total_covariance=[[4, 1], [1, 9]])
    top, bottom = gna.Model(a * x, data, statistic, [a]).plot(x=x)
    assert_allclose(points(top), [[5, -2], [2, 3]])
    assert bottom.lines[1].get_xydata().tolist() == [[3, 1], [1, -1]]
    assert bottom.get_xlabel() == "Time [s]"


def test_unbinned_events_are_a_histogram_under_a_curve():
    n = gna.Parameter("n", 4.0)
    bins = gna.Axis("t", edges=[0, 0.5, 1], unit="s")
    top, bottom = gna.unbinned((n, lambda t: t), [0.2, 0.6, 0.7, 1.0], bins).plot()
    assert_allclose(points(top)[0], [1, 3])
    x, y = top.lines[-1].get_data()
    assert_allclose(y, 4 * 2 * x * 0.5)
    assert_allclose(points(bottom)[0], [1, 1])
    assert top.get_ylabel() == "Events / 0.5 s"


def test_each_sample_and_each_label_has_a_panel():
    first = counts()
    mean = first.prediction * gna.constant([1.0, 2.0], {"site": ["near", "far"]})
    data = gna.variable(np.array([SEEN, 2 * SEEN]), [mean.axis("site"), ENERGY])
    joint = first + gna.Model(
        mean, data, gna.poisson(mean, data), first.parameters["mu"], name="sites"
    )
    panels = joint.plot(panel=None, per_width=False)
    assert [ax.get_title("left") for ax in panels] == ["counts", "sites, near", "sites, far"]
    assert_allclose(points(panels[2])[0], 2 * SEEN)
    assert filled(panels[0], "background", 1) == (0, 20)
    assert isinstance(joint.plot(samples="counts", panel=None), Axes)


def test_the_correlations_and_pulls_are_those_of_the_result():
    result = counts().fit()
    assert_allclose(result.plot_correlation().images[0].get_array(), result.correlation)
    line = result.plot_pulls().containers[0][0]
    assert line.get_xdata() == approx([(result.values["b"] - 20) / 2])


PLOTS = {
    "output": lambda m: m.prediction.plot,
    "model": lambda m: m.plot,
    "result": lambda m: m.fit().plot,
    "band": lambda m: m.fit().propagate(m.prediction).plot,
    "correlation": lambda m: m.fit().plot_correlation,
    "pulls": lambda m: m.fit().plot_pulls,
    "ranking": lambda m: gna.ranking(m, "mu").plot,
    "scan": lambda m: gna.scan(m, ["mu", "b"]).plot,
    "errors": lambda m: gna.asymmetric_errors(m, ["mu", "b"]).plot,
    "impacts": lambda m: gna.impacts(m).plot,
    "cls": lambda m: gna.cls(m, "mu", toys=0).plot,
    "fc": lambda m: gna.feldman_cousins(m, {"mu": [0.5, 1, 1.5]}, toys=20).plot,
    "toys": lambda m: gna.fit_toys(m, 50, seed=1).plot,
    "goodness": lambda m: gna.goodness_of_fit(m, 50, seed=1).plot,
    "posterior": lambda m: gna.sample(m, seed=1).plot,
}


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_needs_no_path_takes_axes_and_returns_them(name, tmp_path):
    plot = PLOTS[name](counts(r"$\no such$ _name"))
    drawn = np.ravel(plot())
    assert all(ax.has_data() and ax.figure is plt.gcf() for ax in drawn)
    left, right = Figure().subplots(1, 2)
    mine = np.ravel(plot(tmp_path / "figure.svg", ax=left))
    assert mine[0] is left and len(mine) == len(drawn) and not right.has_data()
    assert all(ax.get_position().x1 < right.get_position().x0 for ax in mine)
    assert len(plt.get_fignums()) == 1 and (tmp_path / "figure.svg").stat().st_size


def test_a_parameters_label_names_the_axis_of_its_scan():
    assert gna.scan(counts(), "mu").plot().get_xlabel() == "Strength"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"panel": "pulls"}, 'Did you mean "pull"'),
        ({"samples": "count"}, 'Did you mean "counts"'),
        ({"ax": "left"}, "matplotlib's Axes"),
        ({"ax": Figure().subplots(3)}, "2 panels"),
        ({"components": {"a": gna.constant([1.0], "other")}}, 'axis "other"'),
    ],
)
def test_a_mistake_is_named_and_leaves_no_figure(options, words):
    with pytest.raises(gna.WiringError, match=words):
        counts().plot(**options)
    assert not plt.get_fignums()


@pytest.mark.slow
def test_a_notebook_shows_each_figure_once_and_the_result_as_a_table(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    wiring = """
import gna
mu, data = gna.Parameter("mu", 5.0), gna.variable([4.0, 7.0], "bin")
mean = mu * gna.constant([1.0, 1.0], "bin")
model = gna.Model(mean, data, gna.poisson(mean, data), [mu])
(result := model.fit())
"""
    cells = [wiring, "result.plot()", "gna.scan(model, 'mu').plot()", "data.plot();"]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    # A local socket in the test's folder, so that no network is needed.
    client = nbclient.NotebookClient(notebook, timeout=120, kernel_name="python3")
    client.km = client.create_kernel_manager()
    client.km.transport, client.km.ip = "ipc", "kernel"
    monkeypatch.chdir(tmp_path)
    client.execute(cleanup_kc=True)
    table, *figures = ([x.get("data", {}) for x in cell.outputs] for cell in notebook.cells)
    assert "p-value" in table[0]["text/html"] and "5.5" in table[0]["text/html"]
    assert [sum("image/png" in shown for shown in cell) for cell in figures] == [1, 1, 1]
