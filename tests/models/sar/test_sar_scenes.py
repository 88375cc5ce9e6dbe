"""Scenes as real radars record them: with targets at the edges, to the right, and a slow track."""

from dataclasses import replace

import numpy as np
import pytest
from sar_reference import error_db
from sar_scenes import RADARSAT, gentle_flight, low_radar, noise

import gna
from gna.models import sar

RADAR = low_radar()
TRACK = gentle_flight(RADAR, 2000)
TARGETS = [sar.Target(70, 480), sar.Target(120, 510, 1j)]


@pytest.fixture(scope="module")
def echoes():
    return sar.simulate_echoes(RADAR, TARGETS, TRACK, 96)


@pytest.mark.parametrize("block", [None, 512])
@pytest.mark.parametrize("tracked", [True, False])
def test_an_image_is_the_crop_of_that_with_zeros_all_around(device, tracked, block):
    radar = low_radar(window=0.54, delay=5e-8, pulse_length=4e-7, chirp_rate=2.5e14)
    wide = replace(radar, near_range=radar.near_range - 96 * radar.range_spacing)
    track = gentle_flight(radar, 4400)
    track[:, 0] = sar.flight(radar, 4400, straight=True)[:, 0]
    given = noise(2000, 128)
    image = sar.focus(radar, given, track[1200:-1200] if tracked else None, block=block)
    padded = sar.focus(wide, np.pad(given, ((1200, 1200), (96, 96))), track if tracked else None)
    assert error_db(image, padded[300:-300, 96:-96]) < -40


@pytest.mark.parametrize("target", [sar.Target(10, 500), sar.Target(100, 440)], ids=["x", "range"])
def test_a_target_outside_the_image_leaves_no_ghost_at_the_other_edge(device, echoes, target):
    outside = abs(sar.focus(RADAR, sar.simulate_echoes(RADAR, [target], TRACK, 96), TRACK))
    other_half = outside[250:] if target.x == 10 else outside[:, 48:]
    assert other_half.max() < 0.01 * abs(sar.focus(RADAR, echoes, TRACK)).max()


def test_a_filter_that_delays_is_the_delay_and_does_not_wrap_around(device):
    given, delay = noise(64, 48), 20 / RADAR.sampling_rate
    shift = np.exp(2j * np.pi * np.fft.fftfreq(48, 1 / RADAR.sampling_rate) * delay)
    moved = sar.Chain(RADAR, given, filter=shift).steps["first_order"].data
    np.testing.assert_allclose(moved, np.pad(given[:, 20:], ((0, 0), (0, 20))), atol=1e-5)


def test_a_radar_that_looks_right_sees_the_mirror_image(device, echoes):
    right, mirrored = replace(RADAR, look_side="Right"), TRACK * [1, -1, 1]
    np.testing.assert_array_equal(sar.simulate_echoes(right, TARGETS, mirrored, 96), echoes)
    image = sar.focus(RADAR, echoes, TRACK)
    assert error_db(sar.focus(right, echoes, mirrored), image) < -100
    assert error_db(sar.focus(RADAR, echoes, mirrored), image) > -3
    with pytest.raises(gna.WiringError, match='must be "left" or "right"'):
        replace(RADAR, look_side="port")


def navigation(times, clock=0.0):
    """The gentle flight at any times."""
    wobble = [3, 0.15, 0.1] * np.sin(2 * np.pi * times[:, None] / [11, 9, 6] + [0, 0.5, 2])
    return np.column_stack([clock + times, times[:, None] * [90, 0, 0] + [0, 0, 300] + wobble])


@pytest.mark.parametrize("clock", [None, 345_600.25])
def test_a_track_at_its_own_rate_is_interpolated_to_the_pulses(echoes, clock):
    timed = navigation(np.arange(-1, 3.5, 0.05), clock or 0)
    radar = replace(RADAR, first_pulse_time=clock)
    np.testing.assert_allclose(radar.check_track(timed, 2000), TRACK, atol=1e-6)
    assert error_db(sar.focus(radar, echoes, timed), sar.focus(RADAR, echoes, TRACK)) < -80


@pytest.mark.parametrize(
    ("track", "cause"),
    [
        (navigation(np.arange(0, 3, 0.05), 345_600), "`first_pulse_time` on the same clock"),
        (navigation(np.arange(0, 1.5, 0.05)), "The pulses last 1.999 s"),
        (navigation(np.delete(np.arange(0, 3, 0.05), range(10, 25))), "gap of 0.8 s, 0.45 s after"),
        (navigation(np.arange(-12, 14, 2.0)), "Sample it faster"),
        (navigation(np.arange(0, 3, 0.05))[::-1], "times must increase"),
        (TRACK[::10], "at its own rate needs a first column t"),
    ],
)
def test_a_track_that_does_not_give_every_pulse_its_place_is_refused(track, cause):
    with pytest.raises(gna.WiringError, match=cause):
        RADAR.check_track(track, 2000)


@pytest.mark.parametrize("wrong", [-201, 90, 1000, -1000, -1201])
def test_a_wrong_centroid_is_refused_and_the_true_one_is_found(echoes, wrong):
    radar = replace(RADAR, doppler_centroid=RADAR.doppler_centroid + wrong)
    with pytest.raises(gna.DataError, match="their Doppler centroid is (19|20). Hz"):
        sar.check_doppler(radar, echoes, TRACK)
    found = sar.estimate_doppler(radar, echoes, TRACK, roughly_known=False)
    assert found.doppler_centroid == pytest.approx(RADAR.doppler_centroid, abs=5)
    sar.check_doppler(found, echoes, TRACK)


def test_noise_and_targets_at_the_ends_contradict_no_centroid():
    scenes = [sar.simulate_echoes(RADAR, [sar.Target(x, 480)], TRACK, 96) for x in (8, 17, 200)]
    assert all(sar.check_doppler(RADAR, e, TRACK) is None for e in (noise(2000, 96), *scenes))


def test_a_scene_without_contrast_leaves_the_ambiguity_open():
    offset = (np.fft.fftfreq(2000, 1e-3) - 200 + 500) % 1000 - 500
    clutter = np.fft.ifft(np.fft.fft(noise(2000, 96).T) * np.sinc(offset / 340) ** 2).T
    near = sar.estimate_doppler(replace(RADAR, doppler_centroid=1100), clutter)
    assert near.doppler_centroid == pytest.approx(1200, abs=3)
    with pytest.raises(gna.DataError, match="too little contrast to tell how many"):
        sar.estimate_doppler(RADAR, clutter, roughly_known=False)


@pytest.mark.slow
def test_english_bay_shows_its_centroid_six_prfs_from_zero(english_bay):
    echoes, unknown = sar.read_echoes(english_bay), sar.Radar(**RADARSAT | {"doppler_centroid": 0})
    found = sar.estimate_doppler(unknown, echoes, roughly_known=False)
    assert found.doppler_centroid == pytest.approx(-7055, abs=0.5)
    sar.check_doppler(replace(unknown, doppler_centroid=-6900), echoes)
    with pytest.raises(gna.DataError, match="centroid is -7055 Hz, but the radar's is -5798"):
        sar.check_doppler(replace(unknown, doppler_centroid=-5798), echoes)
