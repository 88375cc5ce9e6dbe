import json
import os
import shutil
from pathlib import Path

import pytest
from dayabay_data_official import get_path_data

from gna import cli
from gna.models import dayabay, stt


@pytest.fixture(scope="session")
def nominal():
    """The default model on the CPU. Tests must leave its parameters alone."""
    return dayabay.build()


@pytest.fixture(scope="session")
def headline(nominal):
    return nominal.fit()


@pytest.fixture
def copy_of_data(tmp_path):
    """Gives a copy of one format's folder that a test may edit."""

    def copy(kind="npz"):
        return shutil.copytree(get_path_data(kind), tmp_path / "my data")

    return copy


@pytest.fixture(scope="session")
def straw_data():
    """The folder with PandaRoot's tube tables and events, which may not be redistributed."""
    default = Path(__file__).parents[3] / "shared/data/stt"
    found = Path(os.environ.get("GNA_STT_DATA", default))
    if not (found / "TubeCoordinates.csv").is_file():
        pytest.skip("needs PandaRoot's straw tube sample; set GNA_STT_DATA to its folder")
    return found


@pytest.fixture(scope="session")
def straw_sample(straw_data):
    """The real geometry, and the hits and truth of the sample's events that have any."""
    tables = (straw_data / name for name in ("TubeCoordinates.csv", "TubeNeighbors.csv"))
    geometry = stt.read_geometry(*tables)
    return geometry, *stt.read_hits(straw_data / "HitCoordinates_ev0-99.csv.gz", geometry)


@pytest.fixture(scope="session")
def mpd_events():
    """The files of five simulated MPD events, which may not be redistributed."""
    default = Path(__file__).parents[3] / "shared/data/tpc"
    folder = Path(os.environ.get("GNA_TPC_DATA", default))
    if not (files := sorted(folder.glob("event_*_space_points.txt.gz"))):
        pytest.skip("needs the MPD sample of space points; set GNA_TPC_DATA to its folder")
    return files


@pytest.fixture(scope="session")
def english_bay():
    """The file of RADARSAT-1's echoes of Vancouver, which may not be redistributed."""
    default = Path(__file__).parents[3] / "shared/data/sar"
    path = Path(os.environ.get("GNA_SAR_DATA", default)) / "radarsat1_english_bay.npz"
    if not path.is_file():
        pytest.skip("needs RADARSAT-1's echoes of English Bay; set GNA_SAR_DATA to their folder")
    return path


@pytest.fixture(scope="session")
def neutrino_data():
    """The folder with the files that the neutrino experiments would download."""
    default = Path(__file__).parents[3] / "shared/data/neutrino"
    found = Path(os.environ.get("GNA_NEUTRINO_DATA", default))
    if not (found / "minos/dataRelease.root").is_file():
        pytest.skip("needs the neutrino experiments' files; set GNA_NEUTRINO_DATA to their folder")
    return found


@pytest.fixture
def report(tmp_path):
    """Runs a command that must succeed, and gives its JSON."""

    def run(*words):
        assert cli.main([*map(str, words), "--json", str(tmp_path / "report.json")]) == 0
        return json.loads((tmp_path / "report.json").read_text())

    return run
