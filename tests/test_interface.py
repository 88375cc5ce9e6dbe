"""Whatever interface.txt lists is promised. It may grow, and must not shrink.

After an addition, `python docs/tools/interface.py > tests/interface.txt` promises that too.
"""

import inspect
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
Argument = inspect.Parameter


def by_name(lines):
    return dict(re.fullmatch(r"([^:]+?)((?:\((?!\)\.).*|: .*)?)", line).groups() for line in lines)


def accepts_the_same_calls(then, now):
    old, new = (inspect.signature(eval(f"lambda {x[1:-1]}: 0")).parameters for x in (then, now))
    for place, (name, argument) in enumerate(old.items()):
        if name not in new or argument.default not in (Argument.empty, new[name].default):
            return False
        by_position = argument.kind <= Argument.VAR_POSITIONAL
        if by_position and (list(new).index(name), new[name].kind) != (place, argument.kind):
            return False
    added = (argument for name, argument in new.items() if name not in old)
    variadic = (Argument.VAR_POSITIONAL, Argument.VAR_KEYWORD)
    return all(x.default is not Argument.empty or x.kind in variadic for x in added)


def words(text):
    """Flags, their choices and ports."""
    for word in text.split():
        flag, _, choices = word.partition("=")
        yield from (flag, *(f"{flag}={choice}" for choice in choices.split("|") if choice))


def is_kept(then, now):
    if now is None:
        return False
    if then.startswith("("):
        return now.startswith("(") and accepts_the_same_calls(then, now)
    return set(words(then)) <= set(words(now))


def broken(promised, present):
    now = by_name(present)
    return [name for name, then in by_name(promised).items() if not is_kept(then, now.get(name))]


def test_no_name_argument_or_flag_has_disappeared():
    promised = (ROOT / "tests/interface.txt").read_text("utf-8").splitlines()
    assert len(promised) > 800
    assert not broken(promised, runpy.run_path(ROOT / "docs/tools/interface.py")["lines"]())


@pytest.mark.parametrize(
    ("then", "now", "kept"),
    [
        ("f(a, b=1)", "f(a, b=1, c=2, *, d=3)", True),
        ("f(a, *, b=1)", "f(a=0, b=1)", True),
        ("f(a, b=1)", "g(a, b=1)", False),
        ("f(a, b=1)", "f(a)", False),
        ("f(a, b=1)", "f(a, b=2)", False),
        ("f(a, b=1)", "f(a, *, b=1)", False),
        ("f(a, b)", "f(b, a)", False),
        ("f(a)", "f(a, *, b)", False),
        ("f().used", "f().free", False),
        ("$ gna fit: --out --unit=cm", "$ gna fit: --new --out --unit=mm|cm", True),
        ("$ gna fit: --out --unit=cm", "$ gna fit: --unit=cm", False),
        ("$ gna fit: --out --unit=cm", "$ gna fit: --out --unit=mm", False),
    ],
)
def test_only_additions_pass(then, now, kept):
    assert (not broken([then], [now])) == kept


def test_the_cpp_names_of_the_manual_are_those_that_must_compile():
    table = (ROOT / "docs/extending.md").read_text("utf-8").partition("| for | names |")[2]
    compiled = re.findall(r"using gna::(\w+);", (ROOT / "tests/public_names_test.cpp").read_text())
    assert set(re.findall(r"`(\w+)`", table)) == set(compiled) != set()
