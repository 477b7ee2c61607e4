"""Runs that work in a folder of their own."""

import json
import os

import pytest

from hpctui.operations.transfer import describing, own_folder
from tests.support.cluster import hpctui
from tests.support.project import names_in

SHOW = "{run: sh code.sh, snapshot: true, hold: %s}"


def uploaded(cluster, run):
    found = (name.removeprefix(f"{run}/") for name in cluster.files() if name.startswith(f"{run}/"))
    return {name for name in found if not name.startswith("hpctui-runs/")}


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_a_queued_run_keeps_the_code_that_it_was_submitted_with(use_cluster, project, scheduler):
    cluster = use_cluster(scheduler)
    project.write({"flow.yaml": SHOW % "true", "code.sh": "echo v1 | tee result"})
    first = project.submit().run
    project.write({"flow.yaml": SHOW % "false", "code.sh": "echo v2 | tee result"})
    second = project.finish()
    hpctui("release", first)
    hpctui("wait", first, "--timeout", "180")
    assert [hpctui("logs", run).stdout for run in (first, second)] == ["v1\n", "v2\n"]
    assert cluster.sh(f"cat {first}/result {second}/result") == "v1\nv2\n"


def test_upload_alone_makes_a_snapshot_and_spares_what_the_workdir_has(slurm, project):
    slurm.sh("echo mine > notes.txt")
    project.write({"flow.yaml": "{run: cat notes.txt, upload: [.]}", "notes.txt": "other"})
    said = project.submit("--wait")
    assert f"{slurm.workdir}/{said.run}" in said.stderr
    assert (slurm.sh("cat notes.txt"), hpctui("logs", said.run).stdout) == ("mine\n", "other")


def test_on_this_machine_a_namesake_in_the_current_folder_is_spared(local, project, monkeypatch):
    local.configure(workdir=None)
    project.write(
        {"train.sh": "echo new", "old/train.sh": "echo old", "old/a.yaml": "{run: sh train.sh, upload: [train.sh]}"}
    )
    monkeypatch.chdir(project.folder)
    run = hpctui("submit", "old/a.yaml", "--wait").stdout.strip()
    assert (hpctui("logs", run).stdout, project.read("train.sh")) == ("old\n", "echo new")


def test_a_snapshot_inside_the_project_is_not_sent_with_the_next(local, project):
    local.configure(workdir=str(project.folder))
    project.write({"flow.yaml": SHOW % "false", "code.sh": "touch result"})
    project.finish()
    assert names_in(project.folder / project.finish()) == ["code.sh", "flow.yaml", "hpctui-runs", "result"]


def test_what_goes_of_a_checkout_and_the_commit_is_recorded(local, project, tmp_path):
    (tmp_path / "outside").write_text("secret")
    flow = "{run: 'true', upload: [., data/], ignore: ['*.ckpt'], download: [results/]}"
    project.write({"flow.yaml": flow, ".gitignore": "*.log\ndata/\n", "src/a.py": "", "model.ckpt": ""})
    (project.folder / "out").symlink_to(tmp_path / "outside")
    (project.folder / "inside").symlink_to("src/a.py")
    commit = project.commit()
    project.write(dict.fromkeys([".venv/pyvenv.cfg", ".venv/lib/x", "src/__pycache__/a.pyc", "a.log", "data/d"], ""))
    project.write({"results/old.csv": ""})
    said = project.submit("--wait")
    assert uploaded(local, said.run) == {"flow.yaml", ".gitignore", "src/a.py", "inside", "data/d"}
    for line in ("a.log (ignored by git)", "model.ckpt (in `ignore`)", "out (links that lead out)", ".venv/", ".git/"):
        assert line in said.stderr
    assert "a.log (ignored by git)" in hpctui("render", project.folder / "flow.yaml").stderr

    def recorded(run):
        found = json.loads(local.sh(f"cat {run}/hpctui-runs/{run}/try1/plan.json"))["uploaded"]
        return found["commit"], found.get("dirty", False)

    assert recorded(said.run) == (commit, False)
    project.write({"src/a.py": "edited"})
    assert recorded(project.finish()) == (commit, True)


def test_a_name_that_is_not_utf8_goes_as_it_is(slurm, project):
    project.write({"flow.yaml": "{run: cat in/*, upload: [in]}", "in/caf\udce9": "found"})
    assert hpctui("logs", project.finish()).stdout == "found"


def test_an_input_that_was_deleted_here_is_not_read(local, project):
    project.write({"flow.yaml": "{run: cat in/*, upload: [in]}", "in/a": "a", "in/b": "b"})
    project.finish()
    project.write({"in/b": None})
    assert hpctui("logs", project.finish()).stdout == "a"


def test_what_an_earlier_run_has_unchanged_is_copied_there_and_not_linked(slurm, project):
    project.write(
        {"flow.yaml": "{run: cat same spoilt edited, upload: [.]}", "same": "1", "spoilt": "2", "edited": "3"}
    )
    first = project.finish()
    slurm.sh(f"cd {first}; cp -p spoilt ../time; printf X > spoilt; touch -r ../time spoilt")
    before = (project.folder / "edited").stat()
    project.write({"edited": "4"})
    os.utime(project.folder / "edited", ns=(before.st_atime_ns, before.st_mtime_ns))
    said = project.submit("--wait")
    assert hpctui("logs", said.run).stdout == "124"
    assert "uploaded 2 files" in said.stderr
    assert "2 copied from earlier runs" in said.stderr
    assert slurm.sh(f"stat -c %h {said.run}/same") == "1\n"


def test_what_is_shared_is_linked_and_must_be_there_and_apart_from_the_upload(local, project):
    project.write({"flow.yaml": "{run: cat sets/big/a, upload: [code], share: [sets/big]}", "code": ""})
    assert 'there is no "sets/big"' in project.submit(code=2).stderr
    local.sh("mkdir -p sets/big; echo data > sets/big/a")
    assert hpctui("logs", project.finish()).stdout == "data\n"
    project.write({"flow.yaml": "{run: 'true', upload: [.], share: [sets]}", "sets/mine": ""})
    assert "overlaps the upload of sets/mine" in project.submit(code=2).stderr


def test_an_input_that_only_the_workdir_has_is_refused_naming_share(use_cluster, project):
    use_cluster("htcondor").sh("touch big.dat")
    project.write({"flow.yaml": "{run: 'true', snapshot: true, htcondor: {transfer_input: [big.dat]}}"})
    assert "list it in `share`" in project.submit(code=2).stderr


def test_the_home_folder_is_never_sent_whole(local, project, monkeypatch):
    project.write({"flow.yaml": SHOW % "false"})
    monkeypatch.setenv("HOME", str(project.folder))
    assert "name the paths" in project.submit(code=2).stderr


@pytest.mark.parametrize("limit", ["MANY_FILES", "MANY_BYTES"])
def test_a_very_large_snapshot_is_asked_about(local, project, monkeypatch, limit):
    monkeypatch.setattr(describing, limit, 2)
    project.write({"flow.yaml": SHOW % "false", "code.sh": "", "data/a": "a" * 900, "data/b": "b" * 900})
    assert "largest parts are data/ (2 files, 1.8 kB)" in project.submit(code=1).stderr
    assert not local.files()
    project.finish("--yes")


def test_a_snapshot_that_breaks_off_leaves_no_folder_and_no_job(local, project, monkeypatch):
    project.write({"flow.yaml": SHOW % "false", "code.sh": ""})
    monkeypatch.setattr(own_folder, "_finish", lambda *_: ["echo 'No space left on device' >&2; exit 1"])
    assert "No space left" in project.submit(code=1).stderr
    assert (local.sh("ls -A"), hpctui("status", "--history").stdout) == ("", "")


def test_clean_takes_only_the_uploads_that_are_unchanged(local, project):
    flow = "{run: 'echo more >> table; echo r > src/result; exit 1', upload: [src, table]}"
    project.write({"flow.yaml": flow, "src/a": "a", "src/deep/b": "b", "table": "t"})
    run = project.finish(code=1)
    hpctui("clean", run, "--yes")
    assert uploaded(local, run) == {"src/a", "src/deep/b", "table", "src/result"}
    hpctui("clean", run, "--uploads", "--yes")
    assert uploaded(local, run) == {"table", "src/result"}
    assert "--update sends them again" in hpctui("rerun", run, code=1).stderr
    hpctui("rerun", run, "--update", "--keep", "--wait", code=1)
    assert uploaded(local, run) == {"src/a", "src/deep/b", "table", "src/result"}
    hpctui("clean", run, "--forget", "--yes")
    assert uploaded(local, run) == {"table", "src/result"}


def test_a_forgotten_run_without_results_leaves_nothing_and_spares_what_it_shared(local, project):
    local.sh("mkdir sets; touch sets/a")
    project.write({"flow.yaml": "{run: 'true', upload: [src], share: [sets]}", "src/a": ""})
    hpctui("clean", project.finish(), "--forget", "--yes")
    assert local.sh("find . -mindepth 1 | sort").split() == ["./sets", "./sets/a"]


def test_a_forgotten_run_keeps_a_result_that_took_the_place_of_a_link(local, project):
    local.sh("echo old > table")
    project.write({"flow.yaml": "{run: sed -i s/old/new/ table, upload: [src], share: [table]}", "src/a": ""})
    hpctui("clean", run := project.finish(), "--forget", "--yes", code=None)
    assert local.sh(f"cat table {run}/table") == "old\nnew\n"
