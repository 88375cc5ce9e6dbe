"""The images of simulated points and of real ships, against theory and independent figures."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sar_reference as reference
from sar_scenes import RADARSAT, gentle_flight, low_radar, noise

import gna
from gna.models import sar
from gna.models.sar.padding import Padding

EXAMPLES = Path(__file__).parents[3] / "examples"
STANDARD, TARGETS = sar.Radar.standard(), sar.standard_targets()
TRACK = sar.flight(STANDARD, 8192)
UNPADDED = Padding(0, 2048, 2048, 1536, 1536)


@pytest.fixture(scope="module")
def echoes():
    return sar.simulate_echoes(STANDARD, TARGETS, TRACK, 2048)


def assert_sharp(radar, targets, echoes, track, widths=(0.532, 1.328), pslr=-12.7):
    image = sar.focus(radar, echoes, track)
    for target in targets:
        found = sar.analyse(image, radar, target, track[0, 0])
        assert (found.azimuth.width, found.range.width) == pytest.approx(widths, rel=0.02)
        assert max(found.azimuth.pslr, found.range.pslr) <= pslr
        assert max(found.azimuth.islr, found.range.islr) <= -9.7
        assert abs(found.azimuth.offset) <= 0.08 and abs(found.range.offset) <= 0.05
        assert abs(np.degrees(found.phase_error)) <= 8
        assert found.gain == pytest.approx(1, abs=0.03)


def test_the_simulation_matches_an_independent_one(echoes):
    assert echoes[4000, 1000] == pytest.approx(-1.86106 + 0.30493j, abs=1e-5)
    assert np.square(abs(echoes), dtype=float).sum() == pytest.approx(1.14132e7, rel=1e-5)


def test_the_analysis_of_an_ideal_response_gives_the_figures_of_a_sinc():
    radar, line, sample = STANDARD, 100.3, 80.6
    r = radar.near_range + sample * radar.range_spacing
    target = sar.Target((line + radar.shift(160)) * radar.line_spacing, r, 2j)
    dx = (np.arange(200)[:, None] - line) * radar.line_spacing
    dr = radar.ranges(160) - r
    envelope = np.sinc((dx - dr * np.tan(radar.squint)) * 150 / 90) * np.sinc(dr / 1.49896)
    path = r - dx * np.sin(radar.squint) - dr * (np.cos(radar.squint) - 1)
    found = sar.analyse(
        2j * envelope * np.exp(-4j * np.pi * path / radar.wavelength), radar, target
    )
    assert (found.line, found.sample, found.peak) == pytest.approx((line, sample, 2), abs=0.01)
    assert found.phase_error == pytest.approx(0, abs=1e-3)
    for cut, cell in ((found.azimuth, 0.6), (found.range, 1.49896)):
        assert cut.width == pytest.approx(0.886 * cell, rel=0.002)
        assert (cut.pslr, cut.islr) == pytest.approx((-13.26, -10.16), abs=0.05)


def test_every_standard_target_is_as_sharp_as_theory_allows(device, echoes):
    assert_sharp(STANDARD, TARGETS, echoes, TRACK)


@pytest.mark.slow
def test_hamming_windows_trade_width_for_sidelobes(device, echoes):
    assert_sharp(sar.Radar.standard(window=0.54), TARGETS, echoes, TRACK, (0.783, 1.959), -39)


@cache
def mirrored():
    radar = sar.Radar.standard(chirp_rate=-2e13, doppler_centroid=-STANDARD.doppler_centroid)
    targets = [target._replace(x=target.x - 300) for target in TARGETS]
    return radar, targets, sar.simulate_echoes(radar, targets, TRACK, 2048), TRACK


@pytest.mark.slow
def test_a_down_chirp_that_looks_backwards_is_as_sharp(device):
    assert_sharp(*mirrored())


def l_band():
    centroid = 2 * 90 * np.sin(np.radians(5)) * 1.325e9 / 299792458
    return sar.Radar.standard(
        carrier=1.325e9,
        doppler_centroid=centroid,
        beamwidth=np.radians(12),
        prf=500,
        doppler_bandwidth=80,
    )


@pytest.mark.slow
def test_the_l_band_would_show_a_chirp_rate_that_ignores_the_migration():
    radar, target = l_band(), sar.Target(1000, 4600)
    track = sar.flight(radar, 8192, straight=True)
    echoes = sar.simulate_echoes(radar, [target], track, 1400)
    image = reference.image(radar, echoes, skip=["first_order", "modified_rate"])
    assert sar.analyse(image, radar, target).range.pslr > -10.5


@pytest.mark.slow
def test_a_wide_beam_in_the_l_band_is_as_sharp(device):
    radar = l_band()
    targets = [sar.Target(1000, r) for r in (3900, 4600, 5300)]
    track = sar.flight(radar, 8192, straight=True)
    assert_sharp(
        radar, targets, sar.simulate_echoes(radar, targets, track, 2048), track, (0.997, 1.328)
    )


@pytest.mark.slow
def test_every_step_matters(device, echoes):
    def without(step):
        chain = sar.Chain(STANDARD, echoes, TRACK, skip=[step])
        image = gna.plan(chain.image, vary=[chain.echoes])()
        found = [sar.analyse(image, STANDARD, target, TRACK[0, 0]) for target in TARGETS]
        return np.array([(-20 * np.log10(x.gain), np.degrees(x.phase_error)) for x in found]).T

    assert without("resampling")[0].min() >= 8
    assert without("second_order")[0].max() == pytest.approx(16, abs=1)
    assert abs(without("residual_phase")[1]).max() == pytest.approx(55, abs=2)


def test_an_instrument_delay_is_removed(device):
    radar, target = low_radar(delay=2e-8), sar.Target(60, 490)
    track = sar.flight(radar, 1024, straight=True)
    echoes = sar.simulate_echoes(radar, [target], track, 96)
    for used in (track, None):
        found = sar.analyse(sar.focus(radar, echoes, used), radar, target)
        assert found.range.offset == pytest.approx(0, abs=0.05)
    late = target._replace(range=490 + 299792458 * 1e-8)
    found = sar.analyse(sar.focus(low_radar(), echoes), radar, late)
    assert found.range.offset == pytest.approx(0, abs=0.05)


def test_the_ships_in_english_bay_are_sharp(device, english_bay):
    radar, echoes = sar.Radar(**RADARSAT), sar.read_echoes(english_bay)
    assert echoes[:1][0, :3].tolist() == [-1 - 7j, 3 + 3j, -3 + 1j]
    image = sar.focus(radar, echoes)
    # The peaks are known against the mean of the image that wraps around.
    wrapped = sar.Chain(radar, echoes[:], padding=UNPADDED).image.data
    sharpness, mean = sar.Sharpness(image), np.square(abs(wrapped), dtype=float).mean()
    assert sharpness.entropy == pytest.approx(12.108, abs=0.01)
    assert sharpness.contrast == pytest.approx(30.8, abs=0.5)
    dx, dr = radar.line_spacing, radar.range_spacing
    for line, sample, *widths, peak in [
        (875.58, 732.69, 1.36, 1.01, 44.4),
        (582.80, 961.80, 1.09, 1.02, 42.4),
        (613.10, 1078.12, 1.10, 1.42, 38.8),
        (742.16, 831.68, 1.00, 0.94, 34.1),
    ]:
        ship = sar.Target((round(line) - 5007) * dx, radar.near_range + round(sample) * dr)
        found = sar.analyse(image, radar, ship)
        assert (found.line, found.sample) == pytest.approx((line, sample), abs=0.2)
        assert [found.azimuth.width / dx, found.range.width / dr] == pytest.approx(widths, rel=0.05)
        assert 10 * np.log10(found.peak**2 / mean) == pytest.approx(peak, abs=0.3)


@pytest.mark.parametrize(
    ("wrong", "entropy", "contrast"),
    [
        ({"speed": 7062 * 0.99}, 13.028, 11.5),
        ({"speed": 7062 * 1.01}, 13.029, 11.1),
        ({"chirp_rate": -0.72135e12 * 0.98}, 13.120, 9.8),
        ({"chirp_rate": -0.72135e12 * 1.02}, 13.118, 9.9),
        ({"chirp_rate": 0.72135e12}, 14.265, 1.6),
        ({"doppler_centroid": -7055 - 1256.98}, 12.909, 12.6),
        ({"doppler_centroid": -7055 + 1256.98}, 12.904, 12.6),
    ],
)
@pytest.mark.slow
def test_a_wrong_setting_blurs_english_bay(english_bay, wrong, entropy, contrast):
    # These figures are known for the block without padding.
    echoes = sar.read_echoes(english_bay)[:]
    found = sar.Sharpness(
        sar.Chain(sar.Radar(**RADARSAT | wrong), echoes, padding=UNPADDED).image.data
    )
    assert found.entropy == pytest.approx(entropy, abs=0.01)
    assert found.contrast == pytest.approx(contrast, abs=0.5)


def test_the_doppler_centroid_of_english_bay_is_found(english_bay):
    echoes = sar.read_echoes(english_bay)
    assert sar.doppler_centroid(echoes, 1256.98) == pytest.approx(487, abs=0.5)
    assert sar.doppler_centroid(echoes, 1256.98, near=-6900) == pytest.approx(-7055, abs=0.5)


@pytest.mark.slow
def test_the_effective_speed_over_english_bay_is_found(english_bay):
    search = runpy.run_path(str(EXAMPLES / "radar_speed.py"))["effective_speed"]
    speed, entropy = search(
        sar.Radar(**RADARSAT | {"speed": 7100}), sar.read_echoes(english_bay)[:]
    )
    assert speed == pytest.approx(7065, abs=3)
    assert entropy < 12.108  # That at the published 7062 m/s.


def test_the_speed_of_a_simulated_flight_is_found(device):
    search = runpy.run_path(str(EXAMPLES / "radar_speed.py"))["effective_speed"]
    radar = low_radar(window=0.54)
    targets = [sar.Target(45 + 3.1 * k, 475 + 6.3 * k) for k in range(8)]
    echoes = sar.simulate_echoes(radar, targets, sar.flight(radar, 1024, straight=True), 96)
    assert search(low_radar(window=0.54, speed=91), echoes)[0] == pytest.approx(90, abs=0.1)
    assert sar.doppler_centroid(echoes, radar.prf) == pytest.approx(201.16, abs=2)


def test_the_maps_of_two_devices_or_precisions_show_one_image(tmp_path):
    compare = runpy.run_path(str(EXAMPLES / "radar_devices.py"))["compare"]
    radar = low_radar()
    least, spread = compare(radar, noise(1024, 64), gentle_flight(radar, 1024), tmp_path / "a.png")
    assert least > 1 - 1e-8 and 0 < spread < 0.01
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
