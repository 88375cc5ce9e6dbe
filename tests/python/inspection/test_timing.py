import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import gna
from gna.inspection import place
from gna.inspection.minimum_cut import HOST, Flow, choose
from gna.inspection.timing import Cost


def calls(profile):
    return {kind: cost.calls for kind, cost in profile.kinds.items()}


def test_only_what_follows_the_varied_sources_runs_again():
    x, y = gna.Parameter("x", 1.0, bounds=(0, 1)), gna.variable(np.ones(100), "i")
    held = gna.exp(x)
    held.node.freeze()
    total = gna.sin(x) * gna.cos(y) + held
    assert calls(gna.profile(total, x, repeat=3)) == {"Sin": 3, "Multiply": 3, "Add": 3}
    everything = gna.profile(total, repeat=1)
    assert calls(everything) == {"Sin": 1, "Cos": 1, "Multiply": 1, "Add": 1}
    assert everything.kinds["Cos"].bytes == 2 * 800
    assert everything.nodes[total.node].seconds > 0
    assert (x.value, y.value.tolist()) == (1, [1] * 100)


def test_a_block_is_profiled_and_printed_as_text():
    output = gna.sin(gna.variable(1.0)).named("<b>")
    with gna.profile() as profile:
        output.evaluate()
        output.evaluate()
    assert calls(profile) == {"Sin": 1}
    assert "100.0%" in str(profile)
    assert "&lt;b&gt;" in profile._repr_html_()


def test_copies_are_counted(gpu):
    with gna.cuda:
        output = gna.exp(gna.sin(gna.variable(np.ones(100), "i")))
    total = gna.profile(gna.cos(output), repeat=3).total
    assert (total.to_device, total.to_host, total.copy_bytes) == (3, 3, 6 * 800)


@pytest.mark.parametrize("seed", range(40))
def test_the_chooser_finds_what_brute_force_finds(seed):
    random, nodes = np.random.default_rng(seed), range(8)
    times = {k: (random.integers(9), random.choice([*range(9), math.inf])) for k in nodes}
    flows = [Flow(HOST, [0, 1], 2, 0)]
    for k in nodes:
        consumers = [c for c in [*nodes[k + 1 :], HOST] if random.random() < 0.3]
        flows.append(Flow(k, consumers, *random.integers(4, size=2)))

    def seconds(gpu):
        up = [f.upload for f in flows if f.producer not in gpu and set(f.consumers) & gpu]
        down = [f.download for f in flows if f.producer in gpu and set(f.consumers) - gpu]
        return sum(up + down + [times[k][1] if k in gpu else times[k][0] for k in nodes])

    splits = (set(gpu) for size in range(9) for gpu in combinations(nodes, size))
    assert seconds(choose(times, flows)) == min(map(seconds, splits))


def test_a_cheap_node_stays_on_the_gpu_to_spare_a_large_copy(monkeypatch):
    x = gna.Parameter("x", 1.0)
    wave = gna.sin(gna.exp(x) * gna.constant(np.ones(1000), "i"))
    total = gna.cos(wave.rename({"i": "j"}).sum())
    made_up = {"Multiply": (3, 4), "Sin": (100, 5), "Sum": (3, 4), "Rename": (0, 0)}

    def time(workload, device):
        seconds = [made_up.get(node.kind, (1, 4))[device == "cuda"] for node in workload.nodes]
        costs = [Cost(1, s, 8 * bool(s), 0, 0, 0, 0) for s in seconds]
        return list(zip(workload.nodes, costs, strict=True))

    monkeypatch.setattr(place, "info", lambda: {"cuda_usable": True})
    monkeypatch.setattr(place, "_time", time)
    monkeypatch.setattr(place, "_time_copies", lambda repeat: lambda size: 1 + size // 1000)
    placement = gna.place(total)
    on_gpu = {node.kind for node, device in placement.devices.items() if device == "cuda"}
    assert on_gpu == {"Multiply", "Sin", "Rename", "Sum"}
    assert placement.seconds == {"chosen": 17, "cpu": 108, "cuda": 23}


def test_without_a_gpu_all_stays_on_the_cpu(monkeypatch):
    monkeypatch.setattr(place, "info", lambda: {"cuda_usable": False, "cuda_reason": "no driver"})
    with pytest.warns(RuntimeWarning, match="stay on the CPU.*no driver"):
        placement = gna.place(gna.sin(gna.variable(1.0)))
    assert list(placement.devices.values()) == ["cpu"]
    assert "Sin" in str(placement)


def test_large_work_is_placed_on_the_gpu_and_keeps_its_value(gpu, monkeypatch):
    x, points = gna.Parameter("x", 2.0), np.linspace(0, 1, 2**23)
    wave = gna.sin(x * gna.constant(points, "i"))
    total, small = wave.sum(), gna.cos(x)
    measure = place._time

    # Both devices run, but their pace is made up: a busy or instrumented GPU may be the slower.
    def time(workload, device):
        start, pace = {"cpu": (0, 1), "cuda": (1000, 0.01)}[device]
        costs = measure(workload, device)
        assert {node.device for node, _ in costs} == {device}
        assert all(cost.seconds > 0 for _, cost in costs if cost.bytes)
        return [(node, replace(cost, seconds=start + pace * cost.bytes)) for node, cost in costs]

    monkeypatch.setattr(place, "_time", time)
    gna.place([total, small], x, repeat=2)
    assert (wave.node.device, total.node.device, small.node.device) == ("cuda", "cuda", "cpu")
    assert total.value == pytest.approx(np.sin(2 * points).sum())
