"""Whole scenes and blocks against the chain in NumPy, the measures of images, and refusals."""

import tracemalloc

import numpy as np
import pytest
import sar_reference as reference
from sar_reference import error_db
from sar_scenes import gentle_flight, low_radar, noise
from scipy.stats import entropy

import gna
from gna.models import sar

RADAR = low_radar()
TRACK = gentle_flight(RADAR, 4001)


@pytest.mark.parametrize("shape", [(512, 64), (509, 67), (7, 3), (2, 1)], ids=str)
@pytest.mark.parametrize("tracked", [True, False])
@pytest.mark.filterwarnings("ignore:the track")
def test_a_scene_of_any_size_matches_numpy(device, shape, tracked):
    echoes, track = noise(*shape), TRACK[: shape[0]] if tracked else None
    radar = low_radar(doppler_centroid=30)
    image = sar.focus(radar, echoes, track)
    assert (image.shape, image.dtype) == ((-(-shape[0] // 4), shape[1]), np.complex64)
    assert error_db(image, reference.image(radar, echoes, track)) < -80


def test_double_precision_is_kept(device):
    echoes = noise(256, 48, complex)
    image = sar.focus(RADAR, echoes, TRACK[:256])
    assert image.dtype == complex
    assert error_db(image, reference.image(RADAR, echoes, TRACK[:256])) < -150


@pytest.mark.parametrize("tracked", [True, False])
def test_blocks_join_into_the_whole_image_with_its_gains_and_filter(device, tracked):
    radar, track = low_radar(window=0.54), TRACK if tracked else None
    echoes, rng = noise(4001, 48), np.random.default_rng(1)
    echoes[[0, 1500, 1501, 4000]] = 0
    gain = {"pulse": rng.uniform(0.5, 2, 4001), "range": rng.uniform(0.5, 2, 48)}
    given = {"gain": gain, "filter": np.exp(1j * rng.normal(size=48))}
    expected, margin = reference.image(radar, echoes, track, **given), radar.margin(48)
    assert error_db(sar.focus(radar, echoes, track, **given), expected) < -80

    focusing = sar.Focusing(radar, echoes, track, block=320, **given)
    image = np.concatenate(list(focusing))
    assert (focusing.blocks, focusing.blank_pulses) == (-(-1001 // (320 - 2 * margin)), 4)
    assert image.shape == expected.shape
    assert error_db(image[margin:-margin], expected[margin:-margin]) < -40


def test_blocks_follow_pulses_that_drift_far_from_their_lines(device):
    radar = low_radar(window=0.54)
    track = sar.flight(radar, 8000, straight=True) * [1.08, 1, 1] + [1e5, 0, 0]
    targets = [sar.Target(1e5 + x, 480) for x in range(80, 680, 37)]
    echoes, margin = sar.simulate_echoes(radar, targets, track, 64), radar.margin(64)
    cut, whole = (sar.focus(radar, echoes, track, block=lines) for lines in (256, None))
    assert error_db(cut[margin:-margin], whole[margin:-margin]) < -40
    assert sar.analyse(cut, radar, targets[-1], 1e5).azimuth.offset == pytest.approx(0, abs=0.08)


def test_a_cap_on_memory_chooses_blocks_that_keep_to_it(tmp_path):
    np.save(tmp_path / "echoes.npy", echoes := noise(20000, 64))
    radar, cap = low_radar(window=0.54), echoes.nbytes
    focusing = sar.Focusing(radar, sar.read_echoes(tmp_path / "echoes.npy"), memory=cap)
    tracemalloc.start()
    focusing.save(tmp_path / "image.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert focusing.blocks > 1 and peak < cap / 2
    assert sar.Focusing(radar, echoes).blocks == 1
    inner = slice(radar.margin(64), -radar.margin(64))
    assert error_db(np.load(tmp_path / "image.npy")[inner], sar.focus(radar, echoes)[inner]) < -40
    with pytest.raises(gna.OutOfMemoryError, match="shortest block needs .* room for 0.0001 GB"):
        sar.Focusing(radar, echoes, memory=1e5)


def test_each_block_is_uploaded_once_and_downloaded_once(gpu):
    def copies(pulses):
        with gna.cuda:
            focusing = sar.Focusing(RADAR, noise(pulses, 64), block=256)
        before = gna.transfers()
        list(focusing)
        made = [count - vars(before)[name] for name, count in vars(gna.transfers()).items()]
        return np.array([focusing.blocks, *made])

    copies(4000)
    blocks, uploads, downloads, up, down = copies(8000) - copies(4000)
    assert uploads == downloads == blocks > 0
    assert (up / blocks, down / blocks) == pytest.approx((1024 * 64 * 8, 256 * 64 * 8), rel=0.01)


def test_a_new_window_recomputes_only_what_follows_it(device):
    echoes, track = noise(256, 32), TRACK[:256]
    chain = sar.Chain(RADAR, echoes, track)
    assert error_db(chain.image.data, reference.image(RADAR, echoes, track)) < -80
    chain.parameters["window"].value = 0.54
    stale = [name for name, step in chain.steps.items() if step.node.tainted]
    assert stale == ["range_compression", "residual_phase", "second_order", "azimuth_compression"]
    assert error_db(chain.image.data, reference.image(low_radar(window=0.54), echoes, track)) < -80
    assert [step.node.calls for step in chain.steps.values()] == [1, 1, 1, 1, 2, 2, 2, 2]


@pytest.mark.parametrize("block", [None, 256])
@pytest.mark.parametrize("value", [np.nan, complex(0, np.inf)])
def test_a_sample_that_is_not_finite_is_named(device, block, value):
    echoes = noise(4001, 32)
    echoes[2345, 7] = value
    with pytest.raises(gna.DataError, match="pulse 2345 is not finite.*sample 7"):
        sar.focus(RADAR, echoes, TRACK, block=block)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"doppler_bandwidth": 251}, "doppler_bandwidth of 251 Hz exceeds prf / presum = 250"),
        ({"sampling_rate": 99e6}, "bandwidth.*exceeds the sampling_rate"),
        ({"doppler_centroid": -5700}, "none can exceed 2 \\* speed / wavelength"),
        ({"beamwidth": 0.01}, "zeros of the antenna's pattern"),
        ({"beamwidth": 3}, "radians"),
        ({"chirp_rate": 0}, "chirp_rate"),
        ({"prf": -1}, "`prf` must be positive"),
        ({"speed": np.nan}, "`speed` must be a finite number"),
        ({"carrier": "9.6 GHz"}, "`carrier` must be a finite number in SI units"),
        ({"presum": 2.5}, "whole number"),
        ({"window": 0.2}, "between 0.5"),
    ],
)
def test_an_impossible_radar_is_refused(changes, cause):
    with pytest.raises(gna.WiringError, match=cause):
        sar.Radar.standard(**changes)


def with_row(row, values):
    track = TRACK[:64].copy()
    track[row] = values
    return track


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"track": TRACK[:63]}, "63 positions for 64 pulses"),
        ({"track": TRACK[:64, :2]}, "x, y and z"),
        ({"track": with_row(9, TRACK[8])}, "x must increase.*pulse 9"),
        ({"track": with_row(5, np.nan)}, "not finite at pulse 5"),
        ({"radar": low_radar(near_range=300)}, "near_range .* must exceed height"),
        ({"radar": low_radar(height=None)}, "needs the radar's `height`"),
        ({"radar": low_radar(pulse_length=1, chirp_rate=1e6)}, "limit is 131072. Are pulse_length"),
        ({"block": 2 * RADAR.margin(16)}, "longer than its two margins"),
        ({"gain": {"range": np.ones(15)}}, "needs 16 real numbers"),
        ({"gain": {"pulses": np.ones(64)}}, 'Did you mean "pulse"'),
        ({"gain": np.ones(16)}, "`gain` is a dict"),
        ({"echoes": np.ones((64, 16))}, "float64 of shape"),
        ({"echoes": noise(0, 16)}, "no echoes"),
        ({"echoes": "scene.npy"}, "read_echoes"),
        ({"dtype": "float32"}, "complex64 or complex128"),
        ({"memory": "4GB"}, "number of bytes"),
    ],
)
def test_a_scene_that_cannot_be_focused_is_refused(given, cause):
    with pytest.raises(gna.WiringError, match=cause):
        sar.focus(**{"radar": RADAR, "echoes": noise(64, 16), "track": TRACK[:64]} | given)


@pytest.mark.parametrize(
    ("radar", "track", "cause"),
    [
        (RADAR, TRACK / 1000, "in metres"),
        (RADAR, TRACK - [0, 0, 300], "frame of the nominal track"),
        (low_radar(doppler_bandwidth=249), sar.flight(RADAR, 4001), "edges of the band alias"),
    ],
)
def test_a_track_that_would_blur_the_image_is_warned_of(radar, track, cause):
    with pytest.warns(RuntimeWarning, match=cause):
        sar.Focusing(radar, noise(4001, 64), track)


def test_the_sharpness_of_strips_is_that_of_the_whole():
    image, strips = 1e25 * noise(3000, 50) ** 3, sar.Sharpness()
    image[5] = 0
    for strip in np.split(image, [1, 2000]):
        strips.add(strip)
    power = abs(image.astype(complex)).ravel() ** 2
    expected = entropy(power), power.std() / power.mean()
    assert (strips.entropy, strips.contrast) == pytest.approx(expected, rel=1e-6)
    with pytest.raises(gna.WiringError, match="nothing but zeros"):
        _ = sar.Sharpness(0 * image).entropy


def test_noise_lowers_the_coherence_and_leaves_the_phase():
    signal, other = np.split(noise(1000, 300), 2)
    coherence, phase = sar.coherence(3 * np.exp(0.4j) * signal, signal + other, looks=64)
    assert coherence.shape == phase.shape == (8, 5)
    assert (coherence.mean(), phase.mean()) == pytest.approx((0.5**0.5, 0.4), abs=0.01)
    assert not np.any(sar.coherence(signal, 0 * signal))
