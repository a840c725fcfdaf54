"""Keeps secrets out of all that runner stores, prints and sends.

A secret is replaced by a mark such as `${secret:PIP_TOKEN}`, which names the variable that gives it
back. Nothing that is derived from its value is kept. Like a CI system's masks, the secrets that
this process has met are hidden from then on, wherever they turn up.
"""

import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from runner.analysis.errors import UserError

T = TypeVar("T")

MARK = re.compile(r"\$\{secret:(\w+)\}")
_NAME = re.compile(
    r"secret|passw(or)?d|passphrase|credential|(token|key|cookie|webhook)(?![a-z])"
    r"|(?<![a-z])(auth|authorization|pass|pat|pwd|sig|signature)(?![a-z])"
)
# In each, the last group is the secret, unless a group `name` says otherwise.
_IN_TEXT = [
    re.compile(r"://(?!git@)([^\s/\"\\]+|[^\s/:\"\\]*:(?!\d+/)[^\s@\"\\]+)@"),
    re.compile(r"(?:[?&]|(?<![\w-])--)(?P<name>[\w-]+)=([^\s&#'\"\\]+)"),
    re.compile(r"(?<![\w-])(?P<name>[A-Z_]+|(?i:password))=([\w./+=-]{8,})(?![^\s;'\"])"),
    re.compile(r"\b((?:gh[pousr]_|github_pat_|glpat-|pypi-AgE|sk-|xox[abp]-)[\w-]{20,})"),
    re.compile(r"\b(hf_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16})\b"),
]
_SWITCH = re.compile(r"[\d.]{,5}|true|false|yes|no|on|off|none", re.IGNORECASE)
# Looking for these in other text would hide ordinary words and numbers.
_COMMON = re.compile(r".{,5}|[A-Z]?[a-z]{,9}|[\d.]{,9}")
# A user name of this length may be a token.
_LONG_USER = 20

# The secrets met so far: variables, the values to look for, and the name of each in its mark.
_variables: set[tuple[str, str]] = set()
_sought: set[str] = set()
_names: dict[str, str] = {}


def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def learn(*environments: Mapping[str, str]) -> None:
    """The secrets among these variables, and among those of this process.

    A side's own variable comes back under another name, as both sides would inherit its own.
    """
    for variables in (os.environ, *environments):
        prefix = "" if variables is os.environ else "RUNNER_"
        for name, value in variables.items():
            if (name, value) not in _variables and (_says_secret(name, value) or _within(value)):
                _variables.add((name, value))
                for secret in [value] if _says_secret(name, value) else _within(value):
                    _sought.update(_forms(secret))
                _mark(value, prefix + name)


@cache
def _learn_inherited() -> None:
    learn()


def hidden(value: T) -> T:
    """Text, or lists and dictionaries that hold text, with a mark for each secret."""
    _learn_inherited()
    return _hidden(value)  # type: ignore[no-any-return]


def blanked(text: str) -> str:
    """Without the secrets that show by their form. It is the same in every process."""
    for pattern in _IN_TEXT:
        text = pattern.sub(partial(_substituted, lambda _: "***"), text)
    return text


def restored(value: T) -> T:
    """The reverse of `hidden`, from the variables that the marks name."""
    known = {**os.environ, **{name: secret for secret, name in _names.items()}}
    text = json.dumps(value)
    names = list(dict.fromkeys(MARK.findall(text)))
    if missing := [name for name in names if name not in known]:
        raise UserError(
            f"a run stores no secrets, so set {' and '.join(missing)} to the values that "
            "${secret:NAME} stands for in its run.json"
        )
    _names.update({known[name]: name for name in names})
    return json.loads(MARK.sub(lambda mark: json.dumps(known[mark[1]])[1:-1], text))  # type: ignore[no-any-return]


def _hidden(value: Any, name: str = "") -> Any:
    """`name` is the variable or the option of which this is the value."""
    if isinstance(value, dict):
        return {key: _hidden(item, key) for key, item in value.items()}
    if isinstance(value, list):
        if all(type(item) is float for item in value):  # Timings are most of a run.
            return value
        options = (word if _is_option(word) else "" for word in ["", *value])
        return list(map(_hidden, value, options))
    if not isinstance(value, str) or MARK.fullmatch(value):
        return value
    follows_option = _is_option(name) and not _is_option(value) and _says_secret(name, value)
    if follows_option or (name, value) in _variables:
        return _hide(value) if follows_option else _mark(value)
    text = _replaced(value, {secret for _, secret in _variables} & _sought)
    for pattern in _IN_TEXT:
        text = pattern.sub(partial(_substituted, _hide), text)
    return _replaced(text, _sought)


def _is_option(word: object) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(r"--[\w-]+", word))


def _says_secret(name: str, value: str) -> bool:
    is_file = value.startswith("/") and os.path.exists(value)  # noqa: PTH110
    return is_secret_name(name) and not (_SWITCH.fullmatch(value) or is_file or MARK.search(value))


def _secret_of(found: re.Match[str]) -> str | None:
    secret: str = found.groups()[-1]
    if "name" in found.re.groupindex:
        return secret if _says_secret(found["name"], secret) else None
    return None if MARK.search(secret) else secret


def _within(text: str) -> list[str]:
    found = (match for pattern in _IN_TEXT for match in pattern.finditer(text))
    return list(filter(None, map(_secret_of, found)))


def _substituted(substitute: Callable[[str], str], found: re.Match[str]) -> str:
    if not (secret := _secret_of(found)):
        return found[0]
    before, _, after = found[0].rpartition(secret)
    return before + substitute(secret) + after


def _hide(secret: str) -> str:
    _sought.update(_forms(secret))
    return _mark(secret)


def _forms(secret: str) -> Iterator[str]:
    """What another program may print of it."""
    parts = {secret, *secret.splitlines(), *_within(secret)}
    for user, _, password in [part.partition(":") for part in parts if "/" not in part]:
        parts |= {password, user} if len(user) >= _LONG_USER else {password}
    for part in parts:
        forms = (part, unquote(part), quote(os.fsencode(part), safe=""), repr(part)[1:-1])
        yield from (form for form in forms if not _COMMON.fullmatch(form))


def _replaced(text: str, secrets: set[str]) -> str:
    for secret in sorted((one for one in secrets if one in text), key=lambda one: (-len(one), one)):
        if secret in text:
            text = text.replace(secret, _mark(secret))
    return text


def _mark(secret: str, variable: str = "") -> str:
    if secret not in _names:
        stem = re.sub(r"\W", "_", variable) or "RUNNER_SECRET"
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        _names[secret] = next(name for name in names if name not in _names.values())
    return f"${{secret:{_names[secret]}}}"
