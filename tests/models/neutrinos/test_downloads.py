"""Fetching the experiments' files, from a server of the test's own."""

import csv
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import gna
from gna import cli
from gna.models.neutrinos import data

CONTENT = b"energy,counts\n" + b"1,2\n" * 50
HASHED = data.Download(
    "minos/a.csv", "who/what/0123/a.csv", 214, hashlib.sha256(CONTENT).hexdigest()
)
UNHASHED = data.Download("minos/b.csv", "who/what/0123/b.csv", 214, None)


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body, promised = self.server.files.get(self.path[-5:], (b"", 0))
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(promised))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GNA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache/neutrino"


@pytest.fixture
def server(cache, monkeypatch):
    monkeypatch.setattr(data, "downloads", lambda: {x.name: x for x in (HASHED, UNHASHED)})
    with HTTPServer(("127.0.0.1", 0), Files) as running:
        running.asked, running.files = [], dict.fromkeys(("a.csv", "b.csv"), (CONTENT, 214))
        monkeypatch.setenv("GNA_DATA_MIRROR", f"http://127.0.0.1:{running.server_port}")
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_files_are_downloaded_once_from_their_commit(server, cache, capsys):
    for _ in range(2):
        assert data.folder_with(["minos/"], None) == cache
    assert server.asked == ["/who/what/0123/a.csv", "/who/what/0123/b.csv"]
    assert (cache / "minos/a.csv").read_bytes() == CONTENT
    assert capsys.readouterr().err.count("downloading 2 files") == 1


@pytest.mark.parametrize(
    ("name", "served", "message"),
    [
        ("a.csv", (CONTENT[:100], 214), "cut"),
        ("b.csv", (CONTENT[:100], 214), "cut"),
        ("b.csv", (CONTENT[:100], 100), "cut or changed, since it has 100 bytes in place of 214"),
        ("a.csv", (CONTENT.replace(b"2", b"3"), 214), "cut or changed, since its SHA-256"),
        ("a.csv", (b"", 0), "answered 404"),
    ],
)
def test_a_cut_or_changed_file_is_refused_and_not_kept(server, cache, name, served, message):
    server.files[name] = served
    with pytest.raises(gna.DataError, match=f"cannot download minos/{name} .*{message}"):
        data.folder_with(["minos/"], None)
    assert {x.name for x in cache.rglob("*") if x.is_file()} <= {"a.csv"} - {name}
    server.files[name] = CONTENT, 214
    assert (data.folder_with(["minos/"], None) / "minos" / name).read_bytes() == CONTENT


def test_a_file_that_was_damaged_in_the_cache_is_fetched_again(server, cache):
    data.folder_with(["minos/"], None)
    (cache / "minos/a.csv").write_bytes(CONTENT.replace(b"2", b"3"))
    data.folder_with(["minos/"], None)
    assert (cache / "minos/a.csv").read_bytes() == CONTENT and len(server.asked) == 3


def test_without_a_connection_the_message_says_which_files_go_where(cache, monkeypatch, capsys):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GNA_DATA_MIRROR", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert cli.main(["fit", "global"]) == 2
    message = capsys.readouterr().err
    assert "there is no connection" in message and f"Put these files into {cache}" in message
    for name in (
        "minos/dataRelease.root",
        "kamland_2013/efficiency.csv",
        "solar_model/pp_shape.csv",
    ):
        assert name in message and data.downloads()[name].origin in message


def test_a_users_folder_is_never_filled_from_the_network(server, tmp_path):
    (own := tmp_path / "own/minos").mkdir(parents=True)
    (own / "a.csv").write_text("mine")
    with pytest.raises(gna.DataError, match="lacks these files(.|\n)*minos/b.csv"):
        data.folder_with(["minos/"], own.parent)
    with pytest.raises(gna.DataError, match="Give the one above it"):
        data.folder_with(["minos/"], own)
    with pytest.raises(gna.DataError, match="is no folder"):
        data.folder_with(["minos/"], own / "a.csv")
    assert not server.asked


def test_the_list_of_downloads_is_that_of_the_real_files(neutrino_data):
    with open(neutrino_data / "FILES.csv") as listing:
        listed = {row["file"]: row for row in csv.DictReader(listing)}
    for name, download in data.downloads().items():
        assert download.origin == "{repository}/{commit}/{path}".format(**listed[name])
        assert (download.sha256 or "") == listed[name]["sha256"]
        assert not download.flaw(neutrino_data / name)
