import os
import shutil
from pathlib import Path

import pytest
from dayabay_data_official import get_path_data

from gna.models import dayabay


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
