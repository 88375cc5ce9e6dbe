"""The statements and formulas of AEDL. Formulas are computed here, and nothing is executed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gna.base.spelling import advice
from gna.globes.definitions import KEYS, Experiment, Group, Name, Setting, Term, centres
from gna.globes.tokens import Token, Tokens

DEEPEST_FORMULA, MOST_NUMBERS = 50, 10**8

# By its sign: how strongly each binds on its left and on its right, and what it does.
OPERATORS: dict[str, tuple[int, int, Callable[..., Any]]] = {
    "+": (1, 2, np.add),
    "-": (1, 2, np.subtract),
    "*": (2, 3, np.multiply),
    "/": (2, 3, np.divide),
    "^": (4, 3, np.power),
}
SIGN_STRENGTH = 3
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "log", "log10", "exp", "sqrt")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
    **dict.fromkeys(("copy", "echo", "echon", "line"), np.positive),
    "reverse": np.flip,
}
SPECIAL = ("interpolation", "bincenter", "samplingbincenter")


def parse(path: Path, variables: Mapping[str, Any]) -> Experiment:
    with np.errstate(all="ignore"):
        return _Parser(Tokens(path), dict(variables)).experiment()


class _Parser:
    def __init__(self, tokens: Tokens, variables: dict[str, Any]) -> None:
        self._tokens, self._variables = tokens, variables
        self._experiment = Experiment("", "", tokens.next.place._replace(offset=0))
        self._depth = self._numbers = 0

    def experiment(self) -> Experiment:
        while self._tokens.next.kind != "end":
            self._statement(self._experiment)
        return self._experiment

    def _statement(self, owner: Group) -> None:
        tokens = self._tokens
        first = tokens.take()
        if first.text == ";":
            return
        if first.kind != "word" or first.text.startswith("#"):
            raise first.place.error(f"a statement cannot start with {first}")
        if first.text[0] in "$@":
            self._setting(first, owner)
        elif tokens.accept("="):
            value = self._formula()
            if not isinstance(value, np.ndarray if first.text[0] == "%" else float):
                raise first.place.error("a variable holds a number, or with a % a list of numbers")
            self._variables[first.text] = value
        elif first.text in FUNCTIONS:
            self._call(first)
        elif first.text in KEYS and not owner.kind:
            self._group(first)
        elif first.text in KEYS:
            raise first.place.error(f"{owner.kind}({owner.name}) needs a `>` before this")
        elif tokens.next.text == "(":
            hint = advice(first.text, filter(None, KEYS))
            raise first.place.error(f"there are no groups of the kind {first}. {hint}")
        else:
            raise first.place.error(f"expected `=` after {first}, but found {tokens.next}")

    def _group(self, kind: Token) -> None:
        tokens, groups = self._tokens, self._experiment.groups
        tokens.expect("(")
        if not (name := tokens.take()).text.startswith("#"):
            raise name.place.error(f"expected a name like #one, but found {name}")
        tokens.expect(")")
        tokens.expect("<")
        group = Group(kind.text, name.text, kind.place)
        if (earlier := groups.get(name.text)) and earlier.kind != kind.text:
            raise name.place.error(f"{name.text} is already the name of a {earlier.kind}")
        if earlier and kind.text in ("rule", "channel"):  # These are amended, and others replaced.
            group.settings = earlier.settings
        while not tokens.accept(">"):
            if tokens.next.kind == "end":
                raise kind.place.error(f"{kind.text}({name.text}) is not closed by a `>`")
            self._statement(group)
        if group.settings or not earlier:
            groups[name.text] = group

    def _setting(self, key: Token, owner: Group) -> None:
        tokens = self._tokens
        if key.text[0] == "$":
            owner = self._experiment
        if key.text not in (known := KEYS[owner.kind]):
            where = f"in a {owner.kind}" if owner.kind else "outside a group"
            raise key.place.error(f"cannot read {key.text} {where}. {advice(key.text, known)}")
        tokens.accept(":")  # `:=` copies a list
        tokens.expect("=")
        item = tokens.take if key.text == "@channel" else self._item
        items = [item()]
        while tokens.accept(":"):
            items.append(item())
        owner.settings[key.text] = Setting(items, key.place)

    def _item(self) -> Any:
        tokens = self._tokens
        if tokens.next.kind == "text":
            return tokens.take().value
        value = self._formula()
        if not tokens.accept("@"):
            return value
        channel = tokens.take()
        if not isinstance(value, float) or not channel.text.startswith("#"):
            raise channel.place.error("a term of a rule is a number and a channel, as in 0.5@#one")
        return Term(value, Name(channel.text))

    def _formula(self, least_strength: int = 0) -> Any:
        tokens = self._tokens
        self._depth += 1
        if self._depth > DEEPEST_FORMULA:
            raise tokens.next.place.error(f"a formula is nested over {DEEPEST_FORMULA} deep")
        value = self._operand()
        while (operator := OPERATORS.get(tokens.next.text)) and operator[0] >= least_strength:
            sign = tokens.take()
            value = self._applied(sign, operator[2], value, self._formula(operator[1]))
        self._depth -= 1
        return value

    def _operand(self) -> Any:
        token = self._tokens.take()
        if token.kind in ("number", "numbers"):
            return self._applied(token, np.positive, token.value)
        if token.text in ("-", "+"):
            function = np.negative if token.text == "-" else np.positive
            return self._applied(token, function, self._formula(SIGN_STRENGTH))
        if token.text == "(":
            value = self._formula()
            self._tokens.expect(")")
            return value
        if token.text == "{":
            return self._list(token, self._sequence("}"))
        if token.kind != "word" or token.text[0] in "$@":
            raise token.place.error(f"expected a number or a list, but found {token}")
        if token.text.startswith("#"):
            return Name(token.text)
        if token.text in (*FUNCTIONS, *SPECIAL) or self._tokens.next.text == "(":
            return self._call(token)
        if token.text not in self._variables:
            raise token.place.error(
                f"{token} has no value. If the program is to set it, give load_globes"
                f' variables={{"{token.text}": ...}}, or the command --define {token.text}=...'
            )
        return self._variables[token.text]

    def _sequence(self, closing: str) -> list[Any]:
        values: list[Any] = []
        while not self._tokens.accept(closing):
            if values:
                self._tokens.expect(",")
            values.append(self._formula())
        return values

    def _list(self, opening: Token, values: list[Any]) -> Any:
        """An array of numbers, or a tuple of names."""
        if all(isinstance(x, float) for x in values):
            return np.array(values)
        if not all(isinstance(x, Name) for x in values):
            raise opening.place.error("a list holds either numbers or names")
        return tuple(values)

    def _call(self, name: Token) -> Any:
        if name.text not in (known := (*FUNCTIONS, *SPECIAL)):
            raise name.place.error(f"there is no function {name}. {advice(name.text, known)}")
        self._tokens.expect("(")
        arguments = self._sequence(")")
        if name.text == "interpolation":
            return self._applied(name, np.positive, _interpolated(name, arguments))
        if name.text in SPECIAL:
            experiment = self._experiment
            edges = experiment.edges if name.text == "bincenter" else experiment.sampling_edges
            return self._applied(name, centres, edges())
        argument = arguments[0] if len(arguments) == 1 else self._list(name, arguments)
        return self._applied(name, FUNCTIONS[name.text], argument)

    def _applied(self, token: Token, function: Callable[..., Any], *values: Any) -> Any:
        if not all(isinstance(x, float | np.ndarray) for x in values):
            raise token.place.error(f"{token} takes numbers, and no names")
        if len({len(x) for x in values if isinstance(x, np.ndarray)}) > 1:
            raise token.place.error(f"the lists around {token} differ in length")
        result = function(*values)
        self._numbers += np.size(result)
        if self._numbers > MOST_NUMBERS:
            raise token.place.error(f"the formulas exceed the limit of {MOST_NUMBERS} numbers")
        if not np.isfinite(result).all():
            raise token.place.error(f"{token} gives no finite number here")
        return result if np.ndim(result) else float(result)


def _interpolated(name: Token, arguments: list[Any]) -> Any:
    kinds = np.ndarray, np.ndarray, float, np.ndarray
    if len(arguments) != len(kinds) or not all(map(isinstance, arguments, kinds)):
        raise name.place.error("expected interpolation(%x, %y, 1, %at)")
    x, y, order, at = arguments
    if order != 1:
        raise name.place.error(f"cannot read an interpolation of order {order:g}, but only of 1")
    if len(x) != len(y) or len(x) < 2 or (np.diff(x) <= 0).any():
        raise name.place.error("an interpolation needs two or more rising x, and as many y")
    if (outside := abs(at - np.clip(at, x[0], x[-1])) > 1e-9 * (x[-1] - x[0])).any():
        raise name.place.error(f"{at[outside][0]:g} is outside the x of this interpolation")
    return np.interp(at, x, y)
