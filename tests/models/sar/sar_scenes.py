"""Radars and echoes that several tests share."""

from functools import partial

import numpy as np

from gna.models import sar

# It flies at a tenth of the standard height, so that an aperture is only 200 lines long.
low_radar = partial(
    sar.Radar.standard, height=300, near_range=450, pulse_length=2e-7, chirp_rate=5e14
)
RADARSAT = {
    "carrier": 5.3e9,
    "chirp_rate": -0.72135e12,
    "pulse_length": 41.75e-6,
    "sampling_rate": 32.317e6,
    "near_range": 990392,
    "prf": 1256.98,
    "speed": 7062,
    "doppler_centroid": -7055,
}


def noise(pulses, samples, dtype=np.complex64):
    return np.random.default_rng(0).normal(size=(pulses, 2 * samples)).view(complex).astype(dtype)


def gentle_flight(radar, pulses):
    """The full wobble along the track, and a tenth of it across, as suits the low radar."""
    straight = sar.flight(radar, pulses, straight=True)
    return straight + (sar.flight(radar, pulses) - straight) * [1, 0.1, 0.1]
