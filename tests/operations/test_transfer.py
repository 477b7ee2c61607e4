"""Upload and fetch."""

import itertools
import os
import random
from types import SimpleNamespace

import pytest

from hpctui.model.errors import Refused
from hpctui.operations.transfer import fetch as transfer
from tests.support.cluster import hpctui
from tests.support.stories import another_machine, counted

NAMES = ["a b", "-rf", "it's", "$(touch pwned)", "star*", "line\nbreak", "größe", ".hidden", "back\\slash", "empty"]


@pytest.fixture
def pieces(monkeypatch):
    """Small pieces, and a clock that makes each of them due a report."""
    monkeypatch.setattr(transfer, "TRANSFER_BYTES", 1000)
    monkeypatch.setattr(transfer, "time", SimpleNamespace(monotonic=itertools.count(step=2).__next__))


def tree(folder):
    return {path.name: (path.read_bytes(), os.access(path, os.X_OK)) for path in folder.iterdir()}


def test_a_download_that_matches_nothing_is_named(local):
    run = local.finish("{run: echo 1 > a.csv, download: ['*.csv', plots]}")
    assert f"warning: nothing in {local.workdir} matches plots\n" in hpctui("fetch", run).stderr
    assert (local.folder / "a.csv").read_text() == "1\n"


def test_files_go_there_and_back_whole_with_their_run_bit_and_only_once(slurm, pieces):
    (inputs := slurm.folder / "in").mkdir()
    for number, name in enumerate(NAMES):
        (inputs / name).write_bytes(random.Random(number).randbytes(0 if name == "empty" else 500 * (number + 1)))
    (inputs / "a b").chmod(0o755)
    flow = slurm.write(counted({"a": {"run": "cp -RpT in out"}}, upload=["in"], download=["out"]))
    said = hpctui("submit", flow, "--wait")
    assert "uploaded 10 files; 0 unchanged" in said.stderr
    run = said.stdout.strip()
    assert "fetching größe: " in hpctui("fetch", run).stderr
    assert tree(slurm.folder / "out") == tree(inputs)
    assert "fetched 0 files" in hpctui("fetch", run).stderr
    (inputs / "-rf").write_bytes(bytes(1000))
    (inputs / "a b").chmod(0o644)
    assert "uploaded 2 files; 8 unchanged" in hpctui("submit", flow).stderr
    assert not [name for name in slurm.files() if name.endswith(".part") or name == "pwned"]


def test_a_file_that_changes_on_its_way_down_leaves_the_old_one_and_no_part(local, pieces, monkeypatch):
    run = local.finish(counted({"a": {"run": "mkdir out; head -c 3000 /dev/zero > out/data"}}, download=["out/*"]))
    (local.folder / "out").mkdir()
    (local.folder / "out/data").write_text("old")
    monkeypatch.setattr(transfer._Meter, "add", lambda *_: local.sh("echo > out/data"))
    assert "changed while it was being fetched" in hpctui("fetch", run, code=1).stderr
    assert tree(local.folder / "out") == {"data": (b"old", False)}


@pytest.mark.parametrize("name", ["../up", "/abs", "a/../../up", "link/x"])
def test_a_name_from_the_cluster_cannot_lead_out(tmp_path, name):
    (home := tmp_path / "home").mkdir()
    (home / "link").symlink_to(tmp_path)
    with pytest.raises(Refused, match="nothing was fetched"):
        transfer._path_inside(home, name)


def test_the_plan_on_the_cluster_does_not_choose_where_files_go(local, monkeypatch, tmp_path):
    run = local.finish(counted({"a": {"run": "echo 1 > result"}}, download=["result"]))
    elsewhere = another_machine(monkeypatch, tmp_path)
    assert hpctui("fetch", run).stdout == f"{elsewhere / 'result'}\n"
    assert not (local.folder / "result").exists()
