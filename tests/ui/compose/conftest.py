import pytest

from hpctui.compose import preview


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def steady_run_ids(monkeypatch):
    monkeypatch.setattr(preview, "new_run_id", lambda name: f"{name}-7f3k")
