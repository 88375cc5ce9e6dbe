"""The files of echoes, tracks and images, and `gna focus sar`."""

import json
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import sar_reference as reference
from PIL import Image
from sar_scenes import RADARSAT, gentle_flight, low_radar, noise

import gna
from gna import cli
from gna.models import sar
from gna.models.sar import picture

IQ = np.random.default_rng(0).integers(-100, 100, (301, 37, 2))
ECHOES = IQ[..., 0] + 1j * IQ[..., 1]
RADAR = low_radar()
TRACK = gentle_flight(RADAR, 1201)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, **arrays):
    if name.endswith(".h5"):
        with h5py.File(name, "w") as file:
            file.update(arrays)
    elif name.endswith(".npy"):
        np.save(name, *arrays.values())
    else:
        (np.savez_compressed if "packed" in name else np.savez)(name, **arrays)
    return name


FORMS = {
    "complex64": ECHOES.astype("c8"),
    "big-endian complex128": ECHOES.astype(">c16"),
    "complex by columns": np.asfortranarray(ECHOES, "c8"),
    "int8": IQ.astype("i1"),
    "big-endian int16 by columns": np.asfortranarray(IQ, ">i2"),
    "float16": IQ.astype("f2"),
    "records of Q and I": np.rec.fromarrays(
        IQ.transpose(2, 0, 1)[::-1], [("Q", "i2"), ("I", "i2")]
    ),
    "MATLAB's records": np.rec.fromarrays(IQ.transpose(2, 0, 1), [("real", "f4"), ("imag", "f4")]),
}


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "packed.npz", "a.h5"])
def test_echoes_are_read_in_every_stored_form(name):
    for form, stored in FORMS.items():
        echoes = sar.read_echoes(save(name, raw=stored, **({} if "npy" in name else {"t": TRACK})))
        assert echoes.dtype == ("c16" if "128" in form else "c8")
        np.testing.assert_array_equal(echoes, ECHOES, form)
        np.testing.assert_array_equal(echoes[123:200], ECHOES[123:200], form)
        del echoes


@pytest.mark.parametrize(
    ("dtype", "bias"), [("int8", None), (">i2", None), ("uint8", 127), ("c8", None)]
)
def test_a_headerless_file_is_read(dtype, bias):
    (ECHOES if dtype == "c8" else IQ + (bias or 0)).astype(dtype).tofile("a.raw")
    np.testing.assert_array_equal(
        sar.read_echoes("a.raw", samples=37, dtype=dtype, bias=bias), ECHOES
    )


def test_a_header_is_recognised_under_any_name():
    os.rename(save("a.npy", raw=ECHOES), "a.dat")
    np.testing.assert_array_equal(sar.read_echoes("a.dat"), ECHOES)
    with pytest.raises(gna.DataError, match="states its own shape"):
        sar.read_echoes("a.dat", samples=4, dtype="c8")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "packed.npz", "a.h5", "a.raw"])
@pytest.mark.parametrize("left", [100, -100])
def test_a_truncated_file_is_refused(name, left):
    given = {"samples": 37, "dtype": "c16"} if name == "a.raw" else {}
    ECHOES.tofile(name) if given else save(name, raw=ECHOES)
    os.truncate(name, left % os.path.getsize(name))
    with pytest.raises(gna.DataError, match=f"{name}: .*truncated"):
        sar.read_echoes(name, **given)


def test_a_file_that_shrinks_while_it_is_read_leaves_no_image():
    focusing = sar.Focusing(RADAR, sar.read_echoes(save("a.npy", raw=noise(4000, 16))), block=256)
    os.truncate("a.npy", 400_000)
    with pytest.raises(gna.DataError, match="a.npy: it was truncated"):
        focusing.save("image.slc")
    assert os.listdir() == ["a.npy"]


@pytest.mark.parametrize(
    ("arrays", "key", "cause"),
    [
        ({"hh": ECHOES, "vv": ECHOES}, None, "name the echoes with `key`; it has hh, vv"),
        ({"hh": ECHOES}, "HH", 'Did you mean "hh"'),
        ({"i": IQ[..., 0], "q": IQ[..., 1]}, None, "no complex matrix or I/Q pairs, but i"),
        ({"raw": IQ.reshape(301, -1)}, None, r"int64 of shape \(301, 74\)"),
        ({"raw": IQ.astype("u1")}, None, "need a `bias`.*127.5"),
        ({"raw": ECHOES.astype(object)}, None, "these are object"),
    ],
)
def test_a_file_whose_echoes_are_unclear_is_refused(arrays, key, cause):
    with pytest.raises(gna.DataError, match=f"a.npz: .*{cause}"):
        sar.read_echoes(save("a.npz", **arrays), key)


def test_a_track_with_times_is_read_and_interpolated_to_the_pulses():
    t = np.arange(-0.2, 1.5, 0.02)
    x, y, z = 90 * t, 0.1 * t**2, 300 + 0.05 * t**3
    np.savetxt(
        "nav.csv", np.c_[1000 * t, x, y, z], delimiter=",", header="Time (ms),X,Y,Z", comments=""
    )
    save("columns.npz", t=t, x=x, y=y, z=z)
    save("records.npy", track=np.rec.fromarrays([x, y, z, t], names="x,y,z,time"))
    save("group.h5", raw=ECHOES, **{"track/t": t, "track/x": x, "track/y": y, "track/z": z})
    t = np.arange(1201) / 1000
    for name in os.listdir():
        found = RADAR.check_track(sar.read_track(name), 1201)
        np.testing.assert_allclose(found, np.c_[90 * t, 0.1 * t**2, 300 + 0.05 * t**3], atol=1e-9)


def test_a_track_is_read_as_people_save_it():
    x, y, z = TRACK.T
    np.savetxt("bare.txt", TRACK)
    np.savetxt("noted.txt", TRACK, header="flight 7")
    np.savetxt("named.txt", np.c_[z, 0 * x, x, y], header="z time x y")
    np.savetxt("units.csv", TRACK, delimiter=",", header="X [m],Y [m],Z [m]", comments="")
    Path("german.csv").write_text(Path("units.csv").read_text().replace(",", ";").replace(".", ","))
    save("matrix.npy", track=TRACK)
    save("rows.npy", track=TRACK.T)
    save("records.npy", track=np.rec.fromarrays([z, y, x], names="z,y,x"))
    save("columns.npz", x=x, y=y, z=z, raw=ECHOES)
    save("scene.h5", track=TRACK, raw=ECHOES)
    save("group.h5", raw=ECHOES, **{"track/x": x, "track/y": y, "track/z": z})
    for name in os.listdir():
        np.testing.assert_array_equal(sar.read_track(name), TRACK, name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,lon,alt\n1,2,3\n", "no header line with the columns x, y, z"),
        ("0 1 2 3\n4 5 6 7\n", "4 columns"),
        ("x,y,z\n1,2,3\n4,5\n", "line 3"),
        ("x,y,z\n1,nan,3\n", "row 1, column 2 is nan"),
        ("", "empty"),
    ],
)
def test_an_unclear_track_is_refused(text, cause):
    Path("track.csv").write_text(text)
    with pytest.raises(gna.DataError, match=f"track.csv: .*{cause}"):
        sar.read_track("track.csv")


def test_a_radar_is_written_and_read_back():
    RADAR.save("radar.yaml")
    assert sar.read_radar("radar.yaml") == RADAR
    text = Path("radar.yaml").read_text()
    for old, new, cause in [
        ("version: 1", "version: 2", "version 2"),
        ("prf", "PRF", 'unknown key "PRF"'),
        ("prf: 1000.0", "prf: 1 kHz", "`prf` must be a finite number"),
    ]:
        Path("radar.yaml").write_text(text.replace(old, new))
        with pytest.raises(gna.DataError, match=f"radar.yaml: .*{cause}"):
            sar.read_radar("radar.yaml")


def test_a_simulation_written_in_pieces_is_the_whole_one(monkeypatch):
    monkeypatch.setattr("gna.models.sar.simulation._SAMPLES_TO_WRITE", 5000)
    scene = RADAR, [sar.Target(60, 480, 1j)], TRACK, 50
    sar.write_simulation("scene.h5", *scene)
    assert reference.error_db(sar.read_echoes("scene.h5"), sar.simulate_echoes(*scene)) < -130


def focus(*arguments, device="cpu"):
    words = ["focus", "sar", *map(str, arguments), "--device", device, "--json", "result.json"]
    assert cli.main(words) == 0
    return json.loads(Path("result.json").read_text())


@pytest.fixture
def scene():
    echoes = sar.simulate_echoes(RADAR, [sar.Target(70, 480)], TRACK, 53) + noise(1201, 53) / 10
    echoes[600:603] = 0
    RADAR.save("radar.yaml")
    np.savetxt("track.txt", TRACK)
    return echoes, [save("echoes.npy", raw=echoes), "--radar", "radar.yaml", "--track", "track.txt"]


def test_the_command_writes_the_image_in_each_format(device, scene, capsys):
    echoes, words = scene
    np.savetxt("gain.txt", gain := np.linspace(1, 2, 53))
    expected = reference.image(RADAR, echoes, TRACK, gain={"range": gain})
    for name in ("image.npy", "image.h5", "image.slc"):
        result = focus(*words, "--range-gain", "gain.txt", "--out", name, device=device)
    assert "1201 pulses of 53 samples, 3 of them blank" in capsys.readouterr().out
    power = abs(expected) ** 2
    assert result["contrast"] == pytest.approx(power.std() / power.mean(), rel=1e-4)

    header = dict(line.split(" = ") for line in Path("image.hdr").read_text().splitlines()[1:])
    assert [header[key] for key in ("data type", "byte order", "bands")] == ["6", "0", "1"]
    envi = np.fromfile("image.slc", "<c8").reshape(int(header["lines"]), int(header["samples"]))
    with h5py.File("image.h5") as file:
        assert file.attrs["version"] == 1
        stored, facts = file["image"][:], dict(file["image"].attrs)
    for image in (np.load("image.npy"), stored, envi):
        assert image.dtype == np.complex64 and reference.error_db(image, expected) < -80
    line = abs(stored).max(axis=1).argmax()
    assert facts["first_x"] + line * facts["line_spacing"] == pytest.approx(70, abs=0.36)


def test_the_picture_of_blocks_shows_the_target_where_it_is(scene, monkeypatch):
    saved, save_figure = [], picture.save_figure
    monkeypatch.setattr(
        picture,
        "save_figure",
        lambda figure, *rest, **options: (
            saved.append(figure),
            save_figure(figure, *rest, **options),
        ),
    )
    result = focus(*scene[1], "--block", 256, "--picture", "a.png", "--precision", "float64")
    [figure] = saved
    axes = figure.axes[0]
    [image] = axes.images
    level, (left, right, bottom, top) = image.get_array(), image.get_extent()
    assert result["blocks"] > 1 and level.shape == (301, 53)
    line, sample = (np.array(np.unravel_index(level.argmax(), level.shape)) + 0.5) / level.shape
    assert top + line * (bottom - top) == pytest.approx(70, abs=0.4)
    assert left + sample * (right - left) == pytest.approx(480, abs=0.7)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("closest range (m)", "x, along the track (m)")
    assert Image.open("a.png").size > (53, 301)


@pytest.mark.parametrize("centroid", [0, 1201.16, -798.84])
def test_the_command_refuses_a_centroid_that_the_echoes_contradict(scene, capsys, centroid):
    low_radar(doppler_centroid=centroid).save("radar.yaml")
    assert cli.main(["focus", "sar", *scene[1], "--out", "image.npy"]) == 2
    assert re.search(r"their Doppler centroid is 20\d Hz", capsys.readouterr().err)
    assert not Path("image.npy").exists()
    assert focus(*scene[1], "--trust-doppler")["radar"]["doppler_centroid"] == centroid


def test_the_command_measures_the_doppler_centroid(scene):
    low_radar(doppler_centroid=0).save("radar.yaml")
    result = focus(*scene[1], "--estimate-doppler")
    assert result["radar"]["doppler_centroid"] == pytest.approx(RADAR.doppler_centroid, abs=15)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("echoes.npy", "needs --radar"),
        ("missing.npy --radar radar.yaml", "missing.npy: no such file"),
        ("track.txt --radar radar.yaml", "If it is headerless"),
        ("blank.npy --radar radar.yaml --out image.npy", "blank.npy: every pulse is blank"),
        ("echoes.npy --radar radar.yaml --out echoes.npy", "would be overwritten"),
        ("echoes.npy --radar radar.yaml --out image.tif", "must end in one of .npy"),
        ("echoes.npy --radar radar.yaml --out echoes.slc", "echoes.hdr describes another file"),
        ("echoes.npy --radar radar.yaml --memory 4", "such as 4GB"),
        ("--track track.txt", "goes with a file of echoes"),
    ],
)
def test_a_mistake_in_the_command_is_named_and_writes_nothing(scene, capsys, words, cause):
    save("blank.npy", raw=0 * ECHOES)
    Path("echoes.hdr").write_text("ENVI\n")
    before = set(os.listdir())
    assert cli.main(["focus", "sar", *words.split(), "--device", "cpu"]) == 2
    assert cause in capsys.readouterr().err
    assert set(os.listdir()) == before


@pytest.mark.slow
def test_without_a_file_it_prints_the_figures_of_nine_targets(capsys):
    targets = focus()["targets"]
    assert [t["azimuth"]["width"] for t in targets] == pytest.approx([0.532] * 9, rel=0.02)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [f"{t['range']['pslr']:.2f}" for t in targets] == [r[7] for r in rows[-10:-1]]


def test_the_command_focuses_english_bay(english_bay):
    Path("radar.yaml").write_text("".join(f"{key}: {x:g}\n" for key, x in RADARSAT.items()))
    result = focus(english_bay, "--radar", "radar.yaml")
    assert result["entropy"] == pytest.approx(12.108, abs=0.01)
    assert result["contrast"] == pytest.approx(30.8, abs=0.5)
