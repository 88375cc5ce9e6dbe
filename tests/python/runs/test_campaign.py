"""The engine behind toy fits: chunks, rounds, files and shards, with a job that only counts."""

import errno
import os
import pickle
import shutil
from dataclasses import dataclass, field

import h5py
import numpy as np
import pytest

import gna
from gna.inference import merge
from gna.runs import writer
from gna.runs.campaign import Campaign
from gna.runs.fingerprint import fingerprint


def counting(seen=(9.0, 12.0), shape=(1.0, 1.2), value=10.0, fix=None, call=None, **knowledge):
    rate = gna.Parameter("rate", value, **knowledge)
    scale = gna.Parameter("scale", 1.0, sigma=0.1)
    data = gna.variable(np.array(seen), "bin")
    mean = rate * scale * gna.constant(np.array(shape), "bin", "shape")
    mean = gna.call(call, mean) if call else mean
    statistic = gna.poisson(mean, data) + gna.pulls([x for x in (rate, scale) if x.sigma])
    return gna.Model(mean, data, statistic, [rate, scale], fix=fix)


@dataclass
class Label:
    """Each row tells which toy it is of."""

    chunk: int = 7
    stop_at: int = -1
    seen: list = field(default_factory=list)
    dtype = np.dtype([("label", "<f8"), ("twice", "<i4", (2,))])

    def prepare(self, device):
        def work(points, toys):
            if len(self.seen) == self.stop_at:
                raise KeyboardInterrupt
            self.seen.append(list(zip(points.tolist(), toys.tolist(), strict=True)))
            return {"label": 1000.0 * points + toys, "twice": np.column_stack([toys, toys])}

        return work, self.chunk

    @property
    def toys(self):
        return [toy for chunk in self.seen for toy in chunk]


def labels(count, job=None, model=None, seed=1, kind="labels", points=(0,), **where):
    with Campaign(kind, model or counting(), {"seed": seed}, count=count, **where) as campaign:
        blocks = campaign.run(job or Label(), [(point, range(count)) for point in points])
        return [label for rows in blocks for label in rows["label"].tolist()]


def stored(path):
    with h5py.File(path) as file:
        return file["toys"][: file["committed"]["rows"]]["label"].tolist()


def restore(run):
    return [label for rows in run.rows() for label in rows["label"].tolist()]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(merge.KINDS, "labels", restore)


def test_a_chunk_has_toys_of_several_points():
    job = Label(chunk=4)
    assert labels(3, job, points=[5, 2]) == [5000, 5001, 5002, 2000, 2001, 2002]
    assert job.seen == [[(5, 0), (5, 1), (5, 2), (2, 0)], [(2, 1), (2, 2)]]


@pytest.mark.parametrize("stop_at", [0, 1, 3, 9])
def test_rounds_that_are_resumed_take_the_same_decisions(stop_at):
    def rounds(job, out):
        with Campaign("labels", counting(), {"seed": 1}, count=99, out=out) as campaign:
            luck = campaign.remember(lambda: {"luck": len(job.seen) + job.chunk})["luck"]
            sums, active = dict.fromkeys(range(4), 0.0), range(4)
            for first in range(0, 99, 9):
                for rows in campaign.run(job, [(k, range(first, first + 9)) for k in active]):
                    for row in rows:
                        sums[row["point"]] += row["label"]
                active = [k for k in active if sums[k] < 40_000]
        return sums, int(luck)

    whole, first, second = Label(), Label(stop_at=stop_at), Label(chunk=5)
    expected = rounds(whole, None)
    with pytest.raises(KeyboardInterrupt, match="toys are in run.h5"):
        rounds(first, "run.h5")
    assert rounds(second, "run.h5") == expected
    assert sorted(first.toys + second.toys) == sorted(whole.toys)
    assert gna.load_run("run.h5") == sorted(1000 * point + toy for point, toy in whole.toys)


def test_a_larger_count_extends_a_file_and_a_smaller_one_only_reads_it():
    labels(10, out="run.h5")
    more, fewer = Label(), Label()
    assert labels(500, more, out="run.h5") == list(range(500))
    assert labels(20, fewer, out="run.h5") == list(range(20))
    assert (more.toys, fewer.toys) == ([(0, toy) for toy in range(10, 500)], [])
    with h5py.File("run.h5") as file:
        assert file["toys"]["twice"].tolist() == [[toy, toy] for toy in range(500)]
        assert [file.attrs[k] for k in ("version", "seed", "count")] == [1, 1, 500]
    assert os.listdir() == ["run.h5"]


def test_a_file_is_read_while_it_grows_and_has_one_writer():
    with Campaign("labels", counting(), {"seed": 1}, count=200, out="run.h5") as campaign:
        for rows in campaign.run(Label(), [(0, range(200))]):
            assert stored("run.h5") == gna.load_run("run.h5") == list(range(rows["toy"][-1] + 1))
        os.symlink("run.h5", "link.h5")
        with pytest.raises(gna.Error, match="link.h5 already has a writer"):
            labels(300, out="link.h5")


def test_a_write_that_fails_at_any_step_loses_nothing_that_was_finished(monkeypatch):
    """Half of the failing write reaches the disk, as in a crash."""
    real, model, failures = os.pwrite, counting(), 0
    while True:
        left, finished = [failures], []

        def write(descriptor, data, offset, left=left):
            left[0] -= 1
            if left[0] < 0:
                real(descriptor, data[: len(data) // 32 * 16], offset)
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(descriptor, data, offset)

        with monkeypatch.context() as patch:
            patch.setattr(os, "pwrite", write)
            patch.setattr(writer, "GROWTH", 1)
            try:
                with Campaign("labels", model, {"seed": 1}, count=20, out="run.h5") as campaign:
                    for rows in campaign.run(Label(), [(0, range(20))]):
                        finished += rows["label"].tolist()
                break
            except gna.Error as error:
                assert "cannot write run.h5: No space left" in str(error)
        assert os.listdir() in ([], ["run.h5"])
        assert (stored("run.h5") if os.listdir() else []) == finished
        assert labels(20, model=model, out="run.h5") == stored("run.h5") == list(range(20))
        os.remove("run.h5")
        failures += 2
    assert failures > 10


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("by", ["toy", "point"])
def test_shards_merge_into_the_whole_run(by, first):
    run = {"points": range(4), "shard_by": by}
    files = [f"{k}.h5" for k in range(3)]
    for count in (10, 200):
        for k, out in enumerate(files):
            labels(count, shard=f"{k + first}/3", out=out, **run)
        assert gna.merge(files[::-1], out="all.h5") == stored("all.h5") == labels(count, **run)


def test_a_run_on_a_merged_file_computes_the_missing_shard():
    for k in (0, 2):
        labels(30, shard=(k, 3), out=f"{k}.h5")
    gna.merge(["0.h5", "2.h5"], out="all.h5")
    job = Label()
    assert labels(30, job, out="all.h5") == gna.load_run("all.h5") == list(range(30))
    assert job.toys == [(0, toy) for toy in range(1, 30, 3)]
    with pytest.raises(gna.DataError, match="all.h5 has 10 toys that would be lost"):
        gna.merge(["0.h5", "2.h5"], out="all.h5")
    assert len(stored("all.h5")) == 30


def test_overlapping_toys_and_other_runs_are_not_merged():
    labels(30, shard="1/2", out="a.h5")
    labels(30, shard="0/3", out="b.h5")
    labels(30, shard="0/2", out="c.h5", seed=2)
    labels(30, shard="0/2", out="d.h5", model=counting(seen=(9, 13)))
    for other, message in {
        "a.h5": "a.h5 and a.h5 overlap: both have toy 1",
        "b.h5": "a.h5 and b.h5 overlap: both have toy 3",
        "c.h5": r"c.h5 was made with a different seed setting \(2, not 1\)",
        "d.h5": "d.h5 was made with different data",
        "e.h5": "e.h5: no such file",
    }.items():
        with pytest.raises(gna.DataError, match=message):
            gna.merge(["a.h5", other], out="all.h5")
    assert sorted(os.listdir()) == ["a.h5", "b.h5", "c.h5", "d.h5"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "different seed"),
        ({"kind": "other"}, "another kind of run"),
        ({"shard": "1/2"}, "holds a whole run, and this is shard 1/2"),
        ({"model": {"seen": (9, 13)}}, 'different data .the data of "model"'),
        ({"model": {"shape": (1, 1.2000001)}}, 'different model .the node "shape"'),
        ({"model": {"value": 11.0}}, 'different model .the .* "rate"'),
        ({"model": {"bounds": (0, None)}}, 'different model .the parameter "rate"'),
        ({"model": {"sigma": 1.0}}, "different model .its graph"),
        ({"model": {"fixed": True}}, "different model .its graph"),
        ({"model": {"fix": {"scale": 1.0}}}, "different model"),
    ],
)
def test_the_file_of_another_run_is_refused_and_left_alone(change, message, tmp_path):
    labels(10, out="run.h5")
    before = (tmp_path / "run.h5").read_bytes()
    with pytest.raises(gna.DataError, match=f"run.h5 .*{message}"):
        labels(20, out="run.h5", **change | {"model": counting(**change.get("model", {}))})
    assert (tmp_path / "run.h5").read_bytes() == before


def test_a_file_that_is_foreign_newer_or_damaged_is_refused_and_left_alone(tmp_path):
    labels(100, out="good.h5")
    whole = (tmp_path / "good.h5").read_bytes()
    (tmp_path / "text.h5").write_text("notes\n")
    (tmp_path / "short.h5").write_bytes(whole[:-100])
    with h5py.File("foreign.h5", "w") as file:
        file["toys"] = [1, 2]
    with h5py.File(shutil.copy("good.h5", "newer.h5"), "r+") as file:
        file.attrs["version"] = 2
    with h5py.File(shutil.copy("good.h5", "edited.h5"), "r+") as file:
        file["toys"][5, "label"] = -1.0
    with h5py.File(shutil.copy("good.h5", "reseeded.h5"), "r+") as file:
        file.attrs["settings"] = '{"seed": 2}'
    for name, message in {
        "reseeded.h5": "damaged",
        "text.h5": "not the file of a gna run",
        "foreign.h5": "not the file of a gna run",
        "short.h5": "damaged",
        "edited.h5": "damaged",
        "newer.h5": "format version 2.*Upgrade",
    }.items():
        before = (tmp_path / name).read_bytes()
        for use in (
            gna.load_run,
            lambda out: labels(200, out=out),
            lambda out: gna.merge(["good.h5"], out=out),
        ):
            with pytest.raises(gna.DataError, match=f"{name}:? .*{message}"):
                use(name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "number of toys must be from 1"),
        ({"count": 2**32 + 1}, "number of toys must be from 1"),
        ({"count": 1e3}, "whole number"),
        ({"seed": -1}, "seed must be from 0"),
        ({"shard": "3/2"}, "A shard is I/N"),
        ({"shard": "0/0"}, "A shard is I/N"),
        ({"shard": 1}, "A shard is I/N"),
        ({"device": "gpu"}, '"cpu" or "cuda"'),
        ({"out": "absent/run.h5"}, "no folder"),
        ({"out": "."}, "not a regular file"),
        ({"client": 8786}, "distributed.Client or a scheduler's address"),
    ],
)
def test_a_mistaken_argument_is_named(arguments, message):
    if "client" in arguments:
        pytest.importorskip("distributed")
    with pytest.raises(gna.Error, match=message):
        labels(**{"count": 5} | arguments)


def test_a_fingerprint_ignores_devices_names_and_rounding(device):
    rough = counting(shape=np.nextafter([1.0, 1.2], 2))
    rough.statistic.named("total")
    with gna.cpu:
        original = fingerprint(counting())
    for model in (rough, pickle.loads(pickle.dumps(counting()))):
        assert fingerprint(model).difference(original) is None


def test_a_fingerprint_notices_one_count_in_a_long_array_and_a_swap():
    seen = np.random.default_rng(1).poisson(1e5, 100_000).astype(float)
    original = fingerprint(counting(seen, np.ones_like(seen)))
    more, swapped = seen.copy(), seen.copy()
    more[77_777] += 1
    swapped[[10, 11]] = seen[[11, 10]]
    for other in (more, swapped):
        assert "different data" in fingerprint(counting(other, seen**0)).difference(original)


def test_a_fingerprint_judges_a_python_function_by_its_results():
    original = fingerprint(counting(shape=(1, 1), call=lambda x: x * x / 10))
    assert not fingerprint(counting(shape=(1, 1), call=lambda y: y**2 / 10)).difference(original)
    assert "computes" in fingerprint(counting(shape=(1, 1), call=lambda x: +x)).difference(original)
