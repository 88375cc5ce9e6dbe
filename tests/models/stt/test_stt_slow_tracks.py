"""The charge and the curvature's error of particles that scatter, lose energy and curl."""

import numpy as np
import pytest

from gna.models import stt


def pions(count, pt, field=2.0, **settings):
    settings = {"particles": 1, "decays": 0, "noise": 0, **settings}
    hits, truth = stt.simulate_hits(count, pt=pt, field=field, **settings)
    found = stt.Tracker(field=field)(hits)
    return stt.quality(found, hits, truth), found, truth


@pytest.mark.parametrize(
    ("count", "pt", "field", "most"),
    [
        (10000, (0.06, 0.12), 2.0, 0.03),
        (800, (0.08, 0.12), 2.0, 0.02),
        (600, (0.06, 0.12), 1.0, 0.01),
    ],
)
def test_a_looper_gets_the_charge_of_its_outward_arm(device, count, pt, field, most):
    """Taking the longest arm gives 42% at 2 T. Below 0.075 GeV/c, no skewed layer is reached."""
    assert pions(count, pt, field)[0].wrong_charge_rate < most


@pytest.mark.parametrize("field", [1.0, 2.0])
@pytest.mark.parametrize("pt", [(0.06, 0.12), (0.12, 0.2), (0.2, 0.4), (0.4, 1.5)])
def test_curvature_errors_include_scattering_and_energy_loss(pt, field):
    pulls = pions(200, pt, field, particles=3)[0].resolution["curvature_pull"]
    assert 0.75 < pulls.width < 1.25 and abs(pulls.bias) < 0.2


def test_the_momentum_is_that_in_the_first_tube():
    """Such a pion loses a tenth of its momentum in one turn."""
    quality = pions(300, 0.08, tan_lambda=0.5)[0]
    assert abs(quality.resolution["pt"].bias) < 0.01
    assert abs(quality.resolution["z0"].bias) < 2


def test_a_charge_in_doubt_has_an_error_that_covers_both_signs():
    """One steep turn through axial tubes alone looks nearly the same from either end."""
    _, found, truth = pions(300, 0.063, tan_lambda=1.6)
    alone = np.flatnonzero(np.diff(found.tracks.offsets) == 1)
    fitted, error = (
        found.tracks[name][found.tracks.offsets[alone]] for name in ("curvature", "curvature_error")
    )
    wrong = fitted * truth.particles["curvature"][alone] < 0
    assert len(alone) > 250 and wrong.mean() > 0.1
    assert (wrong & (abs(fitted) > 3 * error)).mean() < 0.05


def test_the_first_of_overlapping_turns_gives_the_charge_and_the_dip():
    """The three turns of a flat looper fire many of the same tubes."""
    quality = pions(200, 0.085, tan_lambda=0.3)[0]
    assert quality.wrong_charge_rate < 0.03
    assert quality.resolution["tan_lambda"].width < 0.08


def test_a_loopers_z_is_that_of_its_first_turn():
    """A line through the whole turn is off by 4 cm at the beam axis, since the pion scatters."""
    assert pions(200, 0.11, tan_lambda=(0.5, 1.5))[0].resolution["z0"].width < 3


def test_what_is_too_slow_to_be_a_pion_is_not_given_a_pions_energy_loss():
    """At 0.012 GeV/c a pion stops in the first tubes, and an electron loses 0.5% in each.

    These lose nothing, so half of an electron's loss in 25 tubes remains as a bias.
    """
    settings = {"particles": 1, "decays": 0, "noise": 0, "material": 0, "tan_lambda": 1.5}
    hits, truth = stt.simulate_hits(100, pt=0.012, field=0.2, **settings)
    quality = stt.quality(stt.Tracker(field=0.2)(hits), hits, truth)
    assert abs(quality.resolution["pt"].bias) < 0.1
