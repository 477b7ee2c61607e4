"""A user's project folder, apart from the settings, the store and the workdir."""

import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.support.cluster import hpctui


@dataclass
class Project:
    folder: Path

    def write(self, files):
        """Writes each text under its path, or deletes the file where that is None."""
        for name, text in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(textwrap.dedent(text))

    def read(self, name):
        return (self.folder / name).read_text()

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self):
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "state"]):
            self.git(*command)
        return self.git("rev-parse", "HEAD")

    def submit(self, *flags, code=0):
        """Submits flow.yaml, and returns click's result, with the run's id as `run`."""
        result = hpctui("submit", self.folder / "flow.yaml", *flags, code=code)
        result.run = result.stdout.strip()
        return result

    def finish(self, *flags, code=0):
        return self.submit("--wait", *flags, code=code).run


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
