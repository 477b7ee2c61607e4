"""What an earlier version stored opens whole. Each folder here was written by the version that began that format.

Never change one: a new format gets a new folder, made by the same story, and a migration.
"""

import getpass
import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hpctui.files.settings import state_folder
from tests.support.cluster import hpctui

FORMATS = sorted(path for path in Path(__file__).parent.glob("[0-9]*"))
STATES = {"first": "done", "many[1]": "done", "many[2]": "failed", "many[3]": "done", "last": "blocked"}


@pytest.mark.parametrize("with_store", [True, False])
@pytest.mark.parametrize("saved", FORMATS, ids=lambda path: path.name)
def test_a_stored_run_is_shown_rerun_and_cleaned(local, saved, with_store):
    """The run is that of flow.yaml, after one rerun that failed again."""
    local.sh(f"tar xf {shlex.quote(str(saved / 'workdir.tar'))}")
    if with_store:
        state_folder().mkdir(parents=True, exist_ok=True)
        shutil.copy(saved / "store.db", state_folder())
        with closing(sqlite3.connect(state_folder() / "store.db")) as db, db:
            # As if this user had made it, in this test's folder.
            db.execute("UPDATE runs SET run = replace(run, '\"/tmp/stored\"', ?)", [json.dumps(local.workdir)])
            db.execute("UPDATE runs SET jobs = replace(jobs, '\"root\"', ?)", [json.dumps(getpass.getuser())])
    run = local.sh("ls hpctui-runs").strip()
    assert local.states(run) == STATES
    assert local.jobs(run)["many[2]"]["stderr"].endswith("/logs/many.try2.2.err")

    local.sh("touch mended")
    hpctui("rerun", run, "--wait")
    assert local.sh("cat ran").split() == ["first", "many1", "many2", "many3", "many2", "many2", "last"]
    hpctui("clean", run, "--forget", "--yes")
    assert local.files() == {"ran", "mended"}
    hpctui("render", saved / "flow.yaml")
