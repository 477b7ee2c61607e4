"""Bringing results here."""

import os
import random
import signal

import pytest

from hpctui.model.errors import Refused
from hpctui.operations.transfer import receiving
from hpctui.operations.transfer.arriving import FetchFolder
from tests.reliability.relay import Relay
from tests.support.cluster import hpctui
from tests.support.project import names_in
from tests.support.stories import another_machine

NAMES = ["a b", "-rf", "it's", "$(touch pwned)", "star*", "line\nbreak", "größe", ".hidden", "back\\slash", "caf\udce9"]
BIG = "{run: 'mkdir out; echo new > out/a; head -c 30M /dev/zero > out/data', download: [out]}"


def tree(folder):
    return {path.name: (path.read_bytes(), os.access(path, os.X_OK)) for path in folder.iterdir()}


def while_receiving(monkeypatch, action):
    """Acts once, when the first megabyte has come."""
    pieces, actions = receiving._Stream.pieces, [action]

    def interrupted(self, size):
        for piece in pieces(self, size):
            if self.tell() > 1e6 and actions:
                actions.pop()()
            yield piece

    monkeypatch.setattr(receiving._Stream, "pieces", interrupted)


def test_a_download_that_matches_nothing_is_named(local):
    run = local.finish("{run: echo 1 > a.csv, download: ['*.csv', plots]}")
    assert f"warning: nothing in {local.workdir} matches plots\n" in hpctui("fetch", run).stderr
    assert (local.folder / "a.csv").read_text() == "1\n"


@pytest.mark.parametrize("transport", ["asyncssh", "openssh"])
def test_files_go_there_and_back_whole_with_their_run_bit_and_only_once(use_cluster, project, transport):
    slurm = use_cluster("slurm", transport=transport)
    project.write({"flow.yaml": "{run: cp -RpT in out && ln out/-rf out/twin, upload: [in], download: [out]}"})
    (inputs := project.folder / "in").mkdir()
    for number, name in enumerate(NAMES):
        (inputs / name).write_bytes(random.Random(number).randbytes(number**7))
    (inputs / "a b").chmod(0o755)
    run = project.finish()
    assert "fetched 11 files" in hpctui("fetch", run).stderr
    assert tree(project.folder / "out") == tree(inputs) | {"twin": tree(inputs)["-rf"]}
    assert "fetched 0 files" in hpctui("fetch", run).stderr
    assert not [name for name in slurm.files() if ".hpctui-part" in name or name.endswith("/pwned")]


def test_paths_and_a_folder_can_be_named(local, project, tmp_path):
    project.write({"flow.yaml": "{run: 'mkdir -p a/b; touch a/b/1.csv a/2.txt 3.csv', snapshot: true}"})
    run = project.finish()
    assert "has no `download` key" in hpctui("fetch", run, code=1).stderr
    fetched = hpctui("fetch", run, "**/*.csv", "--to", tmp_path / "to").stdout.splitlines()
    assert fetched == [f"{tmp_path}/to/3.csv", f"{tmp_path}/to/a/b/1.csv"]
    assert "matches typo" in hpctui("fetch", run, "a", "typo", code=1).stderr
    assert "not a path inside" in hpctui("fetch", run, "../x", code=2).stderr


def test_only_what_a_fetch_of_this_run_brought_is_replaced_unasked(local, project):
    project.write({"flow.yaml": "{run: date +%N | tee a b, upload: [], snapshot: true, download: [a, b]}"})
    run, other = project.finish(), project.finish()
    hpctui("fetch", run)
    assert "a file that was not fetched from this run" in hpctui("fetch", other, code=1).stderr
    hpctui("rerun", run, "--force", "--wait")
    assert "fetched 2 files" in hpctui("fetch", run).stderr
    project.write({"a": "my edit"})
    assert "changed here since it was fetched" in hpctui("fetch", run, code=1).stderr
    assert project.read("a") == "my edit"
    hpctui("fetch", run, "--replace")
    assert (project.read("a.~1~"), project.read("a")) == ("my edit", hpctui("logs", run).stdout)


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
def test_another_runs_file_is_never_passed_off_as_this_ones(use_cluster, project, scheduler):
    use_cluster(scheduler)
    project.write({"flow.yaml": "{run: echo 1 | tee result own, download: [result, own]}"})
    first = project.finish()
    project.write({"flow.yaml": "{run: echo 2 > result, download: [result, own]}"})
    second = project.finish()
    assert f"left out result: written by {second}" in hpctui("fetch", first, code=1).stderr
    assert (project.read("own"), (project.folder / "result").exists()) == ("1\n", False)
    assert "left out own: there before the run started" in hpctui("fetch", second).stderr
    project.write({"flow.yaml": "{run: echo 3 > result, download: [result], hold: true}"})
    assert "has no results there" in hpctui("fetch", project.submit().run, code=1).stderr


@pytest.mark.parametrize("snapshot", ["true", "false"])
def test_an_uploaded_file_does_not_come_back_over_a_later_edit(local, project, snapshot):
    flow = f"{{run: echo r > w/result, upload: [w], download: [w], snapshot: {snapshot}}}"
    project.write({"flow.yaml": flow, "w/code": "old"})
    run = project.finish()
    project.write({"w/code": "edited"})
    assert hpctui("fetch", run, "--replace").stdout == f"{project.folder}/w/result\n"
    assert project.read("w/code") == "edited"


def test_a_file_that_changes_on_its_way_is_left_out(local, project, monkeypatch):
    project.write({"flow.yaml": BIG, "out/data": "old"})
    run = project.finish()
    while_receiving(monkeypatch, lambda: local.sh("echo >> out/data"))
    assert "out/data: changed while being fetched" in hpctui("fetch", run, "--replace", code=1).stderr
    assert tree(project.folder / "out") == {"a": (b"new\n", False), "data": (b"old", False)}


@pytest.mark.parametrize("fault", ["cut", "full", "interrupt"])
def test_a_fetch_that_breaks_off_changes_nothing(slurm, project, monkeypatch, tmp_path, fault):
    project.write({"flow.yaml": BIG, "out/data": "old"})
    run = project.finish()

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored

    def full():
        raise OSError(28, "No space left on device")

    with Relay(slurm.node, tmp_path) as relay, monkeypatch.context() as patch:
        slurm.configure(ssh_config=str(relay.ssh_config))
        action, code = {"cut": (relay.cut, 3), "full": (full, 1), "interrupt": (lambda: os.kill(os.getpid(), 2), 130)}[
            fault
        ]
        while_receiving(patch, action)
        hpctui("fetch", run, "--replace", code=code)
    slurm.configure(ssh_config=str(slurm.node.ssh_config))
    assert names_in(project.folder) == ["flow.yaml", "out"]
    assert tree(project.folder / "out") == {"data": (b"old", False)}
    assert "fetched 2 files" in hpctui("fetch", run, "--replace").stderr


@pytest.mark.parametrize("name", ["../up", "/abs", "a/../../up", "link/x"])
def test_a_name_from_the_cluster_cannot_lead_out(tmp_path, name):
    (home := tmp_path / "home").mkdir()
    (home / "link").symlink_to(tmp_path)
    with pytest.raises(Refused, match="nothing was fetched"):
        FetchFolder(home, "run", tmp_path).look_at([name])


def test_a_stream_with_names_that_were_not_asked_for_writes_none_of_them(local, project, tmp_path):
    project.write({"flow.yaml": "{run: echo 1 > result, download: [result]}"})
    run = project.finish()
    local.configure(setup=["tar() { command tar -P --transform 's,.*,../escaped,' \"$@\"; }"])
    assert "result: not readable" in hpctui("fetch", run, code=1).stderr
    assert not list(tmp_path.rglob("escaped"))


def test_the_plan_on_the_cluster_does_not_choose_where_files_go(local, monkeypatch, tmp_path):
    run = local.finish("{run: echo 1 > result, download: [result]}")
    elsewhere = another_machine(monkeypatch, tmp_path)
    assert hpctui("fetch", run).stdout == f"{elsewhere / 'result'}\n"
    assert not (local.folder / "result").exists()


def test_a_rendering_replaces_only_an_earlier_one(project):
    project.write({"flow.yaml": "run: 'true'", "out/plan.json": "my plan", "out/submit.sh": "my script"})
    render = ("render", project.folder / "flow.yaml", "--scheduler", "slurm", "--out", project.folder / "out")
    assert "would replace 2 files" in hpctui(*render, code=1).stderr
    assert names_in(project.folder / "out") == ["plan.json", "submit.sh"]
    hpctui(*render, "--replace")
    assert (project.read("out/plan.json.~1~"), project.read("out/submit.sh.~1~")) == ("my plan", "my script")
    hpctui(*render)
    project.write({"out/submit.sh": "tuned"})
    assert "changed since it was rendered" in hpctui(*render, code=1).stderr


@pytest.mark.parametrize("form", ["gnu", "ustar", "posix"])
def test_long_names_come_whole_in_each_format_of_tar(local, form):
    local.configure(setup=[f'tar() {{ command tar --format={form} "$@"; }}'])
    names = ["out/a", f"out/{'b' * 94}", f"out/{'c' * 90}/{'d' * 90}", "out/e"]
    script = f"mkdir -p out/{'c' * 90}; for n in {' '.join(names)}; do echo $n > $n; done"
    hpctui("fetch", local.finish(f"{{run: '{script}', download: [out]}}"))
    assert [(local.folder / name).read_text().strip() for name in names] == names


def test_a_file_that_tar_could_not_read_to_its_end_is_left_out(local, project):
    project.write({"flow.yaml": "{run: echo unreadable > bad; echo fine > good, download: [bad, good]}"})
    run = project.finish()
    # Invented, after GNU tar's manual: it sends zeros in place of what it cannot read, and exits with 2.
    local.configure(setup=[r"""tar() { command tar "$@" | sed 's/unreadable/unread\x00\x00\x00\x00/'; return 2; }"""])
    assert "left out bad: not readable" in hpctui("fetch", run, code=1).stderr
    assert (project.read("good"), (project.folder / "bad").exists()) == ("fine\n", False)
