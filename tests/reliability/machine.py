"""A user's machine, whose `hpctui` commands are real processes. They are forked, which saves starting Python."""

import importlib
import json
import multiprocessing
import multiprocessing.connection
import os
import sys
import tempfile
import threading
from pathlib import Path

from hpctui.cli.main import main
from hpctui.store.index import Store

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "hpctui.transport.builtin.login"])
_LOCK = threading.Lock()  # multiprocessing loses an exit code that two threads read at once


def _hpctui(arguments, home, output, constants):
    os.environ.update(HOME=str(home), XDG_STATE_HOME=str(home / "state"), XDG_CONFIG_HOME=str(home / "config"))
    for number, name in enumerate(["out", "err"], 1):
        os.dup2(os.open(output / name, os.O_WRONLY), number)
    for name, value in constants.items():
        module, _, constant = name.rpartition(".")
        assert hasattr(importlib.import_module(module), constant), name
        setattr(sys.modules[module], constant, value)
    main(arguments, prog_name="hpctui")


class Command:
    """One running `hpctui`."""

    def __init__(self, arguments, home, constants):
        self._output = Path(tempfile.mkdtemp(prefix=f"{arguments[0]}-", dir=home))
        for name in ("out", "err"):
            (self._output / name).touch()
        self._process = _FORKS.Process(target=_hpctui, args=(arguments, home, self._output, constants), daemon=True)
        with _LOCK:
            self._process.start()

    def wait(self, seconds=1200):
        """The exit code, or None if it still runs after that time."""
        multiprocessing.connection.wait([self._process.sentinel], seconds)
        with _LOCK:
            return self._process.exitcode

    def kill(self):
        with _LOCK:
            self._process.kill()

    def read(self, name):
        return (self._output / name).read_text()


class Machine:
    """Settings and a store of its own. `constants` replace those of hpctui, by their full names, except in `submit`."""

    def __init__(self, home, cluster, constants):
        self.home, self.cluster, self.constants = home, cluster, constants
        home.mkdir(parents=True)

    def start(self, *arguments, **settings):
        with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=self.home, delete=False) as file:
            json.dump({"clusters": {"test": self.cluster | settings}}, file)
        constants = {} if arguments[0] == "submit" else self.constants
        return Command([*map(str, arguments), "--config", file.name], self.home, constants)

    def run(self, *arguments):
        command = self.start(*arguments)
        code = command.wait()
        assert code is not None, f"{arguments} hangs"
        assert "unexpected error" not in command.read("err"), Path(command.read("err").split()[-1]).read_text()
        return code, command.read("out")

    def stored_runs(self):
        return Store(self.home / "state/hpctui/store.db").run_ids("test", 0)
