"""The TPC tracker's fit, merging, fields and trigger, against helices that are written out here."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import gna
from gna.models import tpc
from gna.models.tracking.truth import particles_of

ALICE, MPD = tpc.read_geometry("alice"), tpc.read_geometry("mpd")
# GeV/c for a cm of radius and a tesla.
K = 0.00299792458
IDEAL = {"radiation_length": 1e30, "outlier_chi2": 1e30, "window": 8, "widest_window": 3}


def event(sector, row, y, z, **errors):
    columns = dict(
        zip(("sector", "row", "y", "z"), np.broadcast_arrays(sector, row, y, z), strict=True)
    )
    columns |= {name: np.full(len(columns["y"]), error) for name, error in errors.items()}
    return gna.Table(columns, [0, len(columns["y"])])


def clusters_on(geometry, path, **errors):
    """Where a finely sampled path of (X, Y, Z) crosses the rows."""
    _, x, _ = geometry.to_local(*path.T)
    rows = np.flatnonzero((geometry.row_centres > x[0]) & (geometry.row_centres < x.max()))
    points = [np.interp(geometry.row_centres[rows], x, column) for column in path.T]
    sector, _, y = geometry.to_local(*points)
    return event(sector, rows, y, points[2], **errors)


def helix(q_over_pt, azimuth, tan_lambda, z0=0.0, y0=0.0, length=270):
    s, curvature = np.linspace(0, length, 20_000), -K * 0.5 * q_over_pt
    place = (np.exp(1j * curvature * s) - 1) / (1j * curvature) * np.exp(1j * azimuth)
    return np.column_stack([place.real, place.imag + y0, z0 + tan_lambda * s])


def matrices(tracks):
    full, (i, j) = np.zeros((len(tracks), 5, 5)), np.tril_indices(5)
    full[:, i, j] = full[:, j, i] = tracks["covariance"]
    return full


def parameters(tracks):
    names = ("y", "z", "sin_phi", "tan_lambda", "q_over_pt")
    return np.column_stack([tracks[name] for name in names]).astype(float)


@pytest.fixture(scope="module")
def ideal():
    """2000 helices with Gaussian errors, in events that are too thin for them to meet."""
    options = {"particles": 50, "noise": 0, "scattering": False}
    clusters, truth = tpc.simulate_clusters(44, "alice", **options)
    errors = {"error_y": np.full(len(clusters), 0.08), "error_z": np.full(len(clusters), 0.15)}
    return gna.Table({**clusters.columns, **errors}, clusters.offsets), truth


@pytest.mark.slow
def test_pulls_are_standard_and_covariances_positive(device, ideal):
    clusters, truth = ideal
    found = tpc.Tracker("alice", cuts=IDEAL)(clusters)
    tracks, first = found.tracks, np.cumsum(found.tracks["hits"]) - found.tracks["hits"]
    owner = particles_of(clusters, truth, ()).of_hits[found.hit_rows(clusters)[first]]
    true = {name: column[owner] for name, column in truth.particles.columns.items()}
    q = true["charge"] / true["pt"]
    curvature, phi0 = -K * 0.5 * q, true["azimuth"] - tracks["alpha"]
    sine = np.sin(phi0) + curvature * tracks["x"]
    turn = np.angle(np.exp(1j * (np.arcsin(sine) - phi0)))
    y, z = (np.cos(phi0) - np.sqrt(1 - sine**2)) / curvature, true["tan_lambda"] * turn / curvature
    covariance = matrices(tracks)
    residuals = parameters(tracks) - np.column_stack([y, z, sine, true["tan_lambda"], q])
    pulls = residuals / np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    assert len(pulls) >= 2000
    np.testing.assert_allclose(pulls.mean(axis=0), 0, atol=0.1)
    np.testing.assert_allclose(pulls.std(axis=0), 1, atol=0.1)
    assert np.mean(tracks["chi2"] / tracks["ndf"]) == pytest.approx(1, abs=0.03)
    np.testing.assert_array_equal(tracks["ndf"], 2 * tracks["hits"] - 5)
    assert (np.linalg.eigvalsh(covariance) > 0).all()


def test_single_precision_agrees_with_double(device):
    clusters, _ = tpc.simulate_clusters(1, "alice", particles=300)
    single, double = (tpc.Tracker("alice", precision=p)(clusters) for p in ("float32", "float64"))
    np.testing.assert_array_equal(single.hits["hit"], double.hits["hit"])
    errors = np.sqrt(np.diagonal(matrices(double.tracks), axis1=1, axis2=2))
    assert abs((parameters(single.tracks) - parameters(double.tracks)) / errors).max() < 0.02
    ours = np.sqrt(np.diagonal(matrices(single.tracks), axis1=1, axis2=2))
    np.testing.assert_allclose(ours, errors, rtol=0.01)


def test_a_straight_radial_track_has_the_error_of_a_parabola_fit(device):
    clusters = event(
        3, np.arange(159), 0.0, 10.0 + 0.1 * ALICE.row_centres, error_y=0.1, error_z=0.1
    )
    tracks = tpc.Tracker("alice")(clusters).tracks
    assert tracks["hits"].tolist() == [159]
    assert np.sqrt(tracks["covariance"][0, -1]) == pytest.approx(0.0055, abs=5e-5)


def test_flipping_the_field_flips_only_the_charge(device):
    clusters, _ = tpc.simulate_clusters(1, "mpd", particles=30)
    field = gna.Parameter("field", 0.5)
    tracker = tpc.Tracker(field=field)
    up = tracker(clusters)
    field.value = -0.5
    down = tracker(clusters)
    np.testing.assert_array_equal(down.hits["hit"], up.hits["hit"])
    np.testing.assert_array_equal(parameters(down.tracks), parameters(up.tracks) * [1, 1, 1, 1, -1])


def test_without_a_field_four_parameters_are_fitted(device):
    clusters, truth = tpc.simulate_clusters(1, "alice", particles=20, field=0, scattering=False)
    tracks = tpc.Tracker("alice", 0)(clusters).tracks
    np.testing.assert_allclose(
        np.sort(tracks["tan_lambda"]), np.sort(truth.particles["tan_lambda"]), atol=2e-3
    )
    assert np.isnan(tracks["pt"]).all()
    assert (tracks["status"] & 1).all()
    np.testing.assert_array_equal(tracks["ndf"], 2 * tracks["hits"] - 4)


@pytest.mark.parametrize(
    ("path", "sectors"),
    [
        (helix(-2, 0.15, 0.3), {0, 1}),
        (helix(2, 0.2, 0.3), {0, 17}),
        (helix(0.1, 0.2, 0.1, z0=-15), {0, 18}),
        (helix(-3, -0.25, -0.05, z0=9), {17, 0, 18}),
    ],
    ids=["next sector", "first to last", "cathode", "both"],
)
def test_a_track_that_changes_sector_comes_out_once(device, path, sectors):
    clusters = clusters_on(ALICE, path)
    assert set(clusters["sector"].tolist()) == sectors
    found = tpc.Tracker("alice")(clusters)
    assert found.tracks["status"].tolist() == [2]
    assert found.hits["hit"].tolist() == list(range(len(clusters)))


def test_a_gap_in_a_sector_is_bridged_and_an_outlier_dropped(device):
    whole = clusters_on(ALICE, helix(0.5, 0.25, 0.3))
    kept = (whole["row"] < 60) | (whole["row"] > 80)
    y = whole["y"] + 0.3 * (whole["row"] == 100)
    clusters = event(*(c[kept] for c in (whole["sector"], whole["row"], y, whole["z"])))
    found = tpc.Tracker("alice", cuts={"window": 6})(clusters)
    assert len(found.tracks) == 1
    assert set(clusters["row"].tolist()) - set(clusters["row"][found.hits["hit"]].tolist()) == {100}
    assert found.tracks["q_over_pt"][0] == pytest.approx(0.5, abs=1e-3)


def line(x, y, z, azimuth, tan_lambda, length):
    s = np.linspace(0, length, 20_000)
    return np.column_stack([x + s * np.cos(azimuth), y + s * np.sin(azimuth), z + s * tan_lambda])


@pytest.mark.parametrize(
    "path",
    [
        helix(0.5, 0.05, -0.1, z0=150, length=125),
        helix(0.5, 0.05, 1.2, z0=-165, length=125),
        line(45, 9, 20, -0.3, 1.8, 75),
        line(80, -20, -60, 0.9, 0.1, 55),
    ],
    ids=["displaced vertex", "steep and displaced", "secondary", "across the rows"],
)
def test_a_track_that_does_not_point_at_the_origin_is_found(device, path):
    clusters = clusters_on(MPD, path)
    assert tpc.Tracker()(clusters).tracks["hits"].tolist() == [len(clusters)]


@pytest.mark.parametrize("late", [-80, 100])
def test_the_tracks_of_an_out_of_time_collision_are_found(device, late):
    clusters, truth = tpc.simulate_clusters(1, MPD, particles=200)
    z = clusters["z"] + np.where(clusters["sector"] < 12, -late, late)
    moved = gna.Table({**clusters.columns, "z": z}, clusters.offsets)
    assert tpc.quality(tpc.Tracker()(moved), moved, truth).efficiency > 0.98


def test_tracks_of_both_searches_stay_in_their_events(device):
    paths = [helix(0.5, 0.05, t, z0, length=125) for t, z0 in ((-0.1, 150), (0.3, 0), (-0.2, 160))]
    found = tpc.Tracker()(gna.Table.concatenate([clusters_on(MPD, path) for path in paths]))
    assert found.tracks.offsets.tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(found.tracks["tan_lambda"], [-0.1, 0.3, -0.2], atol=1e-3)


def test_crossing_tracks_give_up_the_clusters_that_overlap(device):
    pair = [
        clusters_on(MPD, helix(0.1, 0.05, t, z0, length=125)) for t, z0 in ((0.3, 0), (0.1, 16))
    ]
    clusters = gna.Table(gna.Table.concatenate(pair).columns)
    apart = np.tile(abs(pair[0]["z"] - pair[1]["z"]), 2)
    kept = np.isin(np.arange(len(clusters)), tpc.Tracker()(clusters).hits["hit"])
    assert not kept[apart <= 3].any()
    assert kept[apart > 5].all()
    assert len(tpc.Tracker(cuts={"overlap_y": 0})(clusters).hits) == len(clusters)


def slowed(pt, tan_lambda, mass, geometry):
    """A path through a wall at the first row and then the gas, and the pT at its first cluster."""

    def power(p):
        beta2 = p * p / (p * p + mass * mass)
        return 0.1535e-3 / beta2 * (np.log(2 * 0.511e6 * (p / mass) ** 2 / 80) - beta2)

    secant, start = np.hypot(1, tan_lambda), geometry.regions[0].start

    def motion(_, state):
        x, y, azimuth, p = state
        radius = np.hypot(x, y)
        density = geometry.gas_density if radius > start else geometry.wall * (radius > start - 1)
        loss = density * power(p) * np.hypot(p, mass) / p * secant
        return [np.cos(azimuth), np.sin(azimuth), -K * 0.5 * secant / p, -loss]

    s = np.linspace(0, 125, 20_000)
    x, y, _, p = solve_ivp(motion, (0, 125), [0, 0, 0.2, pt * secant], t_eval=s, max_step=0.02).y
    return np.column_stack([x, y, s * tan_lambda]), p[np.argmax(np.hypot(x, y) > start)] / secant


@pytest.mark.parametrize(
    ("pt", "tan_lambda", "mass"), [(0.1, 0.1, 0.13957), (0.12, -1.0, 0.13957), (0.3, 0.4, 0.93827)]
)
def test_pt_is_that_at_the_origin_and_the_state_that_at_the_first_cluster(
    device, pt, tan_lambda, mass
):
    path, inside = slowed(pt, tan_lambda, mass, MPD)
    tracks = tpc.Tracker(cuts={"mass": mass})(clusters_on(MPD, path)).tracks
    assert inside < 0.985 * pt
    assert tracks["pt"][0] == pytest.approx(pt, rel=0.004)
    assert 1 / tracks["q_over_pt"][0] == pytest.approx(inside, rel=0.004)


def test_a_track_from_elsewhere_has_not_crossed_the_wall(device):
    clusters = clusters_on(MPD, helix(8, 0.1, 0.1, y0=25, length=110))
    assert tpc.Tracker()(clusters).tracks["pt"].tolist() == pytest.approx([0.125], rel=0.002)


def test_slow_generated_pions_get_their_pt(device):
    clusters, truth = tpc.simulate_clusters(8, particles=50, pt=0.1)
    quality = tpc.quality(tpc.Tracker()(clusters), clusters, truth, min_pt=0)
    assert abs(quality.resolution["pt"].bias) < 0.003
    unaware = tpc.Tracker(replace(MPD, wall=0, gas_density=0))(clusters)
    assert tpc.quality(unaware, clusters, truth, min_pt=0).resolution["pt"].bias < -0.03


def solenoid(points):
    """It falls by 10% along the axis and has no divergence or curl."""
    x, y, z = np.moveaxis(np.asarray(points) / 250, -1, 0)
    return 0.5 * np.stack([0.1 * x * z, 0.1 * y * z, 1 - 0.1 * (z * z - (x * x + y * y) / 2)], -1)


def test_a_field_map_gives_the_momenta_of_tracks_that_were_integrated_through_it(device):
    points = np.random.default_rng(0).uniform(-250, 250, (2000, 3))
    field = tpc.Field.fit(points, solenoid(points), "alice")
    assert field.largest_error < 1e-9
    events, expected = [], []
    for charge, *p in ((1, 0.5, 0.2, 0.45), (-1, -0.3, 0.2, -0.25), (1, 0.2, -2.0, 1.5)):

        def motion(_, state, charge=charge):
            direction = state[3:] / np.linalg.norm(state[3:])
            return [*direction, *(K * charge * np.cross(direction, solenoid(state[:3])))]

        flight = solve_ivp(motion, (0, 380), [0, 0, 0, *p], dense_output=True, rtol=1e-9, atol=1e-9)
        states = flight.sol(np.linspace(0, 380, 20_000)).T
        events.append(clusters_on(ALICE, states[:, :3]))
        first = np.argmax(ALICE.to_local(*states[:, :3].T)[1] > ALICE.row_centres[0])
        expected.append(charge / np.hypot(*states[first, 3:5]))
    clusters = gna.Table.concatenate(events)
    vacuum = replace(ALICE, gas_density=0)
    np.testing.assert_allclose(
        tpc.Tracker(vacuum, field)(clusters).tracks["q_over_pt"], expected, rtol=3e-4
    )
    assert abs(tpc.Tracker("alice")(clusters).tracks["q_over_pt"] / expected - 1).max() > 0.02


def test_a_field_reports_its_largest_error():
    points = np.random.default_rng(0).uniform(-170, 170, (500, 3))
    field = tpc.Field.fit(points, solenoid(points), "alice", degree=1)
    largest = np.linalg.norm(field(points) - solenoid(points), axis=1).max()
    assert field.largest_error == pytest.approx(largest)
    assert largest > 0.005
    with pytest.raises(gna.WiringError, match="do not determine"):
        tpc.Field.fit(points * [1, 0, 1], solenoid(points))
    with pytest.raises(gna.WiringError, match="cover both sides"):
        tpc.Field.fit(points / 100, solenoid(points), degree=1)


@pytest.mark.slow
def test_the_trigger_keeps_the_events_with_a_fast_track(device):
    clusters, truth = tpc.simulate_clusters(40, "alice", particles=4)
    wanted = truth.particles["pt"].reshape(40, 4).max(axis=1) > 1.0
    found, everything = tpc.Tracker("alice", trigger=1.0)(clusters), tpc.Tracker("alice")(clusters)
    assert 5 < wanted.sum() < 35
    np.testing.assert_array_equal(found.events["accepted"], wanted)
    np.testing.assert_array_equal(
        np.diff(found.hits.offsets), wanted * np.diff(everything.hits.offsets)
    )
    quality = tpc.quality(found, clusters, truth, "alice", trigger=1.0)
    assert (quality.trigger_efficiency, quality.trigger_rejection, quality.efficiency) == (1, 1, 1)


def test_empty_events_and_empty_rows_finish(device):
    track, tracker = clusters_on(MPD, helix(1, 0.1, 0.3, length=125)), tpc.Tracker()
    holes = {name: column[track["row"] % 20 != 19] for name, column in track.columns.items()}
    found = tracker(gna.Table(holes, [0] * 2000 + [51] * 2000))
    assert np.flatnonzero(np.diff(found.tracks.offsets)).tolist() == [1999]
    assert found.tracks["hits"].tolist() == [51]
    assert len(found.events) == 3999
    assert not len(tracker(track[:0]).events)


def test_duplicate_clusters_give_one_track(device):
    track = clusters_on(MPD, helix(1, 0.1, 0.3, length=125))
    twice = gna.Table({name: np.tile(column, 2) for name, column in track.columns.items()})
    assert tpc.Tracker()(twice).hits["hit"].tolist() == list(range(53))


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 1])
def test_ten_thousand_clusters_in_a_row_finish(device, spread):
    track = clusters_on(MPD, helix(1, 0.1, 0.3, length=125))
    y, z = np.random.default_rng(0).uniform(-1, 1, (2, 10_000)) * spread
    both = gna.Table.concatenate([track, event(0, 20, 15 * y, 80 + 70 * z)])
    found = tpc.Tracker()(gna.Table(both.columns))
    assert len(found.tracks) == 1
    assert found.tracks["q_over_pt"][0] == pytest.approx(1, abs=0.01)
    assert not found.events["bounded"].any()


def test_a_hundred_times_the_usual_occupancy_still_gives_most_tracks(device):
    # The usual event has 25 particles for each of the 12 sectors. Here one sector takes all.
    clusters, truth = tpc.simulate_clusters(1, MPD, particles=2500)
    crowd = gna.Table({**clusters.columns, "sector": clusters["sector"] // 12 * 12})
    found = tpc.Tracker()(crowd)
    assert np.isfinite(parameters(found.tracks)).all()
    assert len(np.unique(found.hits["hit"])) == len(found.hits)
    particle = particles_of(crowd, truth, ())[0][found.hits["hit"]]
    tracks = np.split(particle, np.cumsum(found.tracks["hits"])[:-1])
    pure = {np.median(track) for track in tracks if (track == np.median(track)).mean() > 0.9}
    assert len(pure - {-1}) > 2500 / 2


def test_a_search_that_is_cut_short_says_so():
    rows = np.r_[np.repeat([18, 22], 1000), 20]
    assert tpc.Tracker()(event(0, rows, 0.0, 1.0)).events["bounded"].tolist() == [1]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("y", np.nan, "must be finite"),
        ("z", np.inf, "must be finite"),
        ("row", 53, "no pad row 53; the geometry has 0 to 52"),
        ("sector", -1, "no sector -1; the geometry has 0 to 23"),
        ("error_z", 0, "must be from 0.0001"),
    ],
)
def test_a_bad_cluster_is_named(device, column, value, cause):
    good = event(0, np.arange(10), 0.0, 1.0, error_y=0.1, error_z=0.1)
    spoilt = np.where(np.arange(10) == 7, value, good[column])
    with pytest.raises(gna.RowError, match=cause) as error:
        tpc.Tracker()(gna.Table({**good.columns, column: spoilt}))
    assert error.value.row == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuts": {"serch": 4}}, "search"),
        ({"cuts": {"window": np.nan}}, "window must be from"),
        ({"field": np.inf}, "field must be a number"),
        ({"precision": "half"}, "precision"),
        ({"on": {"merge": "cpu"}}, "merging"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(gna.WiringError, match=message):
        tpc.Tracker(**options)
