"""Warns of what is valid in a job, but probably not what its author meant."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher

from hpctui.files.variables import variable_owner
from hpctui.launchers.launch import program_words
from hpctui.model.errors import Problem
from hpctui.model.shell import variables_in
from hpctui.model.spec import INDEX_VARIABLE, JobSpec
from hpctui.model.units import Memory

_Key = tuple[str, ...]
_Texts = dict[_Key, str]
_Slips = Iterator[tuple[_Key, str]]

_PLAIN_WORD = re.compile(r"[\w./=:,+${}-]+")
"""A word that is a value or a path, rather than a program for a shell or for awk."""
_BLANKS_AFTER_BACKSLASH = re.compile(r"(?m)^[^#\n]*(?<!\\)\\[ \t]+$")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-? *['"\\]?(\w+)""")
_MAX_NAMES = 100
"""The most variables of one text to compare with the parameters. Comparing is slow."""


def slip_warnings(
    spec: JobSpec, paths: list[tuple[_Key, str]], script: str, all_parameters: Collection[str]
) -> Iterator[Problem]:
    """Yield a warning for each likely slip in a job.

    `paths` are the job's paths, `script` is the text of its `script`, and `all_parameters` are those of every job.
    """
    shell = {("run",): spec.run or "", ("setup",): "\n".join(spec.setup), ("each",): "\n".join(spec.each)}
    found = [
        *_replaced_text_slips(spec, [*paths, *_program_texts(spec)], all_parameters),
        *_shell_variable_slips(spec, shell | {("script",): script}, all_parameters),
        *_unreplaced_text_slips(spec),
        *_overridden_parameter_slips(spec),
        *((key, message) for key, text in shell.items() for message in _trailing_blank_slips(text)),
    ]
    if isinstance(spec.memory, Memory) and spec.memory.doubt:
        found.append((("memory",), spec.memory.doubt))
    return (Problem(key, message, warning=True) for key, message in dict.fromkeys(found))


def _program_texts(spec: JobSpec) -> Iterator[tuple[_Key, str]]:
    """Each word of the job's programs and their arguments, with its key."""
    yield from ((("command",), word) for word in spec.command)
    if isinstance(spec.args, dict):
        yield from ((("args", key), word) for key in spec.args for word in program_words((), {key: spec.args[key]}))
    else:
        yield from ((("args",), word) for word in spec.args)
    for at, step in enumerate(spec.steps):
        yield from ((("steps", str(at)), word) for word in program_words(step.command, step.args))
    yield from ((("modules",), line) for line in spec.modules or ())


def _replaced_text_slips(spec: JobSpec, texts: list[tuple[_Key, str]], all_parameters: Collection[str]) -> _Slips:
    """Name each variable that stays as it is written, in the texts in which only parameters are replaced."""
    for key, text in texts:
        for name in variables_in(text)[:_MAX_NAMES]:
            if name == INDEX_VARIABLE and not spec.indices:
                yield key, f"${name} means nothing here, as this job is no array"
            elif name not in spec.variable_names and not is_set_in(name, text):
                if advice := _advice(name, spec, all_parameters):
                    yield key, f"${name} is not replaced; {advice}"
                elif key[0] in ("cwd", "logs", "reads", "creates", "container", "conda"):
                    yield key, f"${name} is not replaced, as it is no parameter; only `workdir` expands ~ and variables"
                elif _PLAIN_WORD.fullmatch(text):
                    yield key, f"${name} is not replaced, as it is no parameter; for variables, use `run`"


def _shell_variable_slips(spec: JobSpec, texts: _Texts, all_parameters: Collection[str]) -> _Slips:
    """Name each variable that the job's shell text does not set, and that looks like a parameter."""
    everything = "\n".join(texts.values())
    for key, text in texts.items():
        unknown = [name for name in dict.fromkeys(variables_in(text)) if name not in (*spec.variable_names, *spec.env)]
        for name in unknown[:_MAX_NAMES]:
            advice = _advice(name, spec, all_parameters)
            if advice and variable_owner(name) in (None, "hpctui") and not is_set_in(name, everything):
                yield key, f"${name} is not set in this job; {advice}"


def is_set_in(name: str, text: str) -> bool:
    """Whether shell text seems to give the variable a value."""
    setter = r"\b(?:for|select|read|mapfile|readarray|getopts|local|declare|export|printf -v)\b[^\n;|&$]{0,200}"
    return bool(re.search(rf"(?<![\w$-]){name}(?:\+?=|\[)|{setter}(?<!\S){name}\b", text))


def _advice(name: str, spec: JobSpec, all_parameters: Collection[str]) -> str | None:
    """Return what was probably meant by a variable that is none of the job's parameters, or None."""
    if name in all_parameters:
        return "it is a parameter of another job only"
    for known in sorted(spec.variable_names if spec.indices else (), key=len, reverse=True):
        if re.match(rf"{known}[_0-9]", name):
            return f"did you mean ${{{known}}}{name.removeprefix(known)}?"
        typed, meant = name.lower()[:100], known.lower()[:100]
        if sorted(typed) == sorted(meant) or SequenceMatcher(None, typed, meant).ratio() >= 0.8:
            return f"did you mean ${known}?"
    return None


def _unreplaced_text_slips(spec: JobSpec) -> _Slips:
    """Name each `~`, variable or parameter in a key in which nothing is replaced."""
    for name, value in spec.env.items():
        if value.startswith("~/") or variables_in(value):
            yield ("env", name), "~ and variables are not expanded here; for that, write `export NAME=...` in `setup`"
    texts: _Texts = {("email",): spec.email or ""}
    texts |= {(name, "directives"): " ".join(keys.get("directives", ())) for name, keys in spec.native.items()}
    for key, text in texts.items():
        for name in filter(spec.variable_names.__contains__, variables_in(text)):
            yield key, f"${name} is not replaced here, as one request is made for all the tasks"


def _overridden_parameter_slips(spec: JobSpec) -> _Slips:
    """Name each key that gives a parameter's name one value for all the tasks."""
    used = {name for _, text in _program_texts(spec) for name in variables_in(text)}
    for name in spec.parameter_names:
        value = spec.args.get(name) if isinstance(spec.args, dict) else None
        if isinstance(value, str) and name not in used and not variables_in(value):
            yield ("args", name), f"is the same in every task, although {name} is a parameter; did you mean ${name}?"
        if re.search(rf"(?m)(?:^|;|\bexport) *{name}=", "\n".join(spec.setup)):
            yield ("setup",), f"sets {name}, but the work gets the parameter of that name; to change it, use `run`"


def _trailing_blank_slips(text: str) -> Iterator[str]:
    """Name the blanks at the end of a line that change what bash reads. They do not show in an editor."""
    if found := _BLANKS_AFTER_BACKSLASH.search(text):
        yield f'"{found[0].strip()}" has blanks after its \\, so it does not go on in the next line; remove them'
    if closing := set(_HERE_DOCUMENT.findall(text)):
        for word in closing.intersection(re.findall(r"(?m)^\t*(\w+)[ \t]+$", text)):
            yield f"{word} has blanks after it, so it does not end its here-document; remove them"
