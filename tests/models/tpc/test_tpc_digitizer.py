"""The digitizer's physics, against closed forms, and its promises of reproducibility."""

from dataclasses import replace
from math import erf, sqrt

import numpy as np
import pytest

import gna
from gna.models import tpc
from gna.models.tpc.steps import POINTS

W, VELOCITY = 35.2394, 0.0055
MPD = tpc.read_geometry("mpd")
RAW = {"electronics": False}
BARE = {**RAW, "diffusion": False, "gain_fluctuation": False}
# The middle of row 10, and of its pad just above y = 0.
ROW, X, Y = 10, 52.9, 0.25
PAD = int(MPD.pads[ROW]) // 2


def deposits(electrons, x=X, y=Y, z=70.0, t=0.0, track=0, to=None):
    """One event of steps that end where they start, or at the point `to`."""
    values = np.broadcast_arrays(
        *map(np.atleast_1d, (x, y, z, t, *(to or (x, y, z, t)))), electrons
    )
    *points, electrons, track = np.broadcast_arrays(*values, track)
    columns = {**dict(zip(POINTS, points, strict=True)), "energy": electrons * W, "track": track}
    return gna.Table(columns, [0, len(track)])


def moments(values, weights):
    mean = np.average(values, weights=weights)
    return mean, sqrt(np.average((values - mean) ** 2, weights=weights))


def spectrum(graph, quantity, low, high):
    edges = np.linspace(low, high, 2001)
    counts = graph.electrons(quantity, gna.Axis("bin", edges=edges)).data
    return (edges[1:] + edges[:-1]) / 2, counts


def assert_same(found, expected):
    assert np.array_equal(found.offsets, expected.offsets)
    for name, values in expected.columns.items():
        assert np.array_equal(found[name], values), name


def swirl():
    axis = np.linspace(-180, 180, 61)
    return tpc.Distortion(
        axis, axis, axis, np.random.default_rng(0).normal(0, 0.1, (61, 61, 61, 3))
    )


@pytest.fixture(scope="module")
def gold():
    return tpc.simulate_steps(3, particles=8, seed=3).steps


@pytest.fixture(scope="module")
def everything():
    return {"seed": 5, "distortion": swirl(), "parameters": {"attachment": 2e-3}}


def test_the_ledger_balances_exactly(device, gold):
    strays = deposits(500, z=np.array([171.0, 10, 10, 10]), t=np.array([0, 1e30, -1e5, 0]), x=5.0)
    steps = gna.Table.concatenate([gold, strays])
    digits, ledger = tpc.Digitizer(**BARE, parameters={"attachment": 2e-3})(steps)
    lost = ledger["outside"] + ledger["attached"] + ledger["late"]
    assert np.array_equal(ledger["created"], lost + ledger["arrived"])
    assert np.array_equal(ledger["collected"] + ledger["missed"], 1000 * ledger["arrived"])
    assert np.array_equal(ledger["amplified"], 1000 * ledger["arrived"])
    sums = [digits.event(k)["amplitude"].sum(dtype=float) for k in range(4)]
    assert sums == pytest.approx(ledger["collected"], rel=1e-7)
    assert ledger["outside"][3] == 500 and ledger["collected"][3] == 0
    assert ledger["late"][3] == pytest.approx(1000 * np.exp(-0.32), rel=0.1)


def test_away_from_edges_all_charge_is_collected(device):
    steps = deposits(20_000, x=60, y=-3, to=(90, 4, 120, 0))
    digits, ledger = tpc.Digitizer(**RAW, gain_fluctuation=False)(steps)
    assert ledger["missed"][0] == 0
    assert digits["amplitude"].sum(dtype=float) == pytest.approx(1000 * ledger["created"][0], 1e-7)


@pytest.mark.parametrize("mean", [0.0, 0.3, 2.5])
def test_the_mean_number_of_electrons_is_the_energy_over_w(mean):
    created = tpc.Digitizer(**BARE)(deposits(np.full(20_000, mean))).ledger["created"][0]
    assert created / 20_000 == pytest.approx(mean, abs=4 * 0.5 / sqrt(20_000))


def test_clusters_have_the_gas_sizes_and_lie_along_their_step(device):
    gas = tpc.Gas(cluster_sizes=(0.5, 0.3, 0.0, 0.2))
    graph = tpc.Digitizer(gas=gas, bunch=7).wire(deposits(4200, z=0, to=(X, Y, 100, 0)))
    counts = graph.electrons("created_z", gna.Axis("z", edges=np.linspace(0, 100, 10**6 + 1))).data
    assert counts.sum() == 4200
    sizes = np.bincount(counts[counts > 0].astype(int))[1:5]
    assert sizes / sizes.sum() == pytest.approx([0.5, 0.3, 0, 0.2], abs=0.035)
    assert (counts > 0).reshape(4, -1).sum(1) == pytest.approx([sizes.sum() / 4] * 4, rel=0.15)


def test_time_is_interpolated_along_a_step():
    graph = tpc.Digitizer(**BARE).wire(deposits(1e5, z=170, to=(X, Y, 170, 1200)))
    assert moments(*spectrum(graph, "time", 0, 2000)) == pytest.approx((600, 1200 / sqrt(12)), 0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("z", "across", "arrival", "duration"), [(-70, 0.185, 18182, 58.2), (0, 0.2412, 30909, 75.9)]
)
def test_a_cloud_has_the_widths_of_diffusion(device, z, across, arrival, duration):
    graph = tpc.Digitizer().wire(deposits(1e6, z=z))
    for quantity, middle, width in (
        ("x", X, across),
        ("y", Y, across),
        ("time", arrival, duration),
    ):
        values, counts = spectrum(graph, quantity, middle - 7 * width, middle + 7 * width)
        mean, found = moments(values, counts)
        assert found == pytest.approx(width, rel=0.01) and abs(mean - middle) < 0.01 * width
        assert counts[abs(values - mean) > 3 * found].sum() == pytest.approx(2700, rel=0.1)


@pytest.mark.slow
def test_attachment_takes_all_but_one_in_e(device):
    steps, gas = deposits(2e5), tpc.Gas(attachment=0.01)
    assert tpc.Digitizer(gas=gas)(steps).ledger["arrived"][0] / 2e5 == pytest.approx(0.368, 0.01)
    assert tpc.Digitizer(gas=gas, attachment=False)(steps).ledger["attached"][0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("theta", [0, 1.5])
def test_the_gain_follows_polya(device, theta):
    from scipy.stats import gamma

    graph = tpc.Digitizer(parameters={"polya_theta": theta}).wire(deposits(4e5))
    values, counts = spectrum(graph, "gain", 0, 20_000)
    mean, width = moments(values, counts)
    assert mean == pytest.approx(1000, rel=0.005)
    assert (width / mean) ** 2 == pytest.approx(1 / (1 + theta), rel=0.015)
    expected = gamma.cdf(values + 5, 1 + theta, scale=1000 / (1 + theta))
    assert abs(np.cumsum(counts) / counts.sum() - expected).max() < 2 / sqrt(4e5)


def shares(digits):
    return {
        (r, p): a / 1000
        for r, p, a in zip(digits["row"], digits["pad"], digits["amplitude"], strict=True)
    }


def test_an_electron_leaves_four_fifths_on_its_pad_and_splits_equally_on_a_border(device):
    digitizer = tpc.Digitizer(**BARE)
    assert shares(digitizer(deposits(1)).digits)[ROW, PAD] == pytest.approx(0.800, abs=5e-4)
    split = shares(digitizer(deposits(1, y=0)).digits)
    assert split[ROW, PAD - 1] == pytest.approx(split[ROW, PAD], abs=2e-6)


@pytest.mark.parametrize("sigma", [0.02, 0.196, 0.9])
@pytest.mark.parametrize("name", ["thesis", "alice"])
def test_every_pad_gets_its_integral_and_the_rest_is_missed(device, name, sigma):
    thesis = tpc.Geometry(12, 170, (tpc.Region(35, 21, 1.2, 0.4), tpc.Region(60.2, 30, 1.8, 0.5)))
    geometry = thesis if name == "thesis" else tpc.read_geometry(name)
    digitizer = tpc.Digitizer(geometry, **BARE, parameters={"pad_response_width": sigma}, bins=600)
    first, second = geometry.regions[:2]
    side = np.tan(np.pi / geometry.sectors)
    integral = np.vectorize(lambda d: erf(np.clip(d / sigma, -3, 3) / sqrt(2)) / 2 / 0.9973)
    places = [
        (first.start - 0.03, 1.0),
        (second.start + 0.01, -3.1),
        (first.end, 0.99 * side * first.end),
    ]
    places += [
        (geometry.regions[-1].end - 0.1, -7.3),
        (first.start + 5, -0.97 * side * first.start),
    ]
    for number, (x, y) in enumerate(places):
        sector = 5 * number + 3
        z = -100 if sector >= geometry.sectors else 100
        digits, ledger = digitizer(deposits(1, *geometry.to_global(sector, x, y), z))
        expected = np.zeros((geometry.rows, geometry.pads.max()))
        for row in np.flatnonzero(abs(geometry.row_centres - x) < 5):
            edges = geometry.row_centres[row] + geometry.row_heights[row] * np.array([-0.5, 0.5])
            count = geometry.pads[row]
            along = (np.arange(count + 1) - count // 2) * geometry.pad_widths[row]
            expected[row, :count] = np.diff(integral(edges - x)) * np.diff(integral(along - y))
        found = np.zeros_like(expected)
        found[digits["row"], digits["pad"]] = digits["amplitude"] / 1000
        assert set(digits["sector"]) <= {sector}
        # A float32 coordinate is rounded by 2e-5 cm.
        assert found == pytest.approx(expected, abs=1e-5 + 2e-5 / sigma)
        assert ledger["missed"][0] / 1000 == pytest.approx(1 - found.sum(), abs=1e-6)


def test_digits_are_as_wide_as_response_diffusion_and_binning_make_them(device):
    offsets = (np.arange(100) + 0.5) / 100
    steps = deposits(1000, y=0.5 * offsets, t=100 * offsets)
    steps = gna.Table(steps.columns, np.arange(101))
    digits = tpc.Digitizer(parameters={"threshold": 0, "saturation": 1e6})(steps).digits
    event = np.repeat(np.arange(100), np.diff(digits.offsets))
    y = (digits["pad"] + 0.5 - MPD.pads[digits["row"]] // 2) * 0.5 - 0.5 * offsets[event]
    time = 100 * (digits["bin"] + 0.5 - offsets[event]) - 100 / VELOCITY
    for residual, width in ((y, 0.306), (time, 103.6)):
        mean, found = moments(residual, digits["amplitude"])
        assert found == pytest.approx(width, rel=0.02) and abs(mean) < 0.02 * width


def test_a_pulse_peaks_at_a_thirtieth_of_its_charge(device):
    settings = {"pad_response_width": 0.01, "gain": 3e6, "threshold": 0, "saturation": 1e6}
    digitizer = tpc.Digitizer(diffusion=False, gain_fluctuation=False, parameters=settings)
    digits = digitizer(deposits(1)).digits
    assert digits["bin"].tolist() == list(range(178, 185))
    assert digits["amplitude"][3] == 1e5
    assert digits["amplitude"].sum() == pytest.approx(2.0225e5, abs=10)
    early, late = (digitizer(deposits(1, z=170, t=t)).digits["bin"].tolist() for t in (0, 51_199))
    assert early == [0, 1, 2, 3] and late == [508, 509, 510, 511]
    digitizer.parameters["saturation"].value = 4095
    digitizer.parameters["threshold"].value = 100  # exactly the amplitude three bins from the peak
    assert digitizer(deposits(1)).digits["amplitude"].tolist() == [4095] * 5


def test_digits_are_the_shaped_charges_and_name_the_largest_contribution(device):
    from scipy.ndimage import correlate1d

    random = np.random.default_rng(1)
    tracks = random.choice([-7, 0, 3, 2**31 - 1], 60)
    y, z = random.uniform(-1.5, 1.5, 60), random.uniform(160, 170, 60)
    steps = tpc.numbered(deposits(30, y=y, z=z, track=tracks))
    raw, ids = tpc.Digitizer(**RAW, bins=24), np.unique(tracks)
    alone = (gna.Table({k: x[tracks == own] for k, x in steps.columns.items()}) for own in ids)
    charges = np.array([raw.dense(raw(own).digits)[0] for own in alone], float)
    shaped = correlate1d(charges, np.exp(-0.5 * (np.arange(-4, 5) / 0.80686) ** 2), mode="constant")
    counts = shaped.sum(0) / 30

    digits = tpc.Digitizer(bins=24)(steps).digits
    address = digits["row"], digits["pad"], digits["bin"]
    assert np.array_equal(address, np.nonzero(counts >= 30.5))
    assert digits["amplitude"] == pytest.approx(counts[address], abs=0.51)
    assert np.array_equal(digits["track"], ids[shaped.argmax(0)][address])


def test_the_lowest_track_wins_a_tie(device):
    steps = deposits(50, track=np.array([9, 4, 6]))
    digits = tpc.Digitizer(diffusion=False, gain_fluctuation=False)(steps).digits
    assert set(digits["track"]) == {4}


@pytest.mark.parametrize(
    ("drift", "pads", "bins"), [(39, 0.459, 0.925), (82, 0.512, 0.986), (135, 0.574, 1.066)]
)
def test_responses_are_as_wide_as_those_of_mpdroot(drift, pads, bins):
    """Median widths in row 23 of TPC-FastSim's data, at crossings to 10° and dips to 20°."""
    random = np.random.default_rng(2)
    slope, dip = (np.tan(np.radians(random.uniform(-most, most, 60))) for most in (10, 20))
    x, y, z = MPD.row_centres[23], random.uniform(0, 0.5, 60), 170 - drift + random.random(60)
    steps = deposits(
        280, x - 2, y - 2 * slope, z - 2 * dip, to=(x + 2, y + 2 * slope, z + 2 * dip, 0)
    )
    digitizer = tpc.Digitizer(parameters={"pad_response_width": 0.139, "threshold": 0})
    digits = digitizer(gna.Table(steps.columns, np.arange(61))).digits
    events = [digits.event(k) for k in range(60)]
    for name, expected in (("pad", pads), ("bin", bins)):
        widths = [moments(e[name], e["amplitude"] * (e["row"] == 23))[1] for e in events]
        assert np.median(widths) == pytest.approx(expected, rel=0.1)


def test_a_distortion_is_interpolated_and_added(device):
    from scipy.interpolate import RegularGridInterpolator

    axes = np.linspace(40, 70, 4), np.linspace(-9, 9, 3), np.linspace(-100, 100, 5)
    shifts = np.random.default_rng(3).normal(0, 1, (4, 3, 5, 3))
    digitizer = tpc.Digitizer(**BARE, distortion=tpc.Distortion(*axes, shifts))
    digitizer.parameters["distortion_scale"].value = 2
    for point in ([52.9, 3, 70], [61, -2, -30], [80, 2, 150]):
        inside = np.clip(point, [40, -9, -100], [70, 9, 100])
        x, y, z = point + 2 * RegularGridInterpolator(axes, shifts)(inside)[0]
        graph = digitizer.wire(deposits(20, *point))
        for quantity, at, within in (
            ("x", x, 1e-4),
            ("y", y, 1e-4),
            ("time", (170 - abs(z)) / VELOCITY, 0.02),
        ):
            assert spectrum(graph, quantity, at - within, at + within)[1].sum() == 20


def test_steps_across_the_cathode_and_sector_edges_reach_both_sides(device):
    digitizer = tpc.Digitizer()
    assert set(digitizer(deposits(2000, z=-1, to=(X, Y, 1, 0))).digits["sector"]) == {0, 12}
    assert set(digitizer(deposits(100, z=-0.0)).digits["sector"]) == {0}
    assert set(digitizer(deposits(2000, 80, -25, to=(80, -18, 70, 0))).digits["sector"]) == {0, 11}


def test_empty_events_stay_empty(device):
    steps = gna.Table(deposits(np.array([100, 0])).columns, [0, 0, 1, 1, 2], [3, 4, 8, 9])
    for parts in (1, 2):
        digits, ledger = tpc.Digitizer()(steps, parts=parts)
        assert (np.diff(digits.offsets) > 0).tolist() == [False, True, False, False]
        assert ledger["event"].tolist() == digits.events.tolist() == [3, 4, 8, 9]
    assert [len(table) for table in tpc.Digitizer()(steps[:0])] == [0, 0]


@pytest.mark.slow
def test_one_deposit_of_ten_million_electrons(device):
    digits, ledger = tpc.Digitizer(**RAW, gain_fluctuation=False)(deposits(1e7))
    assert abs(ledger["created"][0] - 1e7) <= 1
    assert digits["amplitude"].sum(dtype=float) == pytest.approx(1e10, rel=1e-6)


def test_sparse_electrons_outgrow_the_first_table(device):
    y = np.linspace(-10, 10, 3000)
    digits, ledger = tpc.Digitizer(**BARE)(deposits(1, y=y, track=np.arange(3000)))
    assert ledger["collected"][0] == 3e6 == pytest.approx(digits["amplitude"].sum(dtype=float))


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"bunch": 1}, marks=pytest.mark.slow),
        {"bunch": 37},
        {"chunk_rows": 1},
        {"lanes": 1},
    ],
)
def test_bunches_chunks_and_devices_never_change_a_digit(device, gold, everything, options):
    with gna.cpu:
        expected = tpc.Digitizer(**everything)(gold)
    for found, wanted in zip(tpc.Digitizer(**everything, **options)(gold), expected, strict=True):
        assert_same(found, wanted)


def test_threads_and_parts_never_change_a_digit(device, gold, everything):
    digitizer, before = tpc.Digitizer(**everything), gna.info()["threads"]
    try:
        gna.set_threads(1)
        expected = digitizer(gold)
        gna.set_threads(3)
        assert_same(digitizer.wire(gold).digits.data, expected.digits)
    finally:
        gna.set_threads(before)
    for found, wanted in zip(digitizer(gold, parts=5), expected, strict=True):
        assert_same(found, wanted)


def test_random_numbers_follow_the_seed_and_the_number_of_the_event(gold):
    digitizer = tpc.Digitizer(seed=1)
    expected = digitizer(gold).digits[2:]
    assert_same(digitizer(gold[2:]).digits, expected)
    renumbered = gna.Table(gold[2:].columns, gold[2:].offsets, [2 + 2**32])
    for other in (tpc.Digitizer(seed=2)(gold[2:]), digitizer(renumbered)):
        assert other.digits["amplitude"].sum() != expected["amplitude"].sum()


@pytest.mark.parametrize(
    ("name", "follow"),
    [
        ("threshold", "electronics shaping"),
        ("gain", "electronics shaping"),
        ("polya_theta", "gain accumulation shaping"),
        ("transverse_diffusion", "drift accumulation shaping"),
        ("energy_per_electron", "ionisation accumulation shaping"),
    ],
)
def test_a_parameter_recomputes_only_what_follows_it(gold, name, follow):
    digitizer = tpc.Digitizer()
    graph = digitizer.wire(gold[:1])
    histograms = graph.histograms
    assert len(graph.digits.data)
    digitizer.parameters[name].value = value = 1.2 * digitizer.parameters[name].value
    assert_same(graph.digits.data, tpc.Digitizer(parameters={name: value})(gold[:1]).digits)
    assert {stage for stage, node in graph.nodes.items() if node.calls == 2} == set(follow.split())
    assert all(histogram.node.calls == 0 for histogram in histograms.values())


def test_histograms_count_what_the_ledger_and_the_digits_hold(device, gold):
    digitizer = tpc.Digitizer()
    graph = digitizer.wire(gold[:1])
    assert graph.histograms["ionisation"].data.sum() == graph.ledger["created"].data[0]
    assert graph.histograms["arrival"].data.sum() == graph.ledger["arrived"].data[0]
    dense = digitizer.dense(graph.digits.data)
    assert np.array_equal(graph.histograms["pad_plane"].data, dense.sum(3))
    assert np.array_equal(graph.histograms["time"].data, dense.sum((0, 1, 2)))
    assert graph.histograms["amplitude"].data.sum() == len(graph.digits.data)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("energy", -1, "energy must be finite and not negative"),
        ("energy", np.nan, "energy must be finite"),
        ("energy", 1e12, "Is its energy in eV"),
        ("z1", np.inf, "coordinates"),
        ("t0", np.nan, "coordinates"),
    ],
)
def test_a_bad_step_is_named(device, gold, column, value, cause):
    values = gold[column].copy()
    values[row := len(gold) - 5] = value
    for parts in (1, 3):
        with pytest.raises(gna.RowError, match=cause) as raised:
            steps = gna.Table({**gold.columns, column: values}, gold.offsets)
            tpc.Digitizer(chunk_rows=1)(steps, parts=parts)
        assert raised.value.row == row


@pytest.mark.parametrize("name", ["gain", "drift_velocity", "pad_response_width", "polya_theta"])
def test_a_parameter_out_of_range_is_named(device, name):
    with pytest.raises(gna.Error, match=f"{name} must be from"):
        tpc.Digitizer(parameters={name: -1})(deposits(1))


def test_far_away_steps_leave_nothing(device, everything):
    far = np.array([1e30, -1e30, 1e10, 0])
    digits, ledger = tpc.Digitizer(**everything)(deposits(100, far, far[::-1] * (far != 0)))
    assert len(digits) == 0 and ledger["missed"][0] > 0


def test_clusters_lie_where_the_charge_was_freed(device):
    random = np.random.default_rng(4)
    geometry = replace(MPD, first_angle=15.0)
    sector, y = np.arange(24), random.uniform(-5, 5, 24)
    z = random.uniform(5, 160, 24) * np.where(sector < 12, 1, -1)
    steps = deposits(300, *geometry.to_global(sector, MPD.row_centres[40], y), z, track=sector + 7)
    digitizer = tpc.Digitizer(geometry, parameters={"gain": 500})
    clusters = digitizer.clusters(digitizer(steps).digits)
    assert_same(digitizer.wire(steps).clusters.data, clusters)
    assert np.array_equal(clusters["sector"], sector) and set(clusters["row"]) == {40}
    assert np.array_equal(clusters["particle"], sector + 7)
    for residual in (clusters["y"] - y, clusters["z"] - z):
        assert abs(residual.mean()) < 0.015 and abs(residual).max() < 0.08


def some_digits(pad, amplitude):
    alike = {
        name: np.full(len(pad), value) for name, value in (("sector", 0), ("row", 0), ("bin", 9))
    }
    return gna.Table({**alike, "pad": pad, "amplitude": amplitude, "track": pad})


def test_a_valley_parts_two_clusters_and_a_plateau_is_one(device):
    digits = some_digits([0, 1, 2, 3, 4, 20, 21], [100, 400, 100, 300, 100, 4095, 4095])
    clusters = tpc.Digitizer().clusters(digits)
    assert clusters["y"] == pytest.approx([-9.75, -8.75, 0])
    assert clusters["z"] == pytest.approx([170 - 0.55 * 9.5] * 3)
    assert clusters["charge"].tolist() == [600, 500, 8190]


@pytest.mark.parametrize(
    ("pad", "cause"), [([3, 2], "sorted"), ([3, 3], "unique"), ([3, 42], "on a pad")]
)
def test_bad_digits_are_named(device, pad, cause):
    with pytest.raises(gna.RowError, match=cause):
        tpc.Digitizer().clusters(some_digits(pad, [50, 50]))


def test_the_gpu_gives_the_clusters_of_the_cpu(gpu, everything):
    steps = tpc.simulate_steps(2, particles=300).steps
    expected = tpc.Digitizer(**everything).wire(steps)
    with gna.cuda:
        found = tpc.Digitizer(**everything).wire(steps)
    for name in ("digits", "ledger", "clusters"):
        assert_same(getattr(found, name).data, getattr(expected, name).data)
