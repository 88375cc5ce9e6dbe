"""The event generator, against plain geometry and known distributions."""

import numpy as np
import pytest
from scipy import optimize, stats

import gna
from gna.models import stt

SMALL = stt.polygon(10, 5, radius=0.4, inner=9, length=80, skewed=[4, 5, 6, 7])


def event_of(table):
    return np.repeat(np.arange(len(table.events)), np.diff(table.offsets))


def columns(sample):
    tables = {"hits": sample.hits, "truth": sample.truth.hits, "particles": sample.truth.particles}
    return {(k, name): x for k, table in tables.items() for name, x in table.columns.items()}


def assert_same(sample, other, **tolerance):
    assert columns(sample).keys() == columns(other).keys()
    for key, values in columns(sample).items():
        np.testing.assert_allclose(values, columns(other)[key], err_msg=str(key), **tolerance)


def helix_of(particles, row):
    """The point at an arc length, from the circle's centre."""
    x, y, phi, k, z0, dip = (
        particles[name][row] for name in ("x", "y", "azimuth", "curvature", "z0", "tan_lambda")
    )
    if k == 0:
        return lambda s: np.stack([x + s * np.cos(phi), y + s * np.sin(phi), z0 + s * dip], -1)
    cx, cy = x - np.sin(phi) / k, y + np.cos(phi) / k
    return lambda s: np.stack(
        [cx + np.sin(phi + k * s) / k, cy - np.cos(phi + k * s) / k, z0 + s * dip], -1
    )


@pytest.mark.parametrize("geometry", [stt.panda(), SMALL], ids=["panda", "small"])
@pytest.mark.parametrize("field", [2.0, -1.0, 0.0])
def test_an_ideal_helix_fires_exactly_the_tubes_that_it_passes(geometry, field):
    hits, truth = stt.simulate_hits(
        8, geometry, particles=1, ideal=True, field=field, pt=(0.2, 0.6)
    )
    assert len(hits) > 40
    for k in range(8):
        at, expected = helix_of(truth.particles, k), {}

        def distance(s, tube, at=at):
            gap = at(s) - geometry.centre[tube]
            return np.linalg.norm(np.cross(gap, geometry.direction[tube]), axis=-1)

        arcs, every = np.arange(0, 55, 0.25), np.arange(len(geometry))
        coarse = distance(arcs[:, None], every)
        for tube in np.flatnonzero(coarse.min(0) < 2 * geometry.radius):
            s = arcs[coarse[:, tube].argmin()]
            best = optimize.minimize_scalar(
                lambda s, tube=tube: distance(s, tube) ** 2, bracket=(s - 0.25, s + 0.25)
            ).x
            gap = at(best) - geometry.centre[tube]
            within = abs(gap @ geometry.direction[tube]) < geometry.half_length[tube]
            if within and distance(best, tube) < geometry.radius:
                gap -= (gap @ geometry.direction[tube]) * geometry.direction[tube]
                left = np.cross(at(best + 1e-3) - at(best - 1e-3), -gap)[2]
                expected[geometry.ids[tube]] = [distance(best, tube), np.sign(left), *at(best)]
        assert hits.event(k)["tube"].tolist() == sorted(expected)
        known = [truth.hits.event(k)[name] for name in ("radius", "side", "x", "y", "z")]
        np.testing.assert_allclose(np.ravel(known, "F"), np.ravel([*expected.values()]), atol=1e-5)


def test_a_positive_particle_of_1_gev_turns_clockwise_with_the_known_radius():
    particles = stt.simulate_hits(50, particles=1, pt=1.0, ideal=True).truth.particles
    assert set(particles["charge"]) == {-1, 1}
    np.testing.assert_allclose(1 / particles["curvature"], -166.78 * particles["charge"], 2e-5)
    # At the point nearest to the beam axis, the direction is across the radius.
    radial = particles["x"] * np.cos(particles["azimuth"])
    np.testing.assert_allclose(radial, -particles["y"] * np.sin(particles["azimuth"]), atol=1e-12)


def test_ideal_drift_errors_are_gaussian_and_others_stay_in_the_tube():
    hits, truth = stt.simulate_hits(200, ideal=True, resolution=0.02)
    pulls = (hits["radius"] - truth.hits["radius"]) / hits["error"]
    assert stats.kstest(pulls, "norm").pvalue > 1e-3
    assert hits["error"][0] == np.float32(0.02)
    radii = stt.simulate_hits(200).hits["radius"]
    assert 0 <= radii.min() < radii.max() <= 0.5


@pytest.mark.slow
@pytest.mark.parametrize("geometry", [stt.panda(), SMALL], ids=["panda", "small"])
def test_events_have_110_hits_on_average(geometry):
    # An event's hits spread by about 55, and so their mean by 0.8.
    assert len(stt.simulate_hits(5000, geometry).hits) / 5000 == pytest.approx(110, abs=3)


def test_an_event_depends_only_on_its_number_and_the_seed(device):
    whole = stt.simulate_hits(30, seed=5, pileup=0.5)
    with gna.cpu:
        chunks = list(stt.simulate_chunks(range(10, 30), rows=500, seed=5, pileup=0.5))
    assert len(chunks) > 3
    for hits, truth in chunks:
        span = slice(hits.events[0], hits.events[-1] + 1)
        known = stt.Truth(whole.truth.hits[span], whole.truth.particles[span])
        # The two devices round their sines and logarithms differently.
        tolerance = {"rtol": 0} if device == "cpu" else {"atol": 1e-6}
        assert_same(stt.Sample(hits, truth), stt.Sample(whole.hits[span], known), **tolerance)
    assert not np.array_equal(
        whole.hits["tube"][:20], stt.simulate_hits(30, seed=6).hits["tube"][:20]
    )


def test_noise_and_pileup_are_poisson_and_dead_tubes_are_silent():
    geometry = SMALL.with_dead(SMALL.ids[::2])
    hits, truth = stt.simulate_hits(2000, geometry, particles=2, decays=0, noise=6, pileup=1.5)
    assert not geometry.dead[geometry.positions(hits["tube"])].any()
    noise = np.bincount(event_of(hits), truth.hits["particle"] < 0)
    assert (noise.mean(), noise.var()) == pytest.approx((3, 3), rel=0.1)
    pileup = truth.particles["pileup"][truth.particles.offsets[:-1]]
    assert (pileup.mean(), pileup.var()) == pytest.approx((1.5, 1.5), rel=0.1)
    np.testing.assert_array_equal(np.diff(truth.particles.offsets), 2 * (1 + pileup))


def test_decays_conserve_charge_and_give_the_mass_of_the_kaon():
    # Without a field or material, the momenta at the beam axis are those at the decay.
    particles = stt.simulate_hits(300, particles=1, decays=1, field=0, ideal=True).truth.particles
    masses, kinks = [], 0
    for event in (particles.event(k) for k in range(300)):
        phi = event["azimuth"]
        p = event["pt"] * np.array([np.cos(phi), np.sin(phi), event["tan_lambda"]])
        if event["secondary"].all():
            assert event["charge"].tolist() == [1, -1]
            energy = np.hypot(np.linalg.norm(p, axis=0), 0.13957).sum()
            masses.append(np.sqrt(energy**2 - (p.sum(1) ** 2).sum()))
        elif len(event) == 2:
            assert event["charge"][0] == event["charge"][1]
            kaon, muon = np.hypot(np.linalg.norm(p, axis=0), [0.493677, 0.105658])
            assert kaon - muon == pytest.approx(np.linalg.norm(p[:, 0] - p[:, 1]))  # a neutrino
            kinks += 1
    assert min(len(masses), kinks) > 100
    np.testing.assert_allclose(masses, 0.497611, 1e-9)


def test_scattering_adds_up_as_a_random_walk_of_highland_angles():
    settings = {"particles": 1, "pt": 1.0, "tan_lambda": 0, "field": 0, "vertex": 0}
    hits, truth = stt.simulate_hits(3000, SMALL, ideal=True, material=1e-3, **settings)
    event, s = event_of(hits), np.hypot(truth.hits["x"], truth.hits["y"])
    last = np.zeros(3000)
    np.maximum.at(last, event, s)
    # Each tube's angle moves the last point by its lever arm.
    variance = np.bincount(event, (last[event] - s) ** 2) * (0.0136 / 0.9904) ** 2 * 1e-3
    ends = (s == last[event]) & (variance[event] > 0)
    pulls = truth.hits["z"][ends] / np.sqrt(variance[event[ends]])
    assert pulls.std() == pytest.approx(1, abs=0.05)


def test_the_path_through_a_tube_grows_with_the_dip():
    # A pion of 0.1 GeV/c at 60 degrees crosses twice the matter, and so stops as in thicker tubes.
    settings = {"particles": 1, "pt": 0.05, "tan_lambda": 3**0.5, "field": 0, "ideal": True}
    assert np.median(np.diff(stt.simulate_hits(200, material=0.01, **settings).hits.offsets)) == 6


def test_an_annihilation_is_isotropic_in_its_own_frame():
    # 1.5 GeV/c on a proton at rest: the mass is 2.2512 GeV, and beta gamma = 1.5 / 2.2512.
    born = stt.simulate_hits(4000, SMALL, particles=1, beam=1.5, ideal=True).truth.particles
    pt, pz = born["pt"], born["pt"] * born["tan_lambda"]
    boost = 1.5 / 2.2512
    rest = np.hypot(1, boost) * pz - boost * np.sqrt(pt**2 + pz**2 + 0.13957**2)
    assert stats.kstest(rest / np.hypot(rest, pt), stats.uniform(-1, 2).cdf).pvalue > 0.001


def test_a_slow_particle_stops_in_thick_tubes():
    # A pion of 0.1 GeV/c has 32 MeV, and loses 4.1, 4.6, 5.2, 6.2, 8.2 and then the rest.
    settings = {"particles": 1, "pt": 0.1, "tan_lambda": 0, "field": 0, "ideal": True}
    assert np.median(np.diff(stt.simulate_hits(200, material=0.02, **settings).hits.offsets)) == 6


@pytest.mark.parametrize("rate", [2, 20])
def test_a_readout_is_the_events_at_random_times_through_the_calibration(rate):
    curve = stt.Calibration([10, 60, 250], [0, 0.2, 0.5])
    settings = {"seed": 3, "hits": 60, "rate": rate, "calibration": curve}
    hits, truth = stream = stt.simulate_hits(600, **settings)
    assert (hits.offsets, list(hits.columns)) == (None, ["tube", "time"])
    assert (np.diff(hits["time"]) >= 0).all()
    assert len(hits) == len(stt.simulate_hits(600, seed=3, hits=60).hits)

    real, particles = truth.hits["particle"] >= 0, truth.particles
    for name in ("event", "start"):
        of_particle = particles[name][truth.hits["particle"][real]]
        np.testing.assert_array_equal(truth.hits[name][real], of_particle)
    errors = (curve.radius_at(hits["time"] - truth.hits["start"]) - truth.hits["radius"])[real]
    assert stats.iqr(errors) / 1.349 == pytest.approx(0.015, rel=0.1)
    assert 0 < np.median(errors) < 0.01  # the time of flight

    events, first = np.unique(particles["event"], return_index=True)
    gaps = np.diff(particles["start"][first])[np.diff(events) == 1]
    assert stats.kstest(gaps * rate / 1e3, "expon").pvalue > 1e-3
    assert particles["pileup"][first].mean() == pytest.approx(2 * 240 * rate / 1e3, rel=0.2)

    chunks = list(stt.simulate_chunks(600, rows=1000, **settings))
    join = gna.Table.concatenate
    known = stt.Truth(join(c.truth.hits for c in chunks), join(c.truth.particles for c in chunks))
    assert_same(stream, stt.Sample(join(c.hits for c in chunks), known), rtol=0)


@pytest.mark.parametrize("rate", [None, 20])
def test_nothing_to_simulate_gives_empty_tables(rate):
    assert len(stt.simulate_hits(0, rate=rate).hits) == 0
    assert len(stt.simulate_hits(3, particles=0, noise=0, rate=rate).hits) == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"events": -1}, "a count or a rising range"),
        ({"events": 2**31}, "from 0 to"),
        ({"geometry": "tubes.csv"}, "use read_geometry"),
        ({"pile_up": 1}, 'Did you mean "pileup"'),
        ({"field": np.nan}, "field must be a number"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"pt": (1, 0.5)}, "a range"),
        ({"pt": 0}, "pt must be a number from"),
        ({"pt": 0.001, "decays": 0}, "they miss the tubes"),
        ({"hits": 50, "particles": 2}, "not both"),
        ({"rate": 2, "pileup": 1}, "follows from the rate"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(gna.WiringError, match=message):
        stt.simulate_hits(**{"events": 1, **settings})
