"""Time the focusing of radar echoes, 32768 pulses of 2048 complex64 samples, and check it at size.

resident: pre-processing and the whole chain, with the echoes and the image on the device.
peers: the same in JAX and CuPy, or on the CPU in NumPy.
profile: the time of each step on its own, and the plan.
stream: scene after scene from pinned memory to host memory, beside the upload alone.
file: the command on a channel of 2.5 GB, beside a copy of that file.
long: the command on 20, 10 and 5 GB under a cap of 4 GB.
accuracy, blocks, spline: the error against float64, of blocks, and of cubic splines.
"""

import json
import os
import re
import shutil
import sys
import tempfile
import traceback
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import cached_property, partial
from io import StringIO
from itertools import product, repeat
from pathlib import Path
from typing import Any

import numpy as np
import timing

sys.path.append(str(Path(__file__).parents[1] / "tests/models/sar"))

PULSES, SAMPLES = 32768, 2048
PULSE_BYTES = 8 * SAMPLES
CAP = 4 * 10**9
PEERS = {"cpu": ["NumPy"], "cuda": ["CuPy", "JAX"]}
NAMES = {"presummed": "pre-processing", "image": "whole chain"}
PARTS = ("resident", "peers", "profile", "stream", "file", "long", "accuracy", "blocks", "spline")


def noise() -> Any:
    """A prime number of pulses, to be repeated."""
    return np.random.default_rng(0).standard_normal((1021, 2 * SAMPLES), np.float32).view("c8")


class Benchmark:
    def __init__(self, options: Any, folder: Path) -> None:
        import gna
        from gna.models import sar

        self.gna, self.sar, self.options, self.folder = gna, sar, options, folder
        self.radar, self.device = sar.Radar.standard(), options.device
        self.track = sar.flight(self.radar, PULSES)
        self.results: timing.Results = {}

    def report(self, key: str, value: Any, line: str) -> None:
        self.results[key] = value
        print(line, flush=True)

    @cached_property
    def echoes(self) -> Any:
        """The standard targets in noise."""
        echoes = self.sar.simulate_echoes(
            self.radar, self.sar.standard_targets(), self.track, SAMPLES
        )
        tile = noise()
        for first in range(0, PULSES, len(tile)):
            echoes[first : first + len(tile)] += tile[: PULSES - first]
        return echoes

    @cached_property
    def chain(self) -> Any:
        return self.sar.Chain(self.radar, self.echoes, self.track)

    def plan(self, name: str, *also: Any) -> Any:
        """Pre-processing ends with the padding still on, as the focusing takes it."""
        chain = self.chain
        presummed = self.gna.ifft(chain.steps["presumming"], "doppler", to="line")
        return self.gna.plan(chain.image if name == "image" else presummed, [chain.echoes, *also])

    def resident(self) -> None:
        """The peers are given their vectors over the track, and gna keeps its own likewise."""

        def seconds_of(plan: Any) -> float:
            return timing.median_time(lambda _: plan.evaluate(), budget=0.3)

        for name, title in NAMES.items():
            anew = timing.duration(seconds_of(self.plan(name, self.chain.track)))
            seconds = seconds_of(plan := self.plan(name))
            line = f"gna, {title}: {timing.duration(seconds)}; with each scene's own track {anew}"
            self.report(name, seconds, line)
        if self.device == "cuda":
            image = plan.evaluate()
            size = self.gna.gpu_memory().used / self.echoes.nbytes
            del image
            self.report("device_scenes", size, f"on the device: {size:.2f} scenes")

    def peers(self) -> None:
        if "image" not in self.results:
            self.resident()
        arrays = {name: self.plan(name)() for name in NAMES}
        for name, values in {"echoes": self.echoes, "track": self.track, **arrays}.items():
            np.save(self.folder / name, values)
        (self.folder / "radar.json").write_text(json.dumps(self.radar.settings()))
        (self.folder / "padding.json").write_text(json.dumps(vars(self.chain.padding)))
        for peer in PEERS[self.device]:
            if not (theirs := self.peer(peer, self.folder)):
                continue
            for name, title in NAMES.items():
                ours, error = self.results[name], theirs[f"{name}_error"]
                line = f"{peer}, {title}: {timing.beside(theirs[name], ours)}, {error:.0f} dB off"
                self.report(peer, theirs, timing.agreement(line, error < -80))

    def peer(self, name: str, argument: object) -> timing.Results:
        try:
            return timing.run_job(self.options.peer_python, "radar_peers.py", name, argument)
        except SystemExit as failure:
            self.report("failed", True, str(failure))
            return {}

    def profile(self) -> None:
        (plan := self.plan("image")).evaluate()
        print(plan.explain())
        chain = self.sar.Chain(self.radar, self.echoes, self.track)
        print(self.gna.profile(chain.image, vary=[chain.echoes], repeat=2))

    def stream(self) -> None:
        gna, chain, scenes = self.gna, self.chain, 24 if self.device == "cuda" else 3
        pinned = gna.pinned_empty(self.echoes.shape, np.complex64)
        pinned[...] = self.echoes

        def each(output: Any, sources: list[Any], chunk: tuple[Any, ...]) -> tuple[float, Any]:
            stream = gna.stream({"image": output}, sources)
            deque(stream(repeat(chunk, min(scenes, 12))), maxlen=0)
            before = gna.transfers()
            seconds, last = timing.timed(lambda: deque(stream(repeat(chunk, scenes)), maxlen=1))
            copies = {k: (n - vars(before)[k]) / scenes for k, n in vars(gna.transfers()).items()}
            return seconds / scenes, (last[0]["image"], copies)

        seconds, (image, copies) = each(
            chain.image, [chain.echoes, chain.track], (pinned, self.track)
        )
        if not np.allclose(image, expected := self.plan("image")(), 0, 1e-5 * abs(expected).max()):
            raise SystemExit("The stream's image differs from the plan's.")
        self.report("stream", seconds, f"gna, host to host: {timing.duration(seconds)} a scene")
        if self.device == "cpu":
            return
        line = "a scene: {to_device:g} uploads of {bytes_to_device:.4g} bytes in all, "
        line += "{to_host:g} downloads of {bytes_to_host:.4g}"
        self.report("copies", copies, line.format(**copies))
        uploads = {"gna": each(2 * chain.echoes.sel(pulse=0), [chain.echoes], (pinned,))[0]}
        if theirs := self.peer("upload", pinned.nbytes):
            uploads["CuPy"] = theirs["seconds"]
        ratio = seconds / min(uploads.values())
        alone = ", ".join(f"{timing.duration(t)} in {name}" for name, t in uploads.items())
        self.report("upload", uploads, f"the upload alone: {alone}; ratio {ratio:.2f}")

    def write_scene(self, size: float) -> Path:
        """Headerless noise."""
        path, tile = self.folder / "scene.raw", noise()
        count = round(size / tile.nbytes)
        if shutil.disk_usage(self.folder).free < 1.3 * size:
            raise SystemExit(f"{self.folder} has no room for {size / 1e9:g} GB; see --scratch.")
        with path.open("wb") as file:
            os.ftruncate(file.fileno(), count * tile.nbytes)

        def write(k: int) -> None:
            np.memmap(path, tile.dtype, "r+", k * tile.nbytes, tile.shape)[:] = tile

        with ThreadPoolExecutor(self.options.threads) as pool:
            deque(pool.map(write, range(count)), maxlen=0)
        return path

    def command(self, scene: Path, cap: int = 0) -> timing.Results:
        """In a process of its own, whose start is timed too."""
        track = self.sar.flight(self.radar, scene.stat().st_size // PULSE_BYTES)
        np.save(self.folder / "track.npy", track)
        self.radar.save(self.folder / "radar.yaml")
        (self.folder / "focused.npy").unlink(missing_ok=True)
        job = ("radar.py", "command", scene, self.device, cap)
        seconds, found = timing.timed(partial(timing.run_job, sys.executable, *job))
        return found | {"process": seconds, "error": self.last_lines_error(scene, track)}

    def last_lines_error(self, scene: Path, track: Any) -> float:
        """Of lines near the image's end, against those of their own pulses alone."""
        from sar_reference import error_db

        image = np.load(self.folder / "focused.npy", "r")
        first, margin = len(image) - 3000, self.radar.margin(SAMPLES)
        pulses = slice(first * self.radar.presum - 100, (first + 2048) * self.radar.presum + 100)
        echoes = self.sar.read_echoes(scene, samples=SAMPLES, dtype="complex64")[pulses]
        with self.gna.cpu:
            chain = self.sar.Chain(self.radar, echoes, track[pulses], lines=2048)
        chain.start.value = track[0, 0] + first * self.radar.line_spacing
        return error_db(
            image[first : first + 2048][margin:-margin], chain.image.data[margin:-margin]
        )

    def describe(self, scene: Path, found: timing.Results) -> str:
        return (
            "{size:.1f} GB in {blocks} block(s) of {block_lines} lines: {process:.2f} s, of which "
            "{seconds:.2f} focusing; host {host:.2f} GB, GPU {gpu:.2f} GB; "
            "{error:.0f} dB off its last pulses focused alone"
        ).format(size=scene.stat().st_size / 1e9, **found)

    def file(self) -> None:
        scene = self.write_scene(2.5e9)
        seconds, copy = timing.timed(lambda: shutil.copyfile(scene, self.folder / "copy"))
        copy.unlink()
        self.report("copy", seconds, f"copying 2.5 GB within {self.folder.parent}: {seconds:.2f} s")
        for key, cap in (("file", 0), ("file_capped", CAP)):
            self.report(key, found := self.command(scene, cap), self.describe(scene, found))

    def long(self) -> None:
        scene, runs = self.write_scene(20e9), []
        for _ in range(3):
            runs.append(found := self.command(scene, CAP))
            self.report("long", runs, self.describe(scene, found))
            os.truncate(scene, scene.stat().st_size // PULSE_BYTES // 2 * PULSE_BYTES)
        scene.unlink()

    def accuracy(self) -> None:
        import sar_reference

        expected = sar_reference.image(self.radar, self.echoes, self.track)
        error = sar_reference.error_db(self.plan("image")(), expected)
        off = timing.agreement(f"{error:.1f} dB", error < -80)
        self.report("accuracy", error, f"error against NumPy in float64: {off}")

    def blocks(self) -> None:
        from sar_reference import error_db

        sar, track, margin = self.sar, self.track[:16384], self.radar.margin(SAMPLES)
        targets = [sar.Target(x, r) for x in np.arange(380, 1400, 70.3) for r in (3900, 4600, 5300)]
        scenes = {
            "targets": sar.simulate_echoes(self.radar, targets, track, SAMPLES),
            "noise": np.resize(noise(), (len(track), SAMPLES)),
        }
        for (name, echoes), window in product(scenes.items(), (1, 0.54)):
            radar = sar.Radar.standard(window=window)
            cut, whole = (sar.focus(radar, echoes, track, block=lines) for lines in (2048, None))
            error = error_db(cut[margin:-margin], whole[margin:-margin])
            line = (
                f"{name}, blocks of 2048 lines against the whole, window {window}: {error:.1f} dB"
            )
            if name == "targets":
                line = timing.agreement(line, error < -40)
            self.report(f"blocks_{name}_{window}", error, line)

    def spline(self) -> None:
        """Also against echoes simulated at even spacing, which need no resampling."""
        import sar_reference
        from scipy.interpolate import make_interp_spline

        sar, radar, track = self.sar, self.radar, self.track[:8192]
        x, even = track[:, 0], track[0, 0] + np.arange(len(track)) * radar.speed / radar.prf
        regular = np.column_stack([even, *(np.interp(even, x, track[:, k]) for k in (1, 2))])
        echoes, ideal = (
            sar.simulate_echoes(radar, sar.standard_targets(), t, SAMPLES) for t in (track, regular)
        )
        ideal[even > x[-1]] = 0
        images = {
            "Lagrange": sar.focus(radar, echoes, track),
            "spline": sar_reference.image(
                radar,
                echoes,
                track,
                interpolate=lambda y, u: make_interp_spline(range(len(y)), y)(u),
            ),
            "even pulses": sar.focus(radar, ideal, regular),
        }
        for a, b in (
            ("Lagrange", "spline"),
            ("Lagrange", "even pulses"),
            ("spline", "even pulses"),
        ):
            error = sar_reference.error_db(images[a], images[b])
            self.report(f"{a} against {b}", error, f"{a} against {b}: {error:.1f} dB")


def command(scene: str, device: str, cap: str) -> timing.Results:
    import gna
    from gna import cli

    files = {"radar": "radar.yaml", "track": "track.npy", "out": "focused.npy"}
    words = ["focus", "sar", scene, f"--samples={SAMPLES}", "--dtype=complex64", "--json=-"]
    words += [f"--{flag}={Path(scene).with_name(name)}" for flag, name in files.items()]
    if int(cap):
        words.append(f"--memory={int(cap) / 1e9:g}GB")
        if device == "cuda":
            gna.limit_gpu_memory(int(cap))
    with redirect_stdout(StringIO()) as printed:
        if status := cli.main([*words, f"--device={device}"]):
            raise SystemExit(status)
    # Unlike getrusage's, this peak is not inherited from the parent.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    pool = gna.gpu_memory()
    memory = {"host": int(peak[1]) * 1024 / 1e9 if peak else np.nan}
    return json.loads(printed.getvalue()) | memory | {"gpu": (pool.used + pool.cached) / 1e9}


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scratch", type=Path, help="a folder with room for 26 GB")
    parser.set_defaults(threads=len(os.sched_getaffinity(0)))
    options = timing.start(parser)
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder, timing.scope(options.device):
        benchmark = Benchmark(options, Path(folder))
        for part in options.parts:
            try:
                print(
                    f"-- {part} took {timing.timed(getattr(benchmark, part))[0]:.0f} s", flush=True
                )
            except (Exception, SystemExit):
                benchmark.report("failed", True, traceback.format_exc())
    timing.publish(options, benchmark.results)
    sys.exit("failed" in benchmark.results)


if __name__ == "__main__":
    if sys.argv[2:3] == ["command"]:
        timing.serve({"command": command})
    else:
        main()
