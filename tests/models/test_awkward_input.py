"""Arrays in any layout, and odd events, in each application that processes data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sar_scenes import gentle_flight, low_radar, noise

import gna
from gna import cli
from gna.models import sar, stt, tpc

FORMS = {
    "slice": lambda x: np.stack([x, x], axis=-1)[..., 0],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "Fortran order": np.asfortranarray,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "widened": lambda x: x.astype(np.promote_types(x.dtype, np.int64)),
    "nothing masked": np.ma.array,
    "list": lambda x: x.tolist(),
    "pandas": lambda x: (pd.Series if x.ndim == 1 else pd.DataFrame)(x, np.arange(len(x))[::-1]),
}
RADAR = low_radar(doppler_centroid=30)
SCENE = {
    "echoes": noise(64, 32, complex),
    "track": gentle_flight(RADAR, 64),
    "filter": np.arange(32) % 3,
    "gain": np.arange(64) % 5,
}


def one_masked(values):
    return np.ma.array(values, mask=np.arange(np.size(values)).reshape(np.shape(values)) == 1)


def focused(echoes, track, filter, gain):
    return sar.focus(RADAR, echoes, track, filter=filter, gain={"pulse": gain})


@pytest.fixture(scope="module", params=["straws", "tracker", "digitizer"])
def application(request):
    """A function from a table of events to another, and three events for it."""
    if request.param == "straws":
        tracker = stt.Tracker()
        return lambda hits: tracker(hits).tracks, stt.simulate_hits(3, particles=3).hits
    if request.param == "tracker":
        tracker = tpc.Tracker()
        return lambda clusters: tracker(clusters).tracks, tpc.simulate_clusters(3, particles=4)[0]
    digitizer = tpc.Digitizer()
    return lambda steps: digitizer(steps)[0], tpc.simulate_steps(3, particles=2).steps


def assert_same(found, expected):
    assert len(expected)
    for name, column in expected.columns.items():
        assert_array_equal(found[name], column, name)


def test_columns_in_any_layout_give_the_same_result(application):
    run, table = application
    expected = run(table)
    for form in FORMS.values():
        columns = {name: form(column) for name, column in table.columns.items()}
        assert_same(run(gna.Table(columns, form(table.offsets), form(table.events))), expected)


def test_event_numbers_may_be_unsorted_and_have_gaps(application):
    run, table = application
    table = gna.Table(table.columns, table.offsets, [2**40, 3, 17])
    found = run(table)
    assert found.events.tolist() == [2**40, 3, 17]
    for k in range(3):
        assert_same(found.event(k), run(table.event(k)))


def test_a_scene_in_any_layout_gives_the_same_image():
    expected = focused(**SCENE)
    for form in FORMS.values():
        assert_array_equal(focused(**{name: form(x) for name, x in SCENE.items()}), expected)


def test_masked_echoes_are_blank():
    masked = one_masked(SCENE["echoes"])
    assert_array_equal(sar.focus(RADAR, masked), sar.focus(RADAR, masked.filled(0)))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: gna.Table({"x": one_masked([1.0, 2.0])}),
        lambda: gna.Table({"x": [1.0, 2.0]}, one_masked([0, 1, 2])),
        lambda: gna.constant([one_masked([1.0, 2.0])] * 2, ["a", "b"]),
        *(
            lambda name=name: focused(**SCENE | {name: one_masked(SCENE[name])})
            for name in ("track", "filter", "gain")
        ),
        lambda: sar.Sharpness().add(one_masked(SCENE["echoes"])),
        lambda: stt.Calibration(one_masked([0, 50, 200]), [0, 0.2, 0.5]),
        lambda: stt.Geometry([7, 9], one_masked([[20, 0, 0], [20, 1, 0]]), [0, 0, 1], 75, 0),
        lambda: tpc.Field.fit(np.ones((9, 3)), one_masked(np.ones((9, 3)))),
    ],
)
def test_any_other_masked_value_is_refused(attempt):
    with pytest.raises(gna.WiringError, match="masked"):
        attempt()


def test_hits_in_one_layer_give_no_track_in_space():
    geometry = stt.panda()
    tubes = geometry.ids[geometry.layer == 0]
    tracks = stt.Tracker()(gna.Table({"tube": tubes}, [0, len(tubes)])).tracks
    assert not tracks["z_valid"].any()
    y = np.linspace(-5, 5, 200)
    row = {"sector": 0 * y.astype(int), "row": np.full(200, 20), "y": y, "z": 30 + y}
    assert len(tpc.Tracker()(gna.Table(row)).tracks) == 0


@pytest.mark.slow
def test_a_hundred_collisions_in_one_event_finish_and_are_flagged():
    found = stt.Tracker()(stt.simulate_hits(1, pileup=100).hits)
    assert len(found.tracks) > 0 and found.events["bounded"].tolist() == [1]


@pytest.mark.parametrize("prfs", [-5.6, 3.4])
def test_a_doppler_centroid_several_prfs_from_zero_focuses_a_target(device, prfs):
    radar = low_radar(prf=200, presum=1, doppler_bandwidth=100, doppler_centroid=200 * prfs)
    target = sar.Target(58 + 500 * np.tan(radar.squint), 500)
    track = sar.flight(radar, 256, straight=True)
    image = sar.focus(radar, sar.simulate_echoes(radar, [target], track, 128), track)
    found = sar.analyse(image, radar, target, track[0, 0])
    assert found.azimuth.width == pytest.approx(0.886 * radar.speed / 100, rel=0.05)
    assert abs(found.azimuth.offset) < 0.1 and abs(found.range.offset) < 0.1


@pytest.mark.parametrize("command", ["track tpc --particles 5", "simulate tpc --particles 5"])
def test_the_precision_reaches_the_tpc_tracker(command, in_empty_folder):
    for name, words in {"usual": "", "double": "--precision float64"}.items():
        assert cli.main(f"{command} --device cpu --out {name}.npz {words}".split()) == 0
    usual, double = (np.load(f"{name}.npz")["tracks/q_over_pt"] for name in ("usual", "double"))
    assert usual == pytest.approx(double, rel=1e-3) and not np.array_equal(usual, double)


@pytest.mark.parametrize("command", ["track stt", "digitize tpc"])
def test_a_precision_that_would_be_ignored_is_refused(command, capsys):
    assert cli.main([*command.split(), "--precision", "float64"]) == 2
    assert "--precision" in capsys.readouterr().err
