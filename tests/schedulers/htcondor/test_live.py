"""What only HTCondor has, on the real one."""

import json
import re
import shlex
import uuid

import pytest

from hpctui.model.job import Cause, State
from hpctui.model.shell import Reply
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory
from hpctui.schedulers.htcondor.adapter import HTCondor
from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard, outside
from tests.support.waiting import eventually

WAIT = "until [ -e go ]; do sleep 0.2; done"


def ads(cluster, run, *attributes):
    """Those of the run's tasks that were ever queued, each as a line of words."""
    query = f"""-constraint 'regexp("/{run}/.*[.]sh$", HpctuiScript ?: "")' -af {shlex.join(attributes)}"""
    return sorted(cluster.sh(f"condor_q {query}; condor_history {query}").splitlines())


def ask(cluster, op):
    """The value of an adapter's operation, with the real replies."""
    try:
        command = next(op)
        while True:
            script = f"printf %s {shlex.quote(command.stdin.decode())} | {{ {command.script}\n}}"
            command = op.send(Reply(0, cluster.sh(script).encode()))
    except StopIteration as end:
        return end.value


def listed(cluster, adapter=None):
    return [job for job in ask(cluster, (adapter or HTCondor()).queue()).jobs if job.workdir == cluster.workdir]


def test_unlike_jobs_keep_their_own_requests(condor):
    run = condor.finish("""
        jobs:
          big:
            array: 3,5
            run: echo $HPCTUI_INDEX
            tasks: 2
            cpus: 2
            memory: 1G
            time: 1h
            account: physics
            htcondor:
              bid: 1005
              time_attribute: MaxRunTime
              requirements: ['OpSys == "LINUX" || false', Cpus > 0]
              directives: ['+Project = "Leaf Study"', 'environment = "LEAK=yes"', requirements = Memory > 1]
          plain: {run: 'echo ${LEAK-clean}'}
          small: {array: 7-8, cpus: 1, run: echo $HPCTUI_INDEX}
    """)
    asked = ["RequestCpus", "RequestMemory == 1024", "JobPrio", "MaxRunTime", "Project", "AcctGroup"]
    asked.append('regexp("Memory > 1.*LINUX.*Cpus > 0", unparse(Requirements))')
    assert ads(condor, run, *asked) == [
        *["1 false 0 undefined undefined undefined false"] * 3,
        *["4 true 5 3600 Leaf Study physics true"] * 2,
    ]
    assert hpctui("logs", f"{run}/plain").stdout == "clean\n"
    jobs = condor.jobs(run)
    assert {job["native_state"] for job in jobs.values()} == {"Completed"}
    assert hpctui("logs", jobs["big[5]"]["id"]).stdout == "5\n"
    assert hpctui("logs", jobs["small[7]"]["id"]).stdout == "7\n"


def test_independent_jobs_share_a_cluster_and_keep_their_own_requests(condor):
    flow = """
        name: shared
        defaults: {account: physics, htcondor: {directives: [request_disk = 1MB]}}
        jobs:
          big:
            array: 3,5
            run: echo big $HPCTUI_INDEX
            cpus: 2
            memory: 1G
            time: 1h
            htcondor: {bid: 1005, requirements: [Cpus > 0], directives: ['+Project = "Leaf $(Process)"']}
          plain: {run: 'echo plain ${HPCTUI_INDEX-none}', htcondor: {directives: [+Project = "Root"]}}
          small: {array: 7-8, run: echo small $HPCTUI_INDEX, htcondor: {directives: [+Project = "Stem"]}}
    """
    result = hpctui("submit", condor.write(flow.replace("shared", f"shared{uuid.uuid4().hex}")))
    run = result.stdout.strip()
    hpctui("wait", run)
    assert result.stderr == ""
    assert len(set(ads(condor, run, "ClusterId"))) == 1
    asked = ["Project", "RequestCpus", "RequestMemory == 1024", "JobPrio", "HpctuiTimeLimit", "AcctGroup"]
    assert ads(condor, run, *asked, 'regexp("Cpus > 0", unparse(Requirements))') == [
        *(f"Leaf {index} 2 true 5 3600 physics true" for index in (3, 5)),
        *(f"{project} 1 false 0 undefined physics false" for project in ("Root", "Stem", "Stem")),
    ]
    logs = [hpctui("logs", job["id"]).stdout for job in condor.jobs(run).values()]
    assert sorted(logs) == ["big 3\n", "big 5\n", "plain none\n", "small 7\n", "small 8\n"]


def test_in_a_shared_cluster_an_action_reaches_only_its_tasks(condor):
    run = condor.submit("""
        defaults: {cpus: 500}
        jobs:
          a: {array: 1-3, run: 'true'}
          b: {array: 1-3, run: 'true', hold: true}
          c: {run: 'true', gpus: 'a100:1'}
          d: {run: 'true'}
    """)
    gpus = ads(condor, run, "RequestGPUs", 'regexp("a100", unparse(RequireGPUs))')
    assert gpus == ["1 true", *["undefined false"] * 7]
    jobs = condor.jobs(run)
    hpctui("cancel", jobs["a[1]"]["id"], jobs["b[2]"]["id"], f"{run}/c")
    hpctui("release", f"{run}/b[3]")
    assert condor.states(run) == {
        **dict.fromkeys(["a[1]", "b[2]", "c"], "cancelled"),
        **dict.fromkeys(["a[2]", "a[3]", "b[3]", "d"], "pending"),
        "b[1]": "held",
    }
    # Rows as the queue gives them have no token, like those of a run whose folder is gone.
    rows = [job for job in listed(condor) if job.name in (f"{run}/a", f"{run}/d") and job.state is State.PENDING]
    ask(condor, HTCondor().control("cancel", rows))
    assert sorted(name for name, state in condor.states(run).items() if state != "cancelled") == ["b[1]", "b[3]"]


def test_no_setting_passes_from_one_job_to_another(condor):
    run = condor.finish("jobs: {a: {memory: 1G, run: 'true'}, b: {priority: 3, run: 'true'}}")
    assert ads(condor, run, "RequestMemory == 1024", "JobPrio") == ["false 3", "true 0"]


# max_jobs counts all of a user's jobs, so that case needs a user whom other tests leave alone.
@pytest.mark.parametrize("array, settings", [("1-4%2", {}), ("1-4", {"max_jobs": 2, "user": "bob"})])
def test_a_limit_on_queued_tasks_holds(use_cluster, array, settings):
    cluster = use_cluster("htcondor", **settings)
    run = cluster.submit(f"{{name: a, array: '{array}', run: '{WAIT}'}}")
    eventually(lambda: list(cluster.states(run).values()).count("running") == 2)
    assert sorted(cluster.states(run).values()) == ["pending", "pending", "running", "running"]
    assert len(ads(cluster, run, "ClusterId")) == 2
    cluster.sh("touch go")
    hpctui("wait", run)


def test_a_task_that_was_cancelled_before_its_turn_is_never_submitted(condor):
    run = condor.submit(f"""
        jobs:
          first: {{run: '{WAIT}'}}
          many: {{after: first, array: 1-3, run: touch ran$HPCTUI_INDEX}}
          last: {{after_any: many, run: touch last}}
    """)
    condor.reaches(run, {"first": "running", "many[2]": "pending"})
    hpctui("cancel", f"{run}/many[2]")
    condor.sh("touch go")
    hpctui("wait", run, code=1)
    assert ads(condor, run, "DAGNodeName") == ["first:0", "last:0", "many:1", "many:3"]
    assert {name: state for name, state in condor.states(run).items() if state != "done"} == {"many[2]": "cancelled"}


def test_condor_rm_of_a_task_stops_no_other(condor):
    run = condor.submit(f"""
        jobs:
          fit.a: {{array: 1-2, run: '{WAIT}'}}
          fit+a: {{array: 1-2, after_each: fit.a, run: 'true'}}
          fit_a: {{after_failed: fit.a, run: 'true'}}
          child: {{after_any: fit_a, run: 'true'}}
    """)
    condor.reaches(run, {"fit.a[1]": "running", "fit.a[2]": "running"})
    condor.sh(f"condor_rm {condor.jobs(run)['fit.a[1]']['id']}")
    condor.reaches(run, {"fit.a[1]": "cancelled"})
    condor.sh("touch go")
    hpctui("wait", run, code=1)
    states = {name: state for name, state in condor.states(run).items() if state != "done"}
    assert states == {"fit.a[1]": "cancelled", "fit+a[1]": "blocked"}


def test_condor_rm_of_dagman_cancels_the_tasks_that_it_had_not_queued(condor):
    run = condor.submit("jobs: {a: {hold: true, run: 'true'}, b: {after_any: a, array: 1-2, run: 'true'}}")
    condor.reaches(run, {"a": "held"})
    condor.sh(f"""condor_rm -constraint 'JobUniverse == 7 && JobBatchName == "{run}"'""")
    condor.reaches(run, dict.fromkeys(["a", "b[1]", "b[2]"], "cancelled"))


def test_processes_that_are_yet_to_be_made_are_listed_and_acted_on(condor):
    commands = "executable = /bin/true\nrequirements = false\nmax_materialize = 2\nqueue 5"
    number = condor.sh(f"condor_submit -terse - <<'END'\n{commands}\nEND").partition(".")[0]
    eventually(lambda: len(condor.sh(f"condor_q {number} -af ProcId").split()) == 2)

    def factory():
        return condor.sh(f"condor_q -factory {number} -af 'JobMaterializePaused ?: 0'").split()

    assert list(condor.states(number).values()) == ["pending"] * 5
    hpctui("cancel", f"{number}.4", code=1)
    hpctui("hold", number)
    assert (list(condor.states(number).values()), factory()) == (["held"] * 5, ["1"])
    hpctui("release", number)
    assert factory() == ["0"]
    hpctui("cancel", number)
    eventually(lambda: not factory())


def test_cancel_removes_dagman_and_clean_its_files(condor):
    run = condor.submit(f"jobs: {{a: {{run: '{WAIT}'}}, b: {{after: a, run: 'true'}}}}")
    condor.reaches(run, {"a": "running"})
    assert len(listed(condor)) == 2
    hpctui("cancel", run)
    eventually(lambda: not listed(condor))
    hpctui("clean", run, "--yes")
    assert not [path for path in condor.files() if "/scripts/" in path or "/logs/" in path]


@pytest.mark.parametrize("keys", ["hold: false", "array: 1-2", "array: '1,3'", "array: '1,3', logs: none"])
def test_a_sound_job_draws_no_warning(condor, keys):
    flow = f"{{name: quiet{uuid.uuid4().hex}, run: 'true', {keys}}}"
    assert hpctui("submit", condor.write(flow)).stderr == ""


@pytest.mark.parametrize("after", ["", "after: a, "])
def test_jobs_start_in_an_awkward_workdir_with_the_login_environment(use_cluster, after):
    cluster = use_cluster("htcondor", setup=["export FROM_LOGIN='a \"b\" c'"])
    cluster.workdir += "/fit(v2) %j 'x' \"y\" #1;é"
    cluster.configure(workdir=cluster.workdir)
    cluster.finish(f"jobs: {{a: {{run: 'true'}}, b: {{{after}run: echo $FROM_LOGIN > seen}}}}")
    assert cluster.sh("cat seen") == 'a "b" c\n'


def test_a_dag_that_was_held_repeats_nothing(condor):
    run = condor.submit(f"""
        jobs:
          a: {{run: echo a >> ran}}
          unneeded: {{after_failed: a, run: echo unneeded >> ran}}
          b: {{after_any: unneeded, run: 'echo b >> ran; {WAIT}'}}
          c: {{after: b, run: echo c >> ran}}
    """)
    condor.reaches(run, {"b": "running"})
    hpctui("hold", f"{run}/c")
    condor.sh("touch go")
    condor.reaches(run, {"b": "done", "c": "held"})
    hpctui("release", f"{run}/c")
    hpctui("wait", run)
    assert condor.sh("cat ran") == "a\nb\nc\n"


@pytest.mark.parametrize(("cancel", "code", "states"), [(True, 0, "done cancelled"), (False, 1, "failed blocked")])
def test_a_held_dagman_leaves_once_no_task_is_held(condor, cancel, code, states):
    run = condor.submit(f"jobs: {{a: {{run: '{WAIT}; exit {code}'}}, b: {{after: a, run: touch b}}}}")
    condor.reaches(run, {"a": "running"})
    hpctui("hold", f"{run}/b")
    if cancel:
        hpctui("cancel", f"{run}/b")
    condor.sh("touch go")
    hpctui("wait", run, code=1)
    eventually(lambda: not listed(condor))
    assert " ".join(condor.states(run).values()) == states
    assert "b" not in condor.files()


def test_a_bad_command_stops_the_whole_workflow_beforehand(condor):
    flow = "jobs: {a: {run: 'true'}, b: {after: a, run: 'true', htcondor: {requirements: ['Memory >']}}}"
    assert "Parse error" in hpctui("submit", condor.write(flow), code=2).stderr
    assert not condor.files()


def test_a_fault_is_held_in_words(condor):
    run = condor.submit("{name: a, run: 'true', htcondor: {directives: [transfer_output_files = never-written]}}")
    hpctui("wait", run, code=1)
    job = condor.jobs(run)["a"]
    assert job["state"] == "held"
    assert job["reason"].startswith("its output could not be transferred: ")


def test_a_waiting_array_is_one_row_that_can_be_changed(condor):
    run = condor.submit("{name: a, array: 1-50, cpus: 500, memory: 1G, time: 1h, run: 'true'}")
    adapter = HTCondor()
    (row,) = listed(condor)
    assert (row.size, row.state, row.time_limit) == (50, State.PENDING, 3600)
    assert ask(condor, adapter.inspect(row)).cause is Cause.NEVER
    ask(condor, adapter.alter(next(row.each_task()), JobSpec(memory=Memory(2048), time=Duration(60))))
    assert sorted((job.size, job.memory, job.time_limit) for job in listed(condor)) == [(1, 2048, 60), (49, 1024, 3600)]
    hpctui("hold", f"{run}/a[2-9,20]")
    assert json.loads(hpctui("status", run, "--summary", "--json").stdout) == {"held": 9, "pending": 41}


def test_a_workdir_that_htcondor_would_expand_is_refused(condor):
    flow = f"{{workdir: '{condor.workdir}/$(Process)', run: 'true'}}"
    assert "misreads '$'" in hpctui("submit", condor.write(flow), code=1).stderr


async def test_the_dashboard_follows_a_dag(condor):
    flow = f"{{name: dag{uuid.uuid4().hex[:4]}, jobs: {{a: {{run: '{WAIT}'}}, b: {{after: a, run: 'true'}}}}}}"
    run = await outside(condor.submit, flow)
    async with dashboard() as screen:
        await screen.sees_row(run, state="running")
        await outside(condor.sh, "touch go")
        await screen.sees_row(run, state="done")


def test_nodes(condor):
    (node,) = ask(condor, HTCondor().nodes())
    assert (node.name, node.gpus) == ("login1", 0)
    assert node.cpus >= node.free_cpus >= 0 < node.memory


def test_outside_jobs(condor):
    name = 'a|b\t"größe" \\x'
    commands = ["executable = /bin/sh", "arguments = \"-c 'echo $(Process); exit $(Process)'\"", "hold = true"]
    commands += ["output = out.$(Process)", "+JobBatchName = " + '"' + name.replace('"', '\\"') + '"', "queue 3"]
    number = condor.sh("condor_submit -terse <<'END'\n" + "\n".join(commands) + "\nEND").partition(".")[0]
    assert condor.states(number) == {f"{name}[{index}]": "held" for index in range(3)}
    hpctui("cancel", f"{number}.2")
    hpctui("release", number, code=None)
    hpctui("wait", number, code=1)
    jobs = condor.jobs(number).values()
    assert sorted((job["id"], job["state"], job["exit_code"]) for job in jobs) == [
        (f"{number}.0", "done", 0),
        (f"{number}.1", "failed", 1),
        (f"{number}.2", "cancelled", None),
    ]
    assert hpctui("logs", f"{number}.1").stdout == "1\n"
    assert sum(job.id == number for job in ask(condor, HTCondor().recent(1))) == 3


def test_an_outside_dag_has_its_whole_graph_and_a_retry_is_one_node(condor):
    said = condor.sh(r"""
        printf '%s\n' 'executable = /bin/test' 'arguments = $(n:1) = 1' 'hold = $(held:false)' queue >n.sub
        printf '%s\n' 'JOB a n.sub' 'VARS a n="$(RETRY)"' 'RETRY a 1' 'JOB b n.sub' 'VARS b held="true"' >x.dag
        printf '%s\n' 'INCLUDE more.dag' 'PARENT a CHILD b' >>x.dag; printf 'JOB c n.sub\nPARENT b CHILD c' >more.dag
        condor_submit_dag x.dag""")
    dagman = re.search(r"cluster ([0-9]+)", said)[1]
    try:
        child = eventually(lambda: next((job for job in listed(condor) if (job.name, job.dag) == ("b", dagman)), None))
        ids = condor.sh(f"condor_history -constraint 'DAGManJobId == {dagman}' -af ClusterId").split()
        drawn = hpctui("graph", child.id).stdout
        assert len(ids) == 2
        assert re.findall(r"─ ([abc] ?[0-9]*) ─", drawn) == [f"a {ids[0]}", f"b {child.id}", "c"]
        assert re.findall("done|failed|held|waiting", drawn) == ["done", "held", "waiting"]
        assert hpctui("graph", dagman).stdout.count("\n") == drawn.count("\n")
    finally:
        condor.sh(f"""condor_rm -constraint 'Iwd == "{condor.workdir}"'""")


SHOW = """printf '#!/bin/bash\\nprintf "[%%s]" "$@" "$MODE"; cat\\n' > show; chmod +x show; echo stdin > in"""


@pytest.mark.parametrize(
    "commands, output",
    [
        ("arguments = -n $(Process) $(size)\ninput = in\nQueue 2", "[-n][1][9][]stdin\n"),
        ("arguments = \"'a b' \"\"q\"\" 'it''s' '' x$(ProcId)\"\nqueue 2", '[a b]["q"][it\'s][][x1][]'),
        ("arguments = $INT(Process,%03d)\nenvironment = MODE=m$(Process)\nqueue 2", "[001][m1]"),
        ("arguments = $(fruit)\nqueue fruit in (\n apple\n pear\n)", "[pear][]"),
    ],
)
def test_a_submit_file_means_what_it_does_to_condor_submit(condor, commands, output):
    condor.sh(SHOW)
    text = f"# why\nsize = 9\nExecutable = show\noutput = \\\n  $(executable).$(Process).out\nlog = log\n{commands}\n"
    condor.sh(f"condor_submit <<'END'\n{text}END\ncondor_wait log")
    assert condor.sh("cat show.1.out; rm show.*.out") == output
    run = hpctui("submit", condor.write(text, "job.sub"), "--wait").stdout.strip()
    assert condor.sh("cat show.1.out") == output
    assert hpctui("logs", f"{run}/job.sub[1]").stdout == output


def test_a_submit_file_is_a_node_with_its_process_numbers(condor):
    condor.sh(SHOW)
    condor.write("executable = show\narguments = $(Process)\noutput = out.$(Process)\nqueue 2\n", "job.sub")
    condor.finish("jobs: {a: {script: job.sub, env: {MODE: m}}, b: {after: a, run: cat out.* > all}}")
    assert condor.sh("cat all") == "[0][m][1][m]"
