"""Maps of the coherence and the difference in phase between the CPU's radar image and the GPU's.

    python examples/radar_devices.py maps.png

Without a GPU, it compares the CPU's image in single precision with that in double.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import gna
from gna.models import sar


def compare(
    radar: sar.Radar, echoes: np.ndarray, track: np.ndarray, path: str
) -> tuple[float, float]:
    """Draws the maps. Gives the least coherence, and the spread of the phase in degrees."""
    image = sar.focus(radar, echoes, track)
    if gna.info()["cuda_usable"]:
        with gna.cuda:
            title, other = "CPU against GPU", sar.focus(radar, echoes, track)
    else:
        title, other = (
            "complex64 against complex128",
            sar.focus(radar, echoes, track, dtype=complex),
        )
    coherence, phase = sar.coherence(image, other)

    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(title)
    maps = {"1 - coherence": 1 - coherence, "difference in phase (degrees)": np.degrees(phase)}
    for axes, (label, values) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        shown = axes.imshow(values, extent=(0, image.shape[1], len(image), 0), aspect="auto")
        axes.set(xlabel="range sample", ylabel="line")
        figure.colorbar(shown, label=label)
    figure.savefig(path)
    return coherence.min(), np.degrees(phase.std())


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the CPU's radar image with the GPU's.")
    parser.add_argument("figure")
    path = parser.parse_args().figure
    radar = sar.Radar.standard()
    track = sar.flight(radar, 8192)
    echoes = sar.simulate_echoes(radar, sar.standard_targets(), track, 2048)
    # Without clutter, most cells would hold nothing but the rounding of the targets.
    echoes += np.random.default_rng(0).standard_normal((8192, 4096), np.float32).view(np.complex64)
    least, spread = compare(radar, echoes, track, path)
    print(f"The coherence is at least 1 - {1 - least:.1e}; phases spread by {spread:.1e} degrees.")


if __name__ == "__main__":
    main()
