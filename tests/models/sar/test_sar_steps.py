"""Each step of the radar chain against the formulas in NumPy, on noise and awkward sizes."""

import pickle

import numpy as np
import pytest
import sar_reference as reference

import gna
from gna import _core
from gna.models import sar
from gna.models.sar.padding import Padding


def noise(*shape, dtype=np.complex64):
    return np.random.default_rng(0).normal(size=(*shape, 2)).view(complex)[..., 0].astype(dtype)


def case(pulses, samples, dtype=np.complex64, moving=True, **changes):
    radar = sar.Radar.standard(**changes)
    return radar, noise(pulses, samples, dtype=dtype), sar.flight(radar, pulses) if moving else None


def fused(chain):
    return gna.plan(chain.image, vary=[chain.echoes])


@pytest.mark.parametrize(("dtype", "limit"), [(np.complex64, -105), (np.complex128, -150)])
def test_each_step_follows_its_formula(device, dtype, limit):
    given = case(203, 67, dtype, window=0.54, delay=3e-9)
    options = {
        "gain": {"pulse": np.linspace(1, 2, 203), "range": np.linspace(3, 1, 67)},
        "filter": noise(67, dtype=complex),
    }
    chain = sar.Chain(*given, **options)
    for name, expected in reference.steps(*given, **options):
        found = chain.presummed if name == "presumming" else chain.steps[name]
        assert (found.dtype, found.node.device) == (dtype, device)
        assert reference.error_db(found.data, expected) < limit, name
    assert reference.error_db(fused(chain)(), expected) < limit


# Lengths from 256 to 8192 take the GPU's kernel that keeps a line in registers.
@pytest.mark.parametrize(
    "shape",
    [
        (1024, 512),
        (131, 1024),
        (24, 2048),
        (8, 4096),
        pytest.param((8, 7000), marks=pytest.mark.slow),
        (32768, 3),
        (2, 1),
        (5, 300),
    ],
)
def test_a_plan_of_any_size_follows_the_formulas(device, shape):
    given = case(*shape)
    assert reference.error_db(fused(sar.Chain(*given))(), reference.image(*given)) < -105


# Strided lines from 1024 samples on take the GPU's transforms in two halves.
@pytest.mark.slow
@pytest.mark.parametrize("moving", [False, True])
@pytest.mark.parametrize(
    ("shape", "presum"),
    [((1024, 37), 1), ((4096, 16), 2), ((32768, 83), 4), ((16384, 20), 16), ((5000, 20), 3)],
)
def test_a_long_scene_follows_the_formulas(device, shape, presum, moving):
    given = case(*shape, moving=moving, presum=presum, prf=250.0 * presum, doppler_centroid=333.0)
    chain, expected = sar.Chain(*given), dict(reference.steps(*given))
    presummed, image = gna.plan(chain.presummed, vary=[chain.echoes]), fused(chain)
    for _ in range(3):
        assert reference.error_db(presummed(), expected["presumming"]) < -105
        assert reference.error_db(image(), list(expected.values())[-1]) < -105


@pytest.mark.parametrize("shape", [(768, 1), (1534, 9)])
def test_presumming_by_three_follows_its_formula(device, shape):
    given = case(*shape, moving=False, presum=3)
    found = sar.Chain(*given).presummed.data
    assert reference.error_db(found, reference.after("presumming", *given)) < -105


@pytest.mark.parametrize("presum", [1, 3])
def test_echoes_without_a_track_follow_the_formulas(device, presum):
    given = case(101, 256, moving=False, presum=presum, delay=1e-8, doppler_centroid=-2222.0)
    chain = sar.Chain(*given)
    assert "resampling" not in chain.steps
    assert reference.error_db(fused(chain)(), reference.image(*given)) < -105


def test_a_plan_joins_the_steps_along_each_axis_and_works_in_place():
    chain = sar.Chain(*case(1024, 256, presum=1), padding=Padding(0, 256, 256, 1024, 1024))
    lines = fused(chain).explain().splitlines()
    assert len(lines[1:-1]) == 6
    assert "resampling + presumming + chirp_scaling" in lines[2]
    assert lines[-1].endswith("2.1 MB of buffers")  # 1024 * 256 * 8 bytes


def test_a_plan_leaves_its_input_and_a_wanted_step_whole(device):
    given = case(64, 48, presum=1)
    chain = sar.Chain(*given)
    plan = gna.plan([chain.steps["range_compression"], chain.image], vary=[chain.echoes])
    for _ in range(3):
        middle, image = plan()
        assert reference.error_db(middle, reference.after("range_compression", *given)) < -105
        assert reference.error_db(image, reference.image(*given)) < -105


def test_a_batch_of_scenes_passes_through(device):
    radar, _, track = case(40, 24)
    chain, scenes = sar.Chain(radar, noise(40, 24), track), noise(3, 40, 24)
    images = fused(chain)({chain.echoes: gna.constant(scenes, ["scene", "pulse", "range"])})
    for image, echoes in zip(images, scenes, strict=True):
        assert reference.error_db(image, reference.image(radar, echoes, track)) < -105


def test_a_batch_of_settings_is_refused_by_name():
    chain = sar.Chain(*case(16, 16))
    with pytest.raises(gna.WiringError, match='further axis "trial"'):
        gna.substitute(chain.image, {chain.parameters["speed"]: gna.constant([89, 91], "trial")})


def test_a_chain_is_pickled_whole():
    image = sar.Chain(*case(32, 16)).image
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image)).data, image.data)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_echoes_that_are_not_finite_are_an_error_and_leave_the_chain_usable(device, bad):
    radar, echoes, track = case(64, 48, presum=1)
    chain, broken = sar.Chain(radar, echoes, track), echoes.copy()
    broken[40, 7] = bad
    plan = fused(chain)
    with pytest.raises(gna.EvaluationError, match="not all finite"):
        plan({chain.echoes: broken})
    assert np.isfinite(plan()).all()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("speed", 1.0, "below 2 speed / wavelength"),
        ("height", 4000.0, "near range must exceed the height"),
        ("doppler_bandwidth", 260.0, "must not exceed the PRF"),
        ("pulse_length", 1e-5, "must not exceed the sampling rate"),
        ("beamwidth", 1e-3, "main lobe"),
        ("delay", 1e-6, "the delay of a pulse reaches beyond the zeros"),
        ("doppler_bandwidth", 250.0, "a synthetic aperture reaches beyond the zeros"),
    ],
)
def test_a_parameter_that_is_set_beyond_its_limit_is_named(name, value, message):
    chain = sar.Chain(*case(16, 16))
    chain.parameters[name].value = value
    with pytest.raises(gna.EvaluationError, match=message):
        _ = chain.image.data


def test_a_track_that_is_set_to_turn_back_names_the_pulse():
    radar, echoes, track = case(16, 16)
    chain = sar.Chain(radar, echoes, track)
    track[6, 0] = track[5, 0]
    chain.track.value = track
    with pytest.raises(gna.EvaluationError, match=r"must increase.*pulse=5"):
        _ = chain.image.data


@pytest.mark.skipif(not _core.can_compile_kernels(), reason="NVRTC is missing")
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [(np.complex64, (1022, 512)), (np.complex128, (1022, 512)), (np.complex64, (4096, 20))],
)
def test_the_kernels_compile(dtype, shape):
    chain = sar.Chain(*case(*shape, dtype), gain={})
    assert _core.compile_steps([chain.image._raw]) >= 8


@pytest.mark.skipif(not _core.can_compile_kernels(), reason="NVRTC is missing")
@pytest.mark.parametrize("capability", [75, 120])
def test_the_kernels_compile_for_the_oldest_and_the_newest_cards(capability):
    assert _core.compile_steps([sar.Chain(*case(4096, 300)).image._raw], capability) >= 8
