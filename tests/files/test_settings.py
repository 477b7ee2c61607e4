from pathlib import Path

import pytest

from hpctui.files.settings import add_cluster, config_path, load_settings, state_folder
from hpctui.model.errors import BadInput
from hpctui.model.settings import ClusterSettings, Settings
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration


@pytest.fixture
def load(tmp_path, natives):
    def load(text):
        (tmp_path / "config.yaml").write_text(text)
        return load_settings(tmp_path / "config.yaml", natives)

    return load


def test_where_the_files_are(tmp_path, monkeypatch):
    assert config_path(None) == tmp_path / "xdg-config/hpctui/config.yaml"
    assert state_folder() == tmp_path / "xdg-state/hpctui"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", "")
    monkeypatch.setenv("HPCTUI_CONFIG", "~/mine.yaml")
    assert state_folder() == tmp_path / ".local/state/hpctui"
    assert config_path(None) == tmp_path / "mine.yaml"
    assert config_path(Path("given.yaml")) == Path("given.yaml")


def test_only_the_default_file_may_be_missing(tmp_path, natives, monkeypatch):
    assert load_settings(None, natives) == Settings()
    monkeypatch.setenv("HPCTUI_CONFIG", str(tmp_path / "gone.yaml"))
    with pytest.raises(BadInput, match=r"gone\.yaml: can't read it"):
        load_settings(None, natives)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "clusters:\n"])
def test_an_empty_file(load, text):
    assert load(text) == Settings()


def test_the_path_of_notify_is_relative_to_the_file(load, tmp_path):
    assert load("notify: [./tell.sh, ./x]").notify == (str(tmp_path / "tell.sh"), "./x")
    assert load("notify: ~/tell.sh").notify == (str(Path.home() / "tell.sh"),)
    assert load("notify: [mail, me]").notify == ("mail", "me")


def test_clusters(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    settings = load(
        "clusters:\n  here:\n  a: {scheduler: Slurm, site: Perlmutter, ssh-config: ~/ssh, workdir: ~}\n"
        "  b: {site: mine.yaml, ssh_config: ssh, setup: module load slurm}\n"
    )
    assert settings.clusters == {
        "here": ClusterSettings(),
        "a": ClusterSettings(scheduler="slurm", site="perlmutter", ssh_config="/home/me/ssh", workdir="~"),
        "b": ClusterSettings(site=f"{tmp_path}/mine.yaml", ssh_config=f"{tmp_path}/ssh", setup=("module load slurm",)),
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scheduler: slrum", 'scheduler: "slrum" is not known; did you mean "slurm"?'),
        ("site: perlmuter", 'site: there is no site profile "perlmuter"; did you mean "perlmutter"?'),
        ("host: -v", "host: takes an ssh alias"),
        ("poll: 30", 'poll: "30" could be 30m or 30s'),
        ("defaults: {after: x}", "defaults.after: a dependency can't"),
        ("defaults: {array: 1-2}", "defaults.array: can't be a default for every workflow"),
    ],
)
def test_mistakes(load, line, message):
    with pytest.raises(BadInput) as caught:
        load(f"clusters:\n  a:\n    {line}")
    assert f"config.yaml:3: clusters.a.{message}" in str(caught.value)


def test_the_example(natives):
    settings = load_settings(Path(__file__).parents[2] / "config/config.example.yaml", natives)
    assert settings.clusters["perlmutter"].defaults.native == {"slurm": {"directives": ["--constraint=cpu"]}}


def test_adding_a_cluster_creates_the_file(natives):
    cluster = ClusterSettings(host="me@pm", poll=Duration(60), defaults=JobSpec(account="0123"))
    add_cluster(None, "pm", cluster)
    add_cluster(None, "here", ClusterSettings())
    assert load_settings(None, natives).clusters == {"pm": cluster, "here": ClusterSettings()}


def test_adding_a_cluster_keeps_comments_mode_and_symlink(tmp_path):
    real, link = tmp_path / "real.yaml", tmp_path / "link.yaml"
    real.write_text("# mine\nclusters:\n    a: {host: a}  # old\n\ntheme: nord\n")
    real.chmod(0o640)
    link.symlink_to(real)
    add_cluster(link, "b", ClusterSettings(host="b"))
    with pytest.raises(BadInput, match='"a" already'):
        add_cluster(link, "a", ClusterSettings(host="other"))
    assert real.read_text() == "# mine\nclusters:\n    a: {host: a}  # old\n    b:\n      host: b\n\ntheme: nord\n"
    assert real.stat().st_mode & 0o777 == 0o640
    assert link.is_symlink()
    assert set(tmp_path.iterdir()) == {real, link}


def test_a_broken_file_is_left_alone(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("clusters: [")
    with pytest.raises(BadInput, match=r"config\.yaml:1: not YAML"):
        add_cluster(path, "a", ClusterSettings())
    assert path.read_text() == "clusters: ["
