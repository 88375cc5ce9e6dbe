import shutil
import signal

import pytest

import gna


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        given = item.callspec.params.values() if hasattr(item, "callspec") else ()
        on_cuda = any(isinstance(value, str) and value == "cuda" for value in given)
        if on_cuda or "gpu" in getattr(item, "fixturenames", ()):
            item.add_marker("gpu")


@pytest.fixture(autouse=True, scope="session")
def ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored, which their children inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def gpu():
    info = gna.info()
    if not info["cuda_usable"]:
        pytest.skip(f"needs a GPU: {info['cuda_reason']}")


@pytest.fixture
def graphviz():
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Runs the test once within each device's scope."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    with getattr(gna, request.param):
        yield request.param


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
