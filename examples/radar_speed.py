"""The effective speed of a radar: that at which its image has the least entropy.

    python examples/radar_speed.py ECHOES RADAR.yaml

A satellite's curved orbit and the Earth's rotation make it differ from the speed along the orbit.
"""

import argparse

import numpy as np
from scipy.optimize import minimize_scalar

import gna
from gna.models import sar


def effective_speed(
    radar: sar.Radar, echoes: np.ndarray, within: float = 0.02
) -> tuple[float, float]:
    """The speed within this fraction of the radar's, and the entropy there."""
    chain = sar.Chain(radar, echoes)

    def entropy(speed: float) -> float:
        chain.parameters["speed"].value = speed
        return sar.Sharpness(chain.image.data).entropy

    bounds = radar.speed * (1 - within), radar.speed * (1 + within)
    best = minimize_scalar(entropy, bounds=bounds, options={"xatol": 1e-4 * radar.speed})
    return best.x, best.fun


def main() -> None:
    parser = argparse.ArgumentParser(description="Find a radar's effective speed.")
    parser.add_argument("echoes")
    parser.add_argument("radar")
    options = parser.parse_args()
    try:
        radar = sar.read_radar(options.radar)
        speed, entropy = effective_speed(radar, sar.read_echoes(options.echoes)[:])
    except gna.Error as error:
        parser.error(str(error))
    print(f"The entropy is least, {entropy:.4f}, at {speed:.5g} m/s; the file has {radar.speed:g}.")


if __name__ == "__main__":
    main()
