"""Recorded replies in place of a scheduler that cannot run here, and golden files for what is sent to it."""

import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from hpctui.model.shell import Reply

TESTS = Path(__file__).parents[1]

_STAND_IN = """
import fcntl, json, os, re, sys
folder, argv = sys.argv[1], sys.argv[2:]
stdin = sys.stdin.buffer.read().decode(errors="replace") if os.path.exists(f"{folder}/{argv[0]}.reads") else ""
with open(f"{folder}/calls", "a+") as log:
    fcntl.flock(log, fcntl.LOCK_EX)
    log.seek(0)
    earlier = [json.loads(line)["rule"] for line in log]
    with open(f"{folder}/rules") as file:
        rules = json.load(file)
    rule = max((at for at, (pattern, _) in enumerate(rules) if re.match(pattern, " ".join(argv), re.S)), default=None)
    print(json.dumps({"rule": rule, "argv": argv, "stdin": stdin, "env": dict(os.environ)}), file=log)
replies = [[127, "", f"no reply was set up for {argv}\\n"]] if rule is None else rules[rule][1]
code, stdout, stderr = replies[min(earlier.count(rule), len(replies) - 1)]
sys.stdout.buffer.write(stdout.encode("latin-1"))
sys.stderr.buffer.write(stderr.encode("latin-1"))
sys.exit(code)
"""


def reply(stdout="", stderr="", code=0):
    return Reply(code, stdout.encode(), stderr.encode())


def recorded(case):
    """The reply in a JSON file with `exit`, `stdout` and `stderr`: a Path, or `folder/name` in tests/recorded."""
    data = json.loads((case if isinstance(case, Path) else TESTS / "recorded" / f"{case}.json").read_text())
    return reply(data["stdout"], data["stderr"], data["exit"])


def drive(op, *replies, sent=None):
    """The value of an operation that gets exactly these replies. Its commands are appended to `sent`."""
    left, sent = list(replies), [] if sent is None else sent
    try:
        sent.append(next(op))
        while left:
            sent.append(op.send(left.pop(0)))
    except StopIteration as end:
        assert not left, f"{len(left)} replies were not asked for"
        return end.value
    raise AssertionError(f"no reply is left for: {sent[-1].script}")


class Call(NamedTuple):
    argv: list
    stdin: str
    env: dict


class StandIns:
    """Commands on the PATH of a cluster on this machine, which answer as they are told and note each call.

    Those in `reading` take in their stdin. A call for which no reply was set up exits with 127.
    """

    def __init__(self, folder, monkeypatch, names, reading=()):
        self._folder, self._rules = folder / "stand-ins", []
        (self._folder / "bin").mkdir(parents=True)
        (self._folder / "stand_in.py").write_text(_STAND_IN)
        (self._folder / "rules").write_text("[]")
        (self._folder / "calls").touch()
        for name in names:
            start = shlex.join([sys.executable, "-IS", str(self._folder / "stand_in.py"), str(self._folder), name])
            (self._folder / "bin" / name).write_text(f'#!/bin/sh\nexec {start} "$@"\n')
            (self._folder / "bin" / name).chmod(0o755)
        for name in reading:
            (self._folder / f"{name}.reads").touch()
        monkeypatch.setenv("PATH", str(self._folder / "bin"), prepend=os.pathsep)

    def answer(self, pattern, *replies):
        """Command lines whose start matches get these replies in turn, the last for ever. The newest rule wins."""
        re.compile(pattern)
        texts = [[each.code, each.stdout.decode("latin-1"), each.stderr.decode("latin-1")] for each in replies]
        self._rules.append([pattern, texts])
        (self._folder / "rules.new").write_text(json.dumps(self._rules))
        (self._folder / "rules.new").replace(self._folder / "rules")

    def calls(self, name):
        lines = (self._folder / "calls").read_text().split("\n")[:-1]
        calls = (Call(each["argv"], each["stdin"], each["env"]) for each in map(json.loads, lines))
        return [call for call in calls if call.argv[0] == name]


def matches_golden(path, files):
    """Compares a text, or texts by name, with a golden file. UPDATE_SNAPSHOTS=1 rewrites it: read the diff."""
    text = files if isinstance(files, str) else "\n".join(f"==> {name} <==\n{each}" for name, each in files.items())
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert text == path.read_text(), f"{path.name} differs; UPDATE_SNAPSHOTS=1 rewrites it"
