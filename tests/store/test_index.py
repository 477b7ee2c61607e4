import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hpctui.api.client import Client
from tests.support.cluster import hpctui
from tests.support.stories import counted, once, ran


@pytest.fixture
def run(local):
    return local.finish(counted({"a": {}}))


@pytest.fixture
def store(run):
    return Client().store


def execute(store, statement, *values):
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute(statement, values)


def still_shown_but_nothing_is_submitted(local, run, cause):
    said = hpctui("status", run, "--summary")
    assert (said.stdout, said.stderr.count(cause)) == ("1 done\n", 1)
    assert cause in hpctui("submit", local.folder / "flow.yaml", code=1).stderr
    assert ran(local) == once("a")
    assert local.sh("ls hpctui-runs").split() == [run]


def test_a_locked_store(local, run, store, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **_: connect(path, timeout=0.1))
    with closing(connect(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        still_shown_but_nothing_is_submitted(local, run, "another hpctui is using it")
    assert store.run_ids("test", 0) == [run]


def test_a_damaged_store_is_left_as_it_is_and_can_be_moved_away(local, run, store):
    store.path.write_bytes(b"not a database" * 100)
    still_shown_but_nothing_is_submitted(local, run, "is damaged")
    assert store.path.read_bytes() == b"not a database" * 100
    store.path.unlink()
    assert local.states(run) == {"a": "done"}


def test_a_newer_store_is_not_written_to(local, run, store):
    execute(store, "PRAGMA user_version = 99")
    still_shown_but_nothing_is_submitted(local, run, "upgrade this one")


def test_a_full_disk_here_submits_nothing(local, run, store, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        db = real(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")  # SQLite then fails to grow, as on a full disk
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)
    flow = local.write(counted({"b": {"run": "# long\n" * 2000}}))
    assert "disk is full; check the disk and quota" in hpctui("submit", flow, code=1).stderr
    assert local.sh("ls hpctui-runs").split() == store.run_ids("test", 0) == [run]


def test_one_damaged_entry_hides_no_other(local, run, store):
    other = local.finish(counted({"b": {}}, name="other"))
    execute(store, "UPDATE runs SET run = '{' WHERE id = ?", run)
    said = hpctui("status", "--history")
    assert other in said.stdout
    assert "is damaged" in said.stderr
    assert local.states(run) == {"a": "done"}


def test_several_writers_lose_nothing(run, store):
    view = store.load("test", run)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: store.save(f"c{number}", view), range(40)))
    assert len(store.clusters_of(run)) == 41
    assert store.load("c39", run) == view


async def test_an_error_during_a_turn_is_not_laid_to_the_store():
    with pytest.raises(FileNotFoundError):
        async with Client().store.turn("test"):
            raise FileNotFoundError
