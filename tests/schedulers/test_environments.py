"""Containers and conda environments, with conda-forge's apptainer and micromamba, on `local`."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.cluster import hpctui
from tests.support.stories import once, ran

pytestmark = pytest.mark.xdist_group("environments")
TOOLS = Path(os.environ.get("TESTBED_HOME", "/var/tmp/hpc-testbed")) / "tools"
# Apptainer is to be used as a plain user, which root's tests are not.
AS_PLAIN_USER = """#!/bin/sh
echo "$@" >>{folder}/calls
[ "$(id -u)" = 0 ] && set -- setpriv --reuid nobody --regid nogroup --clear-groups {real} "$@" || set -- {real} "$@"
HOME={folder} exec "$@"
"""


@pytest.fixture(scope="module")
def tools():
    """An environment that has both programs. It is made once, and kept beside the testbed's image."""
    if not shutil.which("micromamba") or os.geteuid():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("these tests need root and micromamba")
    TOOLS.parent.mkdir(parents=True, exist_ok=True)
    with TOOLS.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (TOOLS / "bin/apptainer").exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", TOOLS, "-c", "conda-forge", "apptainer"], check=True)
    return TOOLS


@pytest.fixture
def open_folder():
    with tempfile.TemporaryDirectory(dir="/var/lib" if not os.geteuid() else None) as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture
def contained(tools, use_cluster, open_folder):
    """`local`, with a workdir that holds the image `box`: a folder with bash, cat and a marker."""
    (wrapper := open_folder / "apptainer").write_text(
        AS_PLAIN_USER.format(folder=open_folder, real=tools / "bin/apptainer")
    )
    wrapper.chmod(0o755)
    cluster = use_cluster("local", workdir=str(open_folder / "w d"), setup=[f"PATH={open_folder}:$PATH; umask 0"])
    cluster.workdir = str(open_folder / "w d")
    programs = ["/bin/bash", "/bin/sh", "/bin/cat"]
    libraries = re.findall(r"/\S+\.so\S*", subprocess.check_output(["ldd", *programs], text=True))
    cluster.sh(f"""chmod 777 .; mkdir -p box/{{etc,proc,sys,dev,tmp,var/tmp}}; echo inside > box/marker
        cp -L --parents {" ".join({*programs, *libraries})} box""")
    return cluster


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "work",
    [
        {"run": 'echo "$(cat /marker) $x $E $(cat ../data)"'},
        {"command": ["sh", "-c", 'echo "$(cat /marker) $0 $E $(cat ../data)"', "$x"]},
    ],
)
def test_the_work_runs_inside_with_its_folder_parameters_and_exit_code(contained, work):
    contained.sh("echo data > data")
    job = work | {"container": "box", "cwd": "sub", "sweep": {"x": ["a 'b'"]}, "env": {"E": "e"}}
    run = contained.finish(
        json.dumps({"jobs": {"a": job, "b": {"container": "box", "each": ["exit 7; true"]}}}), code=1
    )
    assert hpctui("logs", f"{run}/a").stdout == "inside a 'b' e data\n"
    assert contained.jobs(run)["b[1]"]["exit_code"] == 7


def test_a_snapshot_binds_what_is_shared_and_a_job_with_gpus_gets_them(contained, project, open_folder):
    contained.sh("mkdir sets; echo shared > sets/a")
    project.write({"flow.yaml": "{run: cat sets/a, container: box, snapshot: true, upload: [], share: [sets]}"})
    assert "list it in `share`" in project.submit(code=2).stderr
    project.write({"flow.yaml": project.read("flow.yaml").replace("[sets]", "[sets, box], gpus: 1")})
    assert hpctui("logs", project.finish()).stdout == "shared\n"
    assert " --nv " in (open_folder / "calls").read_text()


def test_a_changed_image_makes_the_result_stale(contained):
    flow = "{run: 'echo a >> ran; cat /marker > out', container: box, creates: [out]}"
    contained.finish(flow)
    contained.finish(flow)
    contained.sh("echo newer > box/marker")
    contained.finish(flow)
    assert (ran(contained), contained.sh("cat out")) == (once("a", "a"), "newer\n")


def test_without_the_program_the_job_fails_and_says_so(local):
    local.sh("touch box")
    assert (
        "no apptainer or singularity" in hpctui("logs", local.finish("{run: x, container: box}", 1), "--stderr").stdout
    )


@pytest.mark.timeout(900)
def test_an_environment_is_activated_by_path_or_name_and_a_missing_one_fails_the_job(tools, local):
    local.configure(setup=[f"export MAMBA_ROOT_PREFIX='{local.workdir}/root'"])
    local.sh(f"micromamba create -qy -r root -n empty; ln -s {tools} linked")
    jobs = {
        "path": {"conda": "./linked", "cwd": "sub", "run": "apptainer --version"},
        "name": {"conda": "empty", "run": "echo ${CONDA_PREFIX##*/}"},
        "typo": {"conda": "emtpy", "run": "echo ran"},
    }
    run = local.finish(json.dumps({"jobs": jobs}), code=1)
    assert hpctui("logs", f"{run}/path").stdout.startswith("apptainer version")
    assert (hpctui("logs", f"{run}/name").stdout, hpctui("logs", f"{run}/typo").stdout) == ("empty\n", "")
    assert "has the environment emtpy" in hpctui("logs", f"{run}/typo", "--stderr").stdout


def test_a_change_to_an_environment_makes_the_result_stale(tools, local):
    local.sh("micromamba create -qy -r root -p ./env")
    flow = "{run: 'echo a >> ran; touch out', conda: ./env, creates: [out]}"
    local.finish(flow)
    local.finish(flow)
    local.sh("echo '# install' >> env/conda-meta/history")
    local.finish(flow)
    assert ran(local) == once("a", "a")
