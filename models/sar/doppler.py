"""What the echoes say of their Doppler centroid, and of its multiple of the PRF."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import gna
from gna.application import Array
from gna.models.sar.chain import Chain
from gna.models.sar.echoes import Echoes, as_echoes
from gna.models.sar.measures import nearest_alias
from gna.models.sar.motion import sight_error
from gna.models.sar.radar import Radar

# So many stretches of so many pulses, spread over the scene, stand for it.
_STRETCHES, _PULSES = 256, 8
# In standard deviations of what noise alone gives.
_SIGNIFICANT = 6
# Of the processed band: a centroid that is further off loses too much of the echoes.
_TOLERANCE = 0.25
# The band is cut into so many looks, and so many ambiguities on each side are tried.
_LOOKS, _FURTHEST = 32, 100
# The best ambiguity must score this much more than another, to rule that out.
_BETTER = 1.5
# The sine of the greatest squint that is tried, and the pixels beyond which speckle is unrelated.
_STEEPEST, _APART = 0.9, 8
_MOST_SAMPLES = 2**23


class _Survey(NamedTuple):
    """centroid: the alias nearest to the radar's, or None if the echoes do not show one."""

    centroid: float | None
    brightest: int


def check_doppler(radar: Radar, echoes: Any, track: ArrayLike | None = None) -> None:
    """Raise a DataError if the echoes contradict the radar's centroid, or its ambiguity."""
    source = as_echoes(echoes)
    points = None if track is None else radar.check_track(track, len(source))
    survey = _survey(radar, source, points)
    tolerance, measured = _TOLERANCE * radar.processed_bandwidth, radar
    if survey.centroid is not None and abs(survey.centroid - radar.doppler_centroid) > tolerance:
        measured = replace(radar, doppler_centroid=survey.centroid)
    possible = _ambiguities(measured, source, points, survey.brightest)
    if measured is not radar or (possible and 0 not in possible):
        found = measured.doppler_centroid + radar.prf * min(possible or [0], key=abs)
        aliases = "" if len(possible) == 1 else f", give or take whole PRFs of {radar.prf:g} Hz"
        raise source.error(
            f"their Doppler centroid is {found:.0f} Hz{aliases}, but the radar's is "
            f"{radar.doppler_centroid:.0f} Hz, which would blur the image. Correct "
            "`doppler_centroid`, or estimate it with --estimate-doppler."
        )


def estimate_doppler(
    radar: Radar, echoes: Any, track: ArrayLike | None = None, *, roughly_known: bool = True
) -> Radar:
    """The radar with the centroid of the echoes.

    Where they leave several multiples of the PRF open, the nearest to the radar's own centroid is
    taken. That is an error unless it is `roughly_known`.
    """
    source = as_echoes(echoes)
    points = None if track is None else radar.check_track(track, len(source))
    survey = _survey(radar, source, points, everywhere=True)
    if survey.centroid is None:
        raise source.error("consecutive pulses are too unlike to show a Doppler centroid")
    measured = replace(radar, doppler_centroid=survey.centroid)
    possible = _ambiguities(measured, source, points, survey.brightest)
    if len(possible) != 1 and not roughly_known:
        raise source.error(
            f"their Doppler centroid is {measured.doppler_centroid:.0f} Hz give or take whole PRFs "
            f"of {radar.prf:g} Hz, and they show too little contrast to tell how many. Give the "
            "radar's `doppler_centroid` to within half a PRF."
        )
    return _moved(measured, min(possible or [0], key=abs))


def _survey(radar: Radar, source: Echoes, track: Array | None, everywhere: bool = False) -> _Survey:
    """By Madsen's correlation of consecutive pulses, without the antenna's own motion.

    A target near an end of the scene shows only one side of the beam. Unless `everywhere`, such
    targets alone give no centroid.
    """
    pulses, samples = source.shape
    moved = np.zeros(pulses)
    if track is not None:
        moved = sight_error(radar, track[:, 1], track[:, 2], radar.reference_range(samples))
    undo = np.exp(4j * np.pi / radar.wavelength * np.diff(moved))
    step = max(min(pulses // _STRETCHES, _MOST_SAMPLES // samples), _PULSES)
    size = step if everywhere else _PULSES
    firsts = np.arange(0, max(pulses - 1, 1), step)
    pairs, powers, noise = np.zeros(len(firsts), complex), np.zeros(len(firsts)), 0.0
    for k, first in enumerate(firsts):
        part = source[first : first + size + 1].astype(complex)
        if not np.isfinite(part).all():
            continue  # the focusing names that sample
        part -= part.mean()
        products = part[:-1].conj() * part[1:]
        pairs[k] = products.sum(axis=1) @ undo[first:][: len(products)]
        powers[k], noise = np.vdot(part, part).real, noise + np.vdot(products, products).real
    half_aperture = min(radar.margin(samples) * radar.presum, pulses // 4)
    inner = abs(firsts + _PULSES / 2 - pulses / 2) <= pulses / 2 - half_aperture
    centred = everywhere or (inner.any() and powers[inner].mean() > powers.mean() / 2)
    shown = centred and abs(pairs.sum()) > _SIGNIFICANT * math.sqrt(noise)
    around = np.convolve(powers, np.ones(max(len(firsts) * half_aperture // pulses, 1)), "same")
    centroid = nearest_alias(pairs.sum(), radar.prf, radar.doppler_centroid)
    return _Survey(centroid if shown else None, int(firsts[around.argmax()]))


def _ambiguities(radar: Radar, source: Echoes, track: Array | None, centre: int) -> list[int]:
    """The whole PRFs that may have to be added to the centroid. Empty if nothing is known.

    The walk in range proposes them. Unless it confirms the radar's, trial images decide.
    """
    pulses, samples = source.shape
    count = min(
        3 * radar.margin(samples) * radar.presum, max(_MOST_SAMPLES // samples, 256), pulses
    )
    first = min(max(centre - count // 2, 0), pulses - count)
    echoes = source[first : first + count]
    if count < 2 * _LOOKS * radar.presum or samples < 2 * _APART or not np.isfinite(echoes).all():
        return []
    part = None if track is None else track[first : first + count]
    walks, noise = _alignments(radar, echoes, part)
    proposed = _undecided(walks, noise)
    if proposed == [0]:
        return proposed
    likeliest = sorted(walks, key=walks.__getitem__)[-2:]
    trials = {
        whole: _sharpness(_moved(radar, whole), echoes, part)
        for whole in {0} | walks.keys() & {*likeliest, *(() if len(proposed) == 1 else (-1, 1))}
    }
    scores = {whole: score for whole, (score, _) in trials.items()}
    return _undecided(scores, max((noise for _, noise in trials.values()), default=0))


def _undecided(scores: dict[int, float], noise: float) -> list[int]:
    best = max(scores.values(), default=0)
    floor = min(best / _BETTER, best - _SIGNIFICANT / 2 * noise)
    return (
        [k for k, score in scores.items() if score >= floor] if best > _SIGNIFICANT * noise else []
    )


def _moved(radar: Radar, whole: int) -> Radar:
    return replace(radar, doppler_centroid=radar.doppler_centroid + whole * radar.prf)


def _power(radar: Radar, echoes: NDArray[Any], track: Array | None, step: str) -> Array:
    with gna.cpu:
        chain = Chain(
            radar, echoes, track, skip="second_order" if step == "range_compression" else ()
        )
        samples = gna.plan(chain.steps[step], [chain.echoes])()
    return np.asarray(np.square(abs(samples), dtype=float))


def _sharpness(radar: Radar, echoes: NDArray[Any], track: Array | None) -> tuple[float, float]:
    """By how much the squared intensities exceed those of speckle, and the noise of that.

    In speckle, the mean square is twice the mean product of two pixels that lie apart.
    """
    power = _power(radar, echoes, track, "azimuth_compression")
    here = power[:-_APART, :-_APART]
    products = here * power[_APART:, _APART:]
    return float(np.square(here).sum() - 2 * products.sum()), 4 * float(np.linalg.norm(products))


def _alignments(
    radar: Radar, echoes: NDArray[Any], track: Array | None
) -> tuple[dict[int, float], float]:
    """How well each ambiguity lines the looks up in range, and the noise of that.

    A target at r lies at r / D(f) in the look of Doppler frequency f, so only the true frequencies
    line them up (Cumming and Li's method of migration correction and integration).
    """
    nearest_zero = -round(radar.doppler_centroid / radar.prf)
    frequency, looks = _looks(replace(_moved(radar, nearest_zero), window=0.54), echoes, track)
    ranges, scores = radar.ranges(looks.shape[1]) / radar.range_spacing, {}
    for whole in range(-_FURTHEST, _FURTHEST + 1):
        sine, corrected = (frequency + [[whole * radar.prf], [0]]) * radar.sine(1.0)
        if abs(sine).max() + radar.sine(radar.line_rate / 2) > _STEEPEST:
            continue
        stretch = np.sqrt((1 - corrected**2) / (1 - sine**2))
        moved = [
            np.interp(ranges * factor, ranges, look, 0, 0)
            for factor, look in zip(stretch / stretch.mean(), looks, strict=True)
        ]
        # The products of different looks.
        scores[nearest_zero + whole] = np.square(np.sum(moved, 0)).sum() - np.square(moved).sum()
    return scores, len(looks) * math.sqrt(4 * len(ranges))


def _looks(radar: Radar, echoes: NDArray[Any], track: Array | None) -> tuple[Array, Array]:
    """The mean frequency of each look, and how its power changes with range, scaled to 1."""
    power = _power(radar, echoes, track, "range_compression")
    offset = (np.fft.fftfreq(len(power)) - radar.doppler_centroid / radar.line_rate + 0.5) % 1 - 0.5
    offset *= radar.line_rate
    look = np.floor((offset / radar.processed_bandwidth + 0.5) * _LOOKS)
    look[abs(offset).argmin()] = _LOOKS // 2
    chosen = [look == k for k in range(_LOOKS) if (look == k).any()]
    profiles = np.array([power[bins].sum(axis=0) for bins in chosen])
    # Differences over a few samples keep what is sharp, and drop the slow change across the swath.
    changes = np.zeros_like(profiles)
    changes[:, 2:-2] = 2 * profiles[:, 2:-2] - profiles[:, :-4] - profiles[:, 4:]
    spread = changes.std(axis=1, keepdims=True)
    frequency = radar.doppler_centroid + np.array([offset[bins].mean() for bins in chosen])
    return frequency, changes / np.where(spread > 0, spread, 1)
