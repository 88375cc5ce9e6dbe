"""`gna focus sar`."""

import argparse
import math
import re
import time
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gna
from gna import Error, cli
from gna.application import Array, TextTable, read_document, warn
from gna.models import sar
from gna.models.sar import image_files, picture
from gna.models.sar.echoes import as_echoes
from gna.models.sar.pulse_tables import read_gain
from gna.models.sar.radar import RADAR_FORMAT

_STANDARD_SHAPE = (8192, 2048)
_SETTINGS = ("echoes", "radar", "range_gain", "pulse_gain", "estimate_doppler", "precision")
_OF_FILES = ("track", "key", "samples", "dtype", "bias")


def register(commands: cli.Commands) -> None:
    summary = "focus the echoes of a stripmap synthetic aperture radar into an image"
    parser = commands.add("focus sar", focus, summary, batch=True, example="--plot image.png")
    parser.set_defaults(precision="float32")
    add = parser.add_argument
    add(
        "echoes",
        nargs="?",
        metavar="ECHOES",
        help="NPY, NPZ, HDF5 or headerless: complex samples or I/Q pairs, a pulse to a row "
        "(default: simulate nine targets and measure them)",
    )
    add("--radar", metavar="YAML", help="its carrier, chirp_rate, pulse_length and so on")
    add(
        "--track",
        metavar="FILE",
        help="x, y, z at each pulse, or at times t (default: no motion compensation)",
    )
    add("--out", metavar="FILE", type=_image_path, help="the image (.npy, .h5; ENVI: .img, .slc)")
    add(
        "--picture",
        "--plot",
        metavar="PNG",
        type=cli.output_of(picture.check_format),
        help="its intensity, in dB",
    )
    add("--range-gain", metavar="FILE", help="a factor on the amplitude of each sample")
    add("--pulse-gain", metavar="FILE", help="a factor on the amplitude of each pulse")
    doppler = parser.add_mutually_exclusive_group().add_argument
    doppler("--estimate-doppler", action="store_true", help="take the centroid from the echoes")
    doppler("--trust-doppler", action="store_true", help="do not check it against the echoes")
    add("--memory", metavar="SIZE", type=_size, help="such as 4GB (default: what is free)")
    add("--block", metavar="LINES", type=int, help="default: by the memory")
    add = parser.add_argument_group("options of the file of echoes").add_argument
    add("--key", metavar="NAME", help="the array in an NPZ or HDF5 file that has several")
    add("--samples", metavar="N", type=int, help="in a pulse of a headerless file")
    add("--dtype", metavar="TYPE", help="of a headerless file: complex64; int8 or '>i2' for I/Q")
    add("--bias", metavar="VALUE", type=float, help="the I or Q that stands for zero")


def _image_path(text: str) -> str:
    path = cli.output_path(text)
    image_files.check_format(text)
    return path


def _size(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([mgt])(i?)b?", text.lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f'expected a size such as 4GB or 500MB, got "{text}"')
    return float(found[1]) * float(1024 if found[3] else 1000) ** (2 + "mgt".index(found[2]))


def _scene(options: argparse.Namespace) -> tuple[sar.Radar, sar.Echoes, Array | None]:
    if options.echoes is None:
        if given := [name for name in _OF_FILES if getattr(options, name) is not None]:
            raise Error(f"--{given[0]} goes with a file of echoes, but none is given")
        radar = sar.Radar.standard() if options.radar is None else sar.read_radar(options.radar)
        track = sar.flight(radar, _STANDARD_SHAPE[0])
        dtype = np.result_type(options.precision, np.complex64)
        echoes = sar.simulate_echoes(
            radar, sar.standard_targets(), track, _STANDARD_SHAPE[1], dtype
        )
        return radar, as_echoes(echoes), track
    stored = sar.read_echoes(
        options.echoes, options.key, samples=options.samples, dtype=options.dtype, bias=options.bias
    )
    if options.radar is None:
        raise Error(
            "a file of echoes needs --radar YAML, with carrier, chirp_rate, pulse_length, "
            "sampling_rate, near_range, prf, speed and doppler_centroid in SI units"
        )
    radar = sar.read_radar(options.radar)
    return radar, stored, None if options.track is None else sar.read_track(options.track)


def focus(options: argparse.Namespace) -> cli.Report:
    radar, echoes, track = _scene(options)
    began, simulated = time.perf_counter(), options.echoes is None
    if options.estimate_doppler:
        known = simulated or "doppler_centroid" in read_document(options.radar, RADAR_FORMAT)
        radar = sar.estimate_doppler(radar, echoes, track, roughly_known=known)
    gains = {"range": options.range_gain, "pulse": options.pulse_gain}
    with getattr(gna, options.device):
        focusing = sar.Focusing(
            radar,
            echoes,
            track,
            gain={name: read_gain(path) for name, path in gains.items() if path is not None},
            dtype=np.result_type(options.precision, np.complex64),
            memory=options.memory,
            block=options.block,
            progress=True,
        )
    if not (simulated or options.estimate_doppler or options.trust_doppler):
        sar.check_doppler(radar, echoes, track)
    sharpness, strips = sar.Sharpness(), []
    drawing = picture.Picture(radar, focusing.shape, focusing.start) if options.picture else None

    def watch(strip: NDArray[Any]) -> None:
        if focusing.blank_pulses == len(echoes):
            raise echoes.error("every pulse is blank")
        sharpness.add(strip)
        if drawing:
            drawing.add(strip)
        if simulated:
            strips.append(strip)

    if options.out:
        focusing.save(options.out, watch)
    else:
        for strip in focusing:
            watch(strip)
    content = {
        "entropy": sharpness.entropy,
        "contrast": sharpness.contrast,
        "pulses": len(echoes),
        "blank_pulses": focusing.blank_pulses,
        "lines": focusing.shape[0],
        "samples": focusing.shape[1],
        **image_files.image_facts(radar, focusing.shape[1], focusing.start),
        "blocks": focusing.blocks,
        "block_lines": focusing.block_lines,
        "out": options.out,
        "plot": options.picture,
        "device": options.device,
        "seconds": time.perf_counter() - began,
        "radar": radar.settings(),
        "settings": {name: getattr(options, name) for name in (*_SETTINGS, *_OF_FILES)},
    }
    if simulated:
        image = np.concatenate(strips)
        content["targets"] = [
            {"x": target.x, "r": target.range, **asdict(response)}
            for target in sar.standard_targets()
            for response in [sar.analyse(image, radar, target, focusing.start)]
        ]
    afterwards = (lambda: drawing.save(options.picture)) if drawing else None
    return cli.Report(_text(options, content), content, afterwards=afterwards)


def _text(options: argparse.Namespace, content: dict[str, Any]) -> str:
    blank = ", {blank_pulses} of them blank" if content["blank_pulses"] else ""
    blocks = "{blocks} blocks of {block_lines} lines" if content["blocks"] > 1 else "whole"
    lines = [
        f"{{source}}: {{pulses}} pulses of {{samples}} samples{blank}",
        "image: {lines} lines {line_spacing:.4g} m apart, samples {range_spacing:.4g} m apart "
        f"({blocks}, {{seconds:.2f}} s on {{device}})",
        "entropy {entropy:.3f}, contrast {contrast:.1f}",
        "incompletely focused: {margin_lines} lines at each end, {margin_samples} samples at each "
        "edge",
    ]
    lines = [line.format(source=options.echoes or "simulation", **content) for line in lines]
    if any(2 * content[f"margin_{axis}"] >= content[axis] for axis in ("lines", "samples")):
        warn("the scene is so small that no pixel has all its echoes")
    if options.estimate_doppler:
        lines.append(f"Doppler centroid: {content['radar']['doppler_centroid']:.1f} Hz")
    if "targets" in content:
        lines += ["", _targets_table(content["targets"])]
    if files := [f"{name}: {content[name]}" for name in ("out", "plot") if content[name]]:
        lines += ["", *files]
    return "\n".join(lines)


def _targets_table(targets: list[dict[str, Any]]) -> str:
    forms = {"width": ".3f", "pslr": ".2f", "islr": ".2f", "offset": "+.3f"}
    cuts = ("width", "PSLR", "ISLR", "offset")
    header = ("x", "r", "azimuth width", *cuts[1:], "range width", *cuts[1:], "gain", "phase")
    rows = [
        [f"{target['x']:g}", f"{target['r']:g}"]
        + [format(target[cut][key], forms[key]) for cut in ("azimuth", "range") for key in forms]
        + [f"{target['gain']:.3f}", f"{math.degrees(target['phase_error']):+.1f}"]
        for target in targets
    ]
    units = "lengths in m, sidelobes in dB, gain and phase (degrees) against an ideal image"
    return f"{TextTable(header, rows, header).text()}\n{units}"
