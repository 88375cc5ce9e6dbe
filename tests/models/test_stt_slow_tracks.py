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
    ("pt", "field", "most"),
    [((0.06, 0.12), 2.0, 0.08), ((0.1, 0.12), 2.0, 0.03), ((0.06, 0.12), 1.0, 0.03)],
)
def test_a_looper_gets_the_charge_of_its_outward_arm(device, pt, field, most):
    """Taking the longest arm gives 42% at 2 T. Below 0.075 GeV/c, no skewed layer is reached."""
    assert pions(600, pt, field)[0].wrong_charge_rate < most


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
