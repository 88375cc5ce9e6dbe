"""Detectors whose layers do not touch."""

import numpy as np
import pytest

import gna
from gna.models import stt


def planes(stacks, layers, gap):
    layer, place = np.divmod(np.arange(stacks * layers * 160), 160)
    x, y = 30 + 0.875 * layer + gap * (layer // layers), 1.01 * (place - 80 + layer % 2 / 2)
    return stt.Geometry(range(len(x)), np.column_stack([x, y, 0 * x]), [0, 0, 1], 100, layer)


def cylinders(stacks, layers, gap, pitch=1.01):
    wires = []
    for layer in range(stacks * layers):
        stack = 15 + (0.9 * layers + gap) * (layer // layers)
        count = int(2 * np.pi * stack / pitch)
        turn = np.exp(2j * np.pi * (np.arange(count) + layer % 2 / 2) / count)
        wires += [(at.real, at.imag, 0, layer) for at in (stack + 0.9 * (layer % layers)) * turn]
    table = np.array(wires)
    return stt.Geometry(range(len(table)), table[:, :3], [0, 0, 1], 100, table[:, 3])


@pytest.mark.parametrize("field", [0.0, 1.0])
@pytest.mark.parametrize(
    "detector",
    [
        lambda: planes(8, 2, 1),
        lambda: planes(12, 1, 1),
        lambda: planes(3, 4, 10),
        lambda: cylinders(6, 2, 5),
        lambda: cylinders(12, 1, 2),
        lambda: cylinders(24, 1, 0.8, pitch=1.7),
    ],
    ids=["double planes", "planes", "stations", "double rings", "rings", "loose tubes"],
)
def test_tracks_are_followed_across_gaps(device, detector, field):
    geometry = detector()
    settings = {"particles": 6, "pt": (0.3, 1.5), "tan_lambda": (-0.5, 0.5), "decays": 0}
    hits, truth = stt.simulate_hits(100, geometry, field=field, **settings)
    quality = stt.quality(stt.Tracker(geometry, field)(hits), hits, truth)
    assert quality.reference > 150 and quality.efficiency > 0.97
    assert quality.ghost_rate < 0.02 and quality.clone_rate < 0.02
    assert quality.resolution["curvature_pull"].width < 1.4


def test_a_straight_line_through_spaced_layers_is_one_track_with_all_its_hits(device):
    geometry = planes(8, 2, 3)
    x, y, _ = geometry.centre.T
    distance = abs(y - 7 - 0.1 * x) / np.hypot(1, 0.1)
    met = distance < 0.5
    hits = gna.Table({"tube": geometry.ids[met], "radius": distance[met]})
    tracks = stt.Tracker(geometry, 0.0)(hits).tracks
    assert tracks["hits"].tolist() == [met.sum()]
    assert tracks["azimuth"][0] == pytest.approx(np.arctan(0.1), abs=1e-3)


def test_the_gpu_gives_the_same_bits_across_gaps(gpu):
    geometry = cylinders(6, 2, 5)
    hits = stt.simulate_hits(100, geometry, particles=8).hits
    ours, theirs = (stt.Tracker(geometry, device=name)(hits) for name in ("cuda", "cpu"))
    np.testing.assert_array_equal(ours.hits["hit"], theirs.hits["hit"])
    np.testing.assert_array_equal(ours.tracks["curvature"], theirs.tracks["curvature"])


def test_too_few_spaced_layers_are_refused():
    with pytest.raises(gna.WiringError, match="need 4 layers"):
        stt.Tracker(planes(3, 1, 5))
