"""Uploads into a workdir that other runs and files share."""

import pytest

from hpctui.operations.transfer import updating
from tests.support.cluster import hpctui

FLOW = "{run: sh code.sh, snapshot: false, upload: [.], hold: %s}"


@pytest.fixture(params=["local", "slurm"])
def cluster(request, use_cluster, project):
    project.write({"flow.yaml": FLOW % "false", "code.sh": "echo v1"})
    return use_cluster(request.param)


def runs(cluster):
    return cluster.sh("ls hpctui-runs").split()


def test_only_what_changed_goes_and_replaces_an_earlier_upload(cluster, project):
    project.finish()
    project.write({"code.sh": "echo v2"})
    said = project.submit("--wait")
    assert "uploaded 1 file; 1 unchanged" in said.stderr
    assert hpctui("logs", said.run).stdout == "v2\n"


def test_a_result_and_an_edit_on_the_cluster_are_conflicts(cluster, project):
    project.write({"code.sh": "echo fresh > results/out.csv", "results/out.csv": "old"})
    first = project.finish()
    cluster.sh("echo 'echo edited' > code.sh")
    project.write({"new": ""})
    said = project.submit(code=1).stderr
    assert all(f"  {name}" in said for name in ("code.sh", "results/out.csv"))
    assert (runs(cluster), "new" in cluster.files()) == ([first], False)

    kept = project.finish("--keep")
    assert (hpctui("logs", kept).stdout, cluster.sh("cat results/out.csv")) == ("edited\n", "fresh\n")
    assert '"kept":["code.sh","results/out.csv"]' in cluster.sh(f"cat hpctui-runs/{kept}/try1/plan.json")

    run = project.finish("--replace")
    assert cluster.sh(f"cd hpctui-runs/{run}/replaced/try1; cat code.sh results/out.csv") == "echo edited\nfresh\n"
    hpctui("clean", run, "--forget", "--yes")
    assert f"hpctui-runs/{run}/replaced/try1/code.sh" in cluster.files()


def test_the_files_of_a_live_run_are_never_replaced(cluster, project):
    project.write({"flow.yaml": FLOW % "true"})
    held = project.submit().run
    project.write({"code.sh": "echo v2"})
    for flags in ([], ["--replace"]):
        assert f"{held} is live, and uses it" in project.submit(*flags, code=1).stderr
    assert cluster.sh("cat code.sh") == "echo v1"


def test_an_uploaded_file_that_is_gone_here_is_a_conflict(cluster, project):
    project.write({"code.sh": "cat in/*", "in/a": "a", "in/b": "b"})
    project.finish()
    project.write({"in/b": None})
    assert "is gone here" in project.submit(code=1).stderr
    assert hpctui("logs", project.finish("--replace")).stdout == "a"


def test_a_link_or_a_strangers_file_in_the_way_is_a_conflict(cluster, project):
    cluster.sh("echo theirs > target; ln -s target code.sh; echo mine > notes")
    project.write({"notes": "other"})
    said = project.submit(code=1).stderr
    assert "is a link on the cluster" in said
    assert "no upload put it there" in said
    project.finish("--replace")
    assert cluster.sh("cat target") == "theirs\n"


def test_a_file_that_is_edited_there_during_the_upload_is_not_replaced(local, project, monkeypatch):
    project.write({"flow.yaml": FLOW % "false", "code.sh": "echo v1"})
    project.finish()
    project.write({"code.sh": "echo v2"})
    send = updating.send_chosen
    monkeypatch.setattr(updating, "send_chosen", lambda *given: (local.sh("echo edit > code.sh"), send(*given))[1])
    assert "was changed on the cluster" in project.submit(code=1).stderr
    assert local.sh("cat code.sh; ls -d .hpctui-part* 2>/dev/null; true") == "edit\n"


def test_a_rerun_names_the_files_that_a_later_upload_replaced(local, project):
    project.write({"flow.yaml": FLOW % "false", "code.sh": "exit 1"})
    first = project.finish(code=1)
    project.write({"code.sh": "echo v2"})
    project.finish()
    assert "changed on the cluster since the upload, and used as it is: code.sh" in hpctui("rerun", first).stderr
