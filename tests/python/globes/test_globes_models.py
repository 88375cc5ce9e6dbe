"""Models from AEDL, against the same rules in NumPy and against GLoBES's own numbers."""

import csv
import pickle

import numpy as np
import pytest
from neutrino_references import HBAR_C, POTENTIAL, STANDARD, data_folder, exact, mixing
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special

import gna

TESTED = STANDARD | {"sin2_theta13": 0.0235, "sin2_theta23": 0.48, "delta_cp": -0.6}
TESTED["dm2_31"] = 2.52e-3
EDGES, TRUE = np.linspace(0.5, 3, 11), np.linspace(0.325, 4.075, 16)
CENTRES, WINDOW = (EDGES[1:] + EDGES[:-1]) / 2, slice(1, 9)
SIGMAS = 0.05 * TRUE + 0.1 * np.sqrt(TRUE) + 0.02
ROCK = ((800e3, 2.8, 0.5),)


def truth():
    return gna.OscillationParameters(**STANDARD)


def in_layers(layers=ROCK):
    return lambda p: exact(1e3 * TRUE, layers, p)


def by_hand(p, probability=None, sigmas=SIGMAS, flux=None, before=1.0, baseline=800.0):
    """The signal and the two backgrounds of the small experiment, in all bins."""
    flux = flux or (lambda column: 3e7 * (6 - TRUE) * (1 + column))
    plus, minus = ((probability or in_layers())(p | {"lepton_number": x}) for x in (1, -1))
    smearing = np.diff(special.ndtr((EDGES[:, None] - TRUE) / sigmas), axis=0)

    def events(made, seen, chance):
        cross_section = TRUE * (5 + np.log10(TRUE)) / (5 + seen)
        return smearing @ (flux(made) * cross_section * chance * 0.25 * 20 / baseline**2)

    signal = 0.5 * events(1, 0, before * plus[:, 1, 0])
    return signal, 0.002 * events(1, 1, 1), 0.01 * events(4, 4, minus[:, 1, 1])


def expected(**changes):
    return sum(by_hand(STANDARD, **changes))[WINDOW]


def test_a_single_rule_is_a_dict_over_its_window(device, aedl):
    model = gna.load_globes(aedl(), truth())
    assert list(model.prediction) == list(model.data) == ["electrons"]
    assert_allclose(model.prediction["electrons"].axis("energy").edges, 1e3 * EDGES[1:10])
    assert_allclose(model.prediction["electrons"].data, expected(), 1e-10)
    assert_allclose(model.data["electrons"].data, expected(), 1e-10)
    assert model.parameters["small.density"].fixed


def shifted(spectrum, x):
    knots = np.r_[CENTRES[0] - 0.25, CENTRES, CENTRES[-1] + 0.25]
    return (1 + x) * np.interp((1 + x) * CENTRES, knots, np.pad(spectrum, 1))


def tilted(x, signal, *others):
    lever = (CENTRES - 1.75) / 2.5
    return signal * (1 + x[0] + x[1] * lever) + sum(others) * (1 + x[2] + x[3] * lever)


SHARED = """sys(#flux)< @error = 0.1 >  sys(#rock)< @error = 0.2 >
rule(#electrons)<
  @sys_on_multiex_errors_sig = {#flux}  @sys_on_multiex_errors_bg = {#flux, #rock} : {}
>"""
# The prediction for the nuisances x, their errors, and further AEDL.
FUNCTIONS = {
    "chiSpectrumTilt": (tilted, [0.05, 0.03, 0.1, 0.04 * 2.5], ""),
    "chiTotalRatesTilt": (tilted, [0.05, 0.03, 0.1, 0.04 * 2.5], ""),
    "chiNoSysSpectrum": (lambda x, *parts: sum(parts), [1], ""),
    "chiNoSysTotalRates": (lambda x, *parts: sum(parts), [1], ""),
    "chiSpectrumOnly": (lambda x, s, a, b: (1 + x[0]) * s + a + b, [np.inf], ""),
    "chiSpectrumCalib": (
        lambda x, s, a, b: (1 + x[0]) * shifted(s, x[1]) + (1 + x[2]) * shifted(a + b, x[3]),
        [0.02, 0.03, 0.04, 0.05],
        "rule(#electrons)< @sys_on_errors = {0.02, 0.03, 0.04, 0.05} >",
    ),
    "chiMultiExp": (
        lambda x, s, a, b: (1 + x[0]) * s + (1 + x[0] + x[1]) * a + b,
        [0.1, 0.2],
        SHARED,
    ),
}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_function_has_the_minimum_of_its_formula(device, aedl, function):
    predicted, errors, more = FUNCTIONS[function]
    parts, compared = by_hand(TESTED), np.sum if "Total" in function else np.asarray
    n = compared(expected())

    def chi2(x):
        m = compared(predicted(x, *parts)[WINDOW])
        return 2 * np.sum(m - n + n * np.log(n / m)) + np.sum((x / errors) ** 2)

    start, close = np.full(len(errors), 0.01), {"xatol": 1e-7, "fatol": 1e-9, "maxiter": 5000}
    least = optimize.minimize(chi2, start, method="Nelder-Mead", options=close).fun
    model = gna.load_globes(aedl(more, {"chiSpectrumTilt": function}), truth())
    assert model.fit(fix=TESTED).statistic == pytest.approx(least, abs=2e-5)


def test_old_numbers_name_the_functions_and_systematics_can_be_off(aedl):
    named = '@sys_on_function = "chiSpectrumTilt"  @sys_off_function = "chiNoSysSpectrum"'
    old = aedl("", {named: "@errordim_sys_on = 0  @errordim_sys_off = 2"}, "old.glb")
    for systematics, count in ((True, 11), (False, 7)):
        models = [gna.load_globes(x, truth(), systematics=systematics) for x in (old, aedl())]
        assert len(models[0].parameters) == count
        first, second = (x.fit(fix=TESTED).statistic for x in models)
        assert first == pytest.approx(second)


def test_a_rule_of_chi_zero_adds_nothing(aedl):
    model = gna.load_globes(aedl("", {"chiSpectrumTilt": "chiZero"}))
    model.parameters.assign(TESTED)
    assert model.statistic.value == 0


def test_efficiencies_and_backgrounds_act_on_both_sides_of_the_smearing(rates):
    more = """%before = interpolation({0, 5}, {1, 0}, 1, samplingbincenter())
    channel(#appearance)<
      @pre_smearing_efficiencies = copy(%before)  @pre_smearing_background := %before
      @post_smearing_efficiencies = sqrt(bincenter())
      @post_smearing_background = reverse(bincenter())
    >"""
    before = 1 - TRUE / 5
    signal, *others = by_hand(STANDARD, before=before)
    added = np.diff(special.ndtr((EDGES[:, None] - TRUE) / SIGMAS), axis=0) @ before
    total = (signal + added / 2) * np.sqrt(CENTRES) + CENTRES[::-1] / 2 + sum(others)
    assert_allclose(rates(more, parameters=truth()), total[WINDOW], 1e-10)


def test_a_listed_matrix_may_be_included_within_its_statement(rates, tmp_path):
    matrix = np.diff(special.ndtr((EDGES[:, None] - TRUE) / SIGMAS), axis=0)
    rows = [f"{{1, 15, {', '.join(map(str, row[1:]))}}}" for row in matrix]
    (tmp_path / "matrix.dat").write_text(" :\n".join(rows) + ";")
    listed = rates('energy(#resolution)< @energy = include "matrix.dat" >', parameters=truth())
    assert_allclose(
        listed, expected(flux=lambda k: 3e7 * (6 - TRUE) * (1 + k) * (TRUE > 0.4)), 1e-10
    )


def test_a_reactors_resolution_follows_the_visible_energy(rates):
    more = "energy(#resolution)< @type = 1  @sigma_function = #inverse_beta  @sigma_e = {5,0,0} >"
    sigmas = 5e-3 * np.sqrt(1000 * TRUE - 0.8)
    assert_allclose(rates(more, parameters=truth()), expected(sigmas=sigmas), 1e-10)


def test_the_filter_damps_each_wave_and_is_taken_out_of_the_resolution(device, rates):
    def filtered(p):
        u = mixing(p) if p["lepton_number"] > 0 else mixing(p).conj()
        h = u @ np.diag([0, p["dm2_21"], p["dm2_31"]]) @ u.conj().T / (2e9 * TRUE[:, None, None])
        levels, v = np.linalg.eigh(h + np.diag([p["lepton_number"] * 1.4 * POTENTIAL, 0, 0]))
        phases = (levels[:, :, None] - levels[:, None]) * 800e3 / HBAR_C
        waves = np.exp(-1j * phases - (phases * 0.08 / TRUE[:, None, None]) ** 2 / 2)
        return np.einsum("ebi,eai,ebj,eaj,eij->eab", v, v.conj(), v.conj(), v, waves).real

    ours = rates(
        "$filter_state = 1 $filter_value = 0.08", {"@type = 1": "@type = 2"}, parameters=truth()
    )
    assert_allclose(
        ours, expected(probability=filtered, sigmas=np.sqrt(SIGMAS**2 - 0.08**2)), 1e-10
    )


@pytest.mark.parametrize(
    ("profile", "layers"),
    [
        ("$lengthtab = {300, 500} $densitytab = {2, 9}", [(300e3, 2, 0.5), (500e3, 9, 0.5)]),
        ("$profiletype = 1 $baseline = 800", ROCK),
        # Its three points lie 35, 64 and 35 km deep.
        (
            "$profiletype = 2 $baseline = 1800 $densitysteps = 3",
            [(6e5, x, 0.5) for x in (3.05, 3.3, 3.05)],
        ),
    ],
)
def test_matter_follows_the_profile(device, rates, profile, layers):
    baseline = sum(layer[0] for layer in layers) / 1e3
    found = rates(profile, parameters=truth())
    assert_allclose(found, expected(probability=in_layers(layers), baseline=baseline), 1e-10)


def test_a_neutrino_factory_has_the_spectra_of_muon_decay(rates):
    def flux(column):
        y = TRUE / 5
        return (
            1e20
            * 6.02204e-16
            * (5 / 0.1056) ** 2
            / (np.pi * 5)
            * 2
            * y**2
            * (3 - 2 * y)
            * (column == 1)
        )

    more = "nuflux(#beam)< @builtin = 2  @parent_energy = top  @stored_muons = 1e20 >"
    found = rates(more, parameters=truth(), variables={"top": 5})
    assert_allclose(found, expected(flux=flux), 1e-4)


def test_a_beta_beam_has_the_spectrum_of_beta_decay(rates):
    mass, y = 0.511 / 3.911, TRUE / (2 * 700 * 3.911e-3)

    def shape(y):
        return y**2 * (1 - y) * np.sqrt((1 - y) ** 2 - mass**2)

    decays = shape(y) / integrate.quad(shape, 0, 1 - mass)[0] / (2 * 700 * 3.911e-3)
    flux = 1e18 * 6.02204e-16 * 700**2 / np.pi * decays
    more = """nuflux(#beam)< @builtin = 3 @gamma = 700 @end_point = 0.0034 @stored_ions = 1e18 >
    channel(#neutral)< @channel = #beam : + : NOSC_e : NOSC_m : #cc : #resolution >"""
    # GLoBES normalises with a decimal logarithm, which adds 0.4%.
    assert_allclose(rates(more), 1.0037 * by_hand(STANDARD, flux=lambda _: flux)[1][WINDOW], 2e-4)


def test_the_old_flux_group_has_its_own_normalisation(rates):
    assert_allclose(rates("", {"nuflux": "flux"}) / rates(), 5.1989, 1e-5)


def test_two_experiments_share_the_oscillation_parameters_alone(aedl):
    first, second = (gna.load_globes(aedl(name=f"{name}.glb"), truth()) for name in "ab")
    joint = pickle.loads(pickle.dumps(first + second))
    assert len(joint.parameters) == 6 + 2 * 5
    assert joint.fit(fix=TESTED).statistic == pytest.approx(2 * first.fit(fix=TESTED).statistic)


@pytest.mark.parametrize("path", ["DUNE/DUNE_GLoBES.glb", "T2K/T2K.glb"])
@pytest.mark.parametrize("state", ["on", "off"])
def test_rates_and_chi_square_are_those_of_globes(device, path, state):
    file = data_folder("globes") / path
    bins, rules = (
        list(csv.DictReader((file.parent / f"expected_{x}.csv").read_text().splitlines()))
        for x in ("bins", "rules")
    )
    model = gna.load_globes(file, truth(), systematics=state == "on")
    assert list(model.prediction) == [row["rule"] for row in rules[:-1]]
    for name, parts in model.components.items():
        inside = [row for row in bins if row["rule"] == name and row["in_window"] == "1"]
        for part, ours in parts.items():
            assert_allclose(ours.data, [float(row[part]) for row in inside], 1e-5)
    theirs = float(rules[-1][f"chi2_sys_{state}"])
    assert model.fit(fix=TESTED).statistic == pytest.approx(theirs, abs=1e-4)
