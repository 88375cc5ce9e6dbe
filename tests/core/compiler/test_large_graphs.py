"""Models that a Python loop wires: their fits and errors are exact, and their plans stay small."""

import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from exact_fits import assert_exact, plan_of

import gna


def prey(a, b, c, d, count=60):
    """Lotka and Volterra's equations by the classical Runge-Kutta method."""
    state, h, found = (10.0, 5.0), 5 / count, []

    def slope(by=0.0, along=(0, 0)):
        u, v = (y + by * k for y, k in zip(state, along, strict=True))
        return a * u - b * u * v, d * u * v - c * v

    for _ in range(count):
        k4 = slope(h, k3 := slope(h / 2, k2 := slope(h / 2, k1 := slope())))
        state = [y + h / 6 * (k1[j] + 2 * k2[j] + 2 * k3[j] + k4[j]) for j, y in enumerate(state)]
        found.append(state[0])
    return found[::4]


def test_a_stepped_equation_has_exact_errors_from_few_steps():
    truth = 1.0, 0.1, 1.5, 0.075
    data = np.array(prey(*truth)) + np.random.default_rng(0).normal(0, 0.3, 15)
    free = [gna.Parameter(name, value) for name, value in zip("abcd", truth, strict=True)]
    statistic = gna.chi2(gna.stack(prey(*free), "t"), data, 0.09)
    assert_exact(
        gna.fit(statistic, free), lambda x: ((np.array(prey(*x)) - data) ** 2).sum() / 0.09
    )
    assert plan_of(statistic, free).count("Chain") < 40  # for 3,000 nodes


def damped(library, y, a, b):
    for _ in range(120):
        y = y + 0.02 * (library.sin(a * y) / (1 + y * y) - b * library.tanh(y))
    return y


@pytest.mark.parametrize("as_array", [False, True])
def test_a_recurrence_on_arrays_has_exact_errors(as_array):
    start = np.linspace(0.1, 2, 30)
    data = damped(np, start, 1.2, 0.3) + np.random.default_rng(1).normal(0, 0.05, 30)
    a = gna.Parameter("a", [1.1], axes="one") if as_array else gna.Parameter("a", 1.1)
    b = gna.Parameter("b", 0.35)
    y = damped(gna, gna.constant(start, "i"), a.sum() if as_array else a, b)
    statistic = (((y - gna.constant(data, "i")) / 0.05) ** 2).sum()
    assert "Chain" in plan_of(statistic, [a, b])
    assert_exact(
        gna.fit(statistic, [a, b]), lambda x: (((damped(np, start, *x) - data) / 0.05) ** 2).sum()
    )


def test_a_batch_of_recurrences_matches_its_single_fits():
    start = np.linspace(0.1, 2, 30)
    data = damped(np, start, 1.2, 0.3) + np.random.default_rng(2).normal(0, 0.05, (5, 30))
    free = [gna.Parameter("a", 1.1), gna.Parameter("b", 0.35)]
    y = damped(gna, gna.constant(start, "i"), *free)
    batch = gna.fit(((y - gna.constant(data, ["toy", "i"])) ** 2).sum("i") * 400, free)
    single = gna.fit(((y - gna.constant(data[3], "i")) ** 2).sum("i") * 400, free)
    assert batch.values["a"][3] == pytest.approx(single.values["a"], abs=1e-4)
    assert batch.errors["b"][3] == pytest.approx(single.errors["b"], rel=1e-3)


def test_recurrences_along_axes_of_one_name_and_two_sizes_stay_apart():
    free = [gna.Parameter("a", 1.1), gna.Parameter("b", 0.35)]
    starts = [np.linspace(0.1, 2, count) for count in (7, 9)]

    def total(library, array, *x):
        residuals = [
            damped(library, array(y), *x) - array(damped(np, y, 1.2, 0.3) + 0.01) for y in starts
        ]
        return sum((100 * r * r).sum() for r in residuals)

    result = gna.fit(total(gna, lambda y: gna.constant(y, "i"), *free), free)
    assert_exact(result, lambda x: total(np, np.asarray, *x))


def test_a_branch_that_a_recurrence_does_not_choose_may_be_nan():
    """y -> a sqrt(y) has the fixed point a^2, and the negative entries stay where they are."""
    a = gna.Parameter("a", 1.9)
    y = gna.constant([-1.0, 1.0, 3.0], "i")
    for _ in range(60):
        y = gna.where(y > 0, a * gna.sqrt(y), y)
    result = gna.fit(gna.chi2(y, [-1.0, 4.0, 4.0], 1.0), [a])
    assert result.values["a"] == pytest.approx(2, abs=1e-4)
    assert result.errors["a"] == pytest.approx(32**-0.5, rel=1e-3)


def test_a_recurrence_rounds_each_product_before_a_comparison():
    """49 * (1 / 49) - 1 is 2^-53 below 0, but closer to it in a fused multiply-add."""
    a = gna.Parameter("a", 0.0)
    y = 0 * a + 49
    for _ in range(40):
        y = y + 0 * gna.sin(y) * a
    exact = gna.where(y * (1 / y) - 1 <= -(2.0**-53), 1.0, 0.0)
    result = gna.fit(gna.sin(exact) ** 2 + a * a, [a])
    assert result.statistic == pytest.approx(np.sin(1) ** 2)


def test_the_slope_of_a_recurrence_of_choices_grows_as_its_length():
    def flops(count):
        a, y = gna.Parameter("a", 0.9), gna.constant(np.linspace(-1, 1, 8), "i")
        for _ in range(count):
            y = gna.maximum(y + a * y / count, 0.0)
        slope = gna.gradient(y.sum(), [a])
        assert slope.data == pytest.approx((1 + 0.9 / count) ** (count - 1) * 16 / 7)
        return float(re.search(r"(\S+) flops,", gna.plan(slope, [a]).explain())[1])

    assert flops(40) < 4.4 * flops(10)


def peaks(library, x, heights, width):
    total = 3 + 0 * x
    for k, height in enumerate(heights):
        total = total - height * library.exp(-(((x - k) / width) ** 2))
    return total


def test_like_terms_are_computed_along_an_axis():
    x = np.linspace(0, 30, 150)
    data = peaks(np, x, np.ones(30), 0.4) + np.random.default_rng(3).normal(0, 0.1, x.size)
    free = [gna.Parameter("width", 0.42), *(gna.Parameter(f"h{k}", 1.0) for k in range(30))]
    statistic = gna.chi2(peaks(gna, gna.constant(x, "i"), free[1:], free[0]), data, 0.01)
    assert_exact(
        gna.fit(statistic, free), lambda p: ((peaks(np, x, p[1:], p[0]) - data) ** 2).sum() / 0.01
    )
    assert re.search(r"#like0: (29|30)\b", plan_of(statistic, free))


def test_unlike_terms_and_terms_that_others_read_keep_their_values():
    x = np.linspace(0, 1, 50)
    data = np.random.default_rng(4).normal(size=50)

    def total(library, array, a, b):
        terms = [library.sin(a * array(x) + k) * b / (k + 1) for k in range(70)]
        terms[33] = a * a
        y = sum(terms) + terms[5] * terms[60] + sum(library.cos(b) for _ in range(30)) / 30
        return ((y - array(data)) ** 2).sum() + (a - 1) ** 2 + (b - 1) ** 2

    free = [gna.Parameter("a", 1.0), gna.Parameter("b", 1.0)]
    result = gna.fit(total(gna, lambda y: gna.constant(y, "i"), *free), free)
    assert_exact(result, lambda p: total(np, np.asarray, *p))


def resonances(count, events):
    rng = np.random.default_rng(2)
    masses = np.linspace(0.6, 1.55, count)
    samples = [
        (rng.uniform(0.1, 3, n), rng.uniform(-1, 1, (count, n))) for n in (2 * events, events)
    ]

    def likelihood(library, array, p):
        found = []
        for (s, angles), axis in zip(samples, ("simulated", "event"), strict=True):
            real, imaginary = 1, 0
            for k, m in enumerate(masses):
                wave = angles[k] / (m**2 - s - 0.15j * m)
                u, v = array(wave.real, axis), array(wave.imag, axis)
                real = real + (p[2 * k] * u - p[2 * k + 1] * v)
                imaginary = imaginary + (p[2 * k] * v + p[2 * k + 1] * u)
            found.append(real**2 + imaginary**2)
        return 2 * events * library.log(found[0].sum()) - 2 * library.log(found[1]).sum()

    free = [gna.Parameter(f"p{k}", 0.01) for k in range(2 * count)]
    return likelihood(gna, gna.constant, free), free, lambda p: likelihood(np, lambda x, _: x, p)


def test_a_search_that_ends_early_leaves_exact_errors():
    statistic, free, function = resonances(5, 20_000)
    assert_exact(gna.fit(statistic, free), function)


def test_constants_keep_to_their_budget():
    """Each product of two waves would take 4.8 MB, and there are over a hundred."""
    plan = plan_of(*resonances(8, 600_000)[:2])
    number, unit = re.search(r"(\S+) (\w+) of constants", plan).groups()
    waves = 16 * 1_800_000 * 8
    assert float(number) * {"MB": 1e6, "GB": 1e9}[unit] < waves + 3e8


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_that_runs_out_while_planning_is_an_exception():
    program = """
        import re, resource
        import gna

        a = y = gna.Parameter("a", 0.5)
        for _ in range(3000):
            y = gna.sin(y) * a + y
        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        refused = 0
        for megabytes in range(2, 26, 3):
            used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
            resource.setrlimit(resource.RLIMIT_DATA, (used + (megabytes << 20), most))
            try:
                gna.gradient(gna.gradient(y, [a]).sum(), [a]).data
            except gna.OutOfMemoryError:
                refused += 1
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        print(refused > 0, round(gna.fit((a - 2) ** 2, [a]).values["a"], 6))
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.split() == ["True", "2.0"], done.stderr


def test_a_recurrence_has_the_errors_of_its_graph_whatever_its_operations():
    """gna.gradient and gna.jacobian differentiate node by node."""
    free = a, b = [gna.Parameter("a", 0.7), gna.Parameter("b", 1.3)]
    y = gna.constant(np.linspace(0.2, 0.9, 6), "i")
    for _ in range(8):
        y = 0.3 * abs(y - 2 * a) ** b + 0.1 * gna.minimum(gna.log(y + b), gna.sqrt(y))
        y = gna.where(y > 0.4, y * gna.cos(a * y), gna.maximum(y, 0.1 * b)) + 0.1 * gna.exp(-y / b)
    statistic = ((y - 0.5) ** 2).sum() * 50 + (a - 0.7) ** 2 * 100 + (b - 1.3) ** 2 * 100
    assert "Chain" in plan_of(statistic, free)
    result = gna.fit(statistic, free)
    a.value, b.value = result.values["a"], result.values["b"]
    slope = gna.gradient(statistic, free)
    matrix = gna.jacobian(slope.rename({"parameter": "row"}), free).data
    np.testing.assert_allclose(result.covariance, 2 * np.linalg.inv(matrix), rtol=1e-9)
