"""What bob can read of alice's runs, in a workdir that he may enter."""

import shlex
import uuid

import pytest

from tests.support.cluster import hpctui
from tests.support.waiting import eventually

FLOW = """
    upload: [.]
    defaults: {env: {TOKEN: SECRET-in-file}, htcondor: {%s}}
    jobs:
      a: {run: 'echo ${#TOKEN} ${#FROM_LOGIN} $(wc -c < .env); touch result; until [ -e go ]; do sleep 0.2; done'}
"""
CHILD = "      b: {after: a, run: 'echo ${#FROM_LOGIN}'}\n"
QUEUES = "scontrol show job; sacct -aP -o all; condor_q -allusers -long; condor_history -limit 50 -long; ps axww"
QUEUES += "; qstat -j '*'"


@pytest.mark.parametrize(
    ("scheduler", "native", "child", "login"),
    [
        ("slurm", "", CHILD, 15),
        ("gridengine", "", CHILD, 15),
        ("htcondor", "", "", 15),
        ("htcondor", "", CHILD, 15),
        ("htcondor", "directives: [getenv = TRUE]", CHILD, 15),
        ("htcondor", "getenv: false", CHILD, 0),
    ],
)
def test_no_secret_is_in_a_file_or_a_queue_that_others_can_read(use_cluster, project, scheduler, native, child, login):
    secret = uuid.uuid4().hex[:6]
    cluster = use_cluster(scheduler, setup=[f"export FROM_LOGIN={secret}-in-login; umask 022"])
    cluster.configure(workdir=(workdir := f"/var/tmp/open-{uuid.uuid4().hex[:8]}"))
    cluster.workdir = workdir
    project.write({"flow.yaml": (FLOW % native + child).replace("SECRET", secret), ".env": secret})
    for name in ("flow.yaml", ".env"):
        (project.folder / name).chmod(0o600)
    run = project.submit().run
    eventually(lambda: f"{run}/result" in cluster.files())

    def seen_by_bob():
        return cluster.node.ssh(f"{QUEUES}; grep -rsa '' {shlex.quote(workdir)}; true", "bob")

    assert secret not in seen_by_bob()
    cluster.sh(f"touch {run}/go")
    hpctui("wait", run, "--timeout", "180")
    assert secret not in (seen := seen_by_bob())
    assert f"logs/a.out:14 {login} 6" in seen
    assert not child or hpctui("logs", f"{run}/b").stdout == f"{login}\n"


def test_a_copy_is_no_more_readable_than_its_original_through_all_its_folders(local, project):
    project.write({"flow.yaml": "{run: 'true', upload: [.]}", "open": "", "program": "", "closed/open": ""})
    (project.folder / "program").chmod(0o755)
    (project.folder / "closed").chmod(0o700)
    project.folder.chmod(0o700)
    modes = local.sh(f"cd {project.finish()}; stat -c %a open program closed closed/open")
    assert modes.split() == ["600", "700", "700", "600"]


def test_a_dag_gives_its_nodes_what_their_own_commands_take_from_the_login(use_cluster):
    condor = use_cluster("htcondor", setup=["export ONE=1 TWO=2 OTHER=3"])
    native = "{directives: [getenv = ON*, environment = COPY=$ENV(TWO)]}"
    run = condor.finish(f"jobs: {{a: {{run: 'true'}}, b: {{after: a, run: echo $ONE$COPY$OTHER, htcondor: {native}}}}}")
    assert hpctui("logs", f"{run}/b").stdout == "12\n"
