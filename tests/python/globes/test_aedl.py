"""The language: formulas, includes, files as people save them, and what is refused."""

import pytest
from numpy.testing import assert_allclose

import gna


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("2 + 3 * 4 - 6 / 2 / 3", 13),
        ("-2^2 + 2^3^2 + 2^-1", 508.5),
        ("8 - 2 - 1", 5),
        ("(1 + outer) * sqrt(4) * log10(1e2) * .5e+1", 80),
        ("3 /* a */ * // b\n 2.", 6),
    ],
)
def test_a_formula_is_computed_as_in_c(rates, formula, value):
    found = rates(f"x = {formula}\n$target_mass = 20 * x", variables={"outer": 3})
    assert_allclose(found, value * rates(), 1e-13)


def test_uneven_bins_may_hold_formulas(aedl):
    changes = {"$bins = 10": "w = 0.25  $binsize = {w, w, 4 * w, 1}"}
    model = gna.load_globes(aedl("", changes))
    assert_allclose(model.data["electrons"].axis("energy").edges, [750, 1000, 2000, 3000])


def test_files_are_found_beside_the_main_one_and_on_the_path(rates, tmp_path, monkeypatch):
    for folder, text in (("near", 'include "far.inc"'), ("far", "$target_mass = 40")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{folder}.inc").write_text(text)
    monkeypatch.setenv("GLB_PATH", str(tmp_path / "far"))
    assert_allclose(rates('include "./near/near.inc"'), 2 * rates())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_reads_the_same_as_windows_saves_it(aedl, rates, tmp_path, encoding):
    plain = rates()
    path = aedl("/* München */")
    path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    table = tmp_path / "flux.dat"
    table.write_bytes(
        ("# flux\n" + table.read_text()).replace("\n", "\r\n\r\n").encode("utf-8-sig")
    )
    assert_allclose(gna.load_globes(path).prediction["electrons"].data, plain, 0, 0)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("$emx = 3", r"cannot read \$emx outside a group.*\$emax"),
        ("$emax = top", 'variables={"top"'),
        ("$emax = 0.1", r"must exceed \$emin"),
        ("$emax = 1/0", "no finite number"),
        ("$emax = 1e999", "no finite number"),
        ("$bins = 1e9", "whole number from 1 to 5000"),
        ("$target_mass = -1", "must not be negative"),
        ("$target_mass = {1, 2}", "must be a number"),
        ("$densitytab = {1, 2}", "needs 1 numbers, but has 2"),
        ("$densitytab = {1,, 2}", "expected a number or a list, but found `,`"),
        ("$profiletype = 1 $baseline = 12000", "reaches the core"),
        ("x = " + "(" * 500 + "1", "nested over 50 deep"),
        ("x = system(1)", "no function `system`"),
        ("%x = interpolation({0, 1}, {0, 1}, 2, {0.5})", "order 2"),
        ("%x = interpolation({0, 1}, {0, 1}, 1, {1.5})", "1.5 is outside"),
        ("/* open", "comment is not closed"),
        ("#NEXT#", "starts another experiment"),
        ("rule(#more)<", "is not closed by"),
        ("chanel(#more)<>", "no groups of the kind.*channel"),
        ("rule(#cc)<>", "already the name of a cross"),
        ("sys(#s)< @error_list = {1} >", "cannot read @error_list in a sys"),
        ('include "small.glb"', "includes itself"),
        ('include "absent.inc"', 'no file "absent.inc"'),
        ('cross(#cc)< @cross_file = "." >', 'no file "."'),
        ('cross(#cc)< @cross_file = "small.glb" >', r"small\.glb"),
        ("energy(#resolution)< @energy = {0, 0, 1} >", "has 1 rows, but there are 10 bins"),
        ("energy(#resolution)< @energy = " + ":".join(["{0, 1, 1}"] * 10) + " >", "row 1 of"),
        ("energy(#resolution)< @type = 1 @sigma_e = {0, 0, 0} >", "positive resolution"),
        ("channel(#neutral)< @post_smearing_efficiencies = {1} >", "needs 10 numbers"),
        ("channel(#neutral)< @channel = #beam:+:s:m:#cc:#resolution >", "a flavour is"),
        ("rule(#electrons)< @signal = 1@#apearance >", "no channel is called.*#appearance"),
        ('rule(#electrons)< @sys_on_function = "chiDCNorm" >', "not built into GLoBES"),
        ("rule(#electrons)< @energy_window = 500 : 3000 >", "no bin has its centre"),
        ("rule(#other)< @errordim_sys_on = 2 >", r"rule\(#other\) lacks @signal"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_read_is_refused_with_its_line(aedl, more, message):
    with pytest.raises(gna.DataError, match=rf"small\.glb, line 23: .*{message}"):
        gna.load_globes(aedl(more))


def test_an_error_in_an_included_file_names_that_file(aedl, tmp_path):
    (tmp_path / "part.inc").write_text("x = 1\n\ny = x +\n)")
    with pytest.raises(gna.DataError, match=r"part\.inc, line 4: expected a number"):
        gna.load_globes(aedl('include "part.inc"'))


@pytest.mark.parametrize("width", [1, 10])
def test_includes_that_nest_or_multiply_are_refused(aedl, tmp_path, width):
    depth = 12 if width == 1 else 8
    for k in range(depth):
        (tmp_path / f"{k}.inc").write_text(f'include "{k + 1}.inc"\n' * width * (k + 1 < depth))
    with pytest.raises(gna.DataError, match="limit is 2000 included files, nested 10 deep"):
        gna.load_globes(aedl('include "0.inc"'))


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no such file"), (b"", "no rule"), (b"\x00\xff", "AEDL has no")]
)
def test_what_is_no_experiment_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "other.glb").write_bytes(content)
    with pytest.raises(gna.DataError, match=message):
        gna.load_globes(tmp_path / "other.glb")
