"""Which tasks wait for which under `after_each`, in the model and in a job's gate."""

import subprocess

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hpctui.model.indices import Array, IndexSet
from hpctui.model.pairing import Pairing
from hpctui.model.run import PlannedRun
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan, next_plan
from hpctui.schedulers.dependencies import native_dependencies
from hpctui.schedulers.gate import gate, gate_files
from hpctui.schedulers.registry import SCHEDULERS

SLURM = Destination(SCHEDULERS["slurm"]())
SWEEPS = st.dictionaries(
    st.sampled_from("xyz"), st.lists(st.sampled_from("123"), min_size=1, max_size=3).map(tuple), min_size=1
)


def run_of(parent, child, to=SLURM):
    jobs = {"a": JobSpec(run="true", sweep=parent), "b": JobSpec(run="true", sweep=child, after_each=("a",))}
    return PlannedRun("/w", (first_plan(Workflow(name="w", jobs=jobs), to, "w-1", 0),))


def numbers(count):
    return tuple(map(str, range(count)))


@given(SWEEPS, SWEEPS, st.booleans())
def test_partners_are_the_tasks_that_agree_in_every_shared_parameter(ours, theirs, same):
    child, parent = JobSpec(sweep=ours), JobSpec(sweep=ours if same else theirs)
    shared = child.sweep.keys() & parent.sweep.keys()
    pairs = {
        (c, p)
        for c in child.indices
        for p in parent.indices
        if (all(child.parameters(c)[name] == parent.parameters(p)[name] for name in shared) if shared else c == p)
    }
    pairing = Pairing(child, parent)
    assert {(c, p) for c in child.indices for p in pairing.partners(IndexSet.of([c]))} == pairs
    assert {(c, p) for p in parent.indices for c in pairing.dependents(IndexSet.of([p]))} == pairs
    assert {(c, p) for tasks, partners in pairing.groups(child.indices) for c in tasks for p in partners} == pairs
    assert set(pairing.unpaired) == set(child.indices) - {c for c, _ in pairs}


def test_an_array_has_no_parameters_and_pairs_by_index():
    pairing = Pairing(JobSpec(sweep={"x": ("b", "a")}), JobSpec(array=Array("0-5")))
    assert (pairing.by_index, str(pairing.dependents(IndexSet.parse("0,2,5")))) == (True, "2")


def test_the_scheduler_pairs_tasks_only_where_their_indices_match():
    for values, kind in ((("a", "b"), DependencyKind.EACH), (("b", "a"), DependencyKind.ANY)):
        run = run_of({"x": ("a", "b")}, {"x": values})
        assert list(native_dependencies(run, run.attempts["b"])) == [(kind, run.attempts["a"])]


def test_a_run_that_began_in_format_1_pairs_by_index_also_in_a_rerun():
    run = run_of({"x": ("a", "b")}, {"x": ("b", "a")})
    old = PlannedRun("/w", (replace(run.plans[0], format=1),))
    again = dict.fromkeys("ab", IndexSet.of([1]))
    rerun = PlannedRun("/w", (*old.plans, next_plan(old, old.workflow, again, SLURM, 1)))
    assert [str(each.pairings["b"]["a"].dependents(again["a"])) for each in (run, old, rerun)] == ["2", "1", "1"]


def test_a_script_does_not_grow_with_the_pairs_and_its_data_grows_in_proportion():
    runs = [
        run_of({"x": numbers(size), "k": ("1", "2")}, {"y": numbers(size), "k": ("1", "2")}) for size in (200, 2000)
    ]
    assert len({str(gate(run, run.attempts["b"], check_after=False)) for run in runs}) == 1
    small, large = (sum(map(len, gate_files(run).values())) for run in runs)
    assert large < 12 * small


def test_the_gate_finds_partners_in_every_part_of_a_split_array_and_fails_without_its_data(tmp_path):
    to = replace(SLURM, array_limit=1500)
    run = run_of({"lane": ("a", "b"), "x": numbers(1200)}, {"x": numbers(1200)[::-1], "k": ("1", "2")}, to)
    for path, text in to.scheduler.files(run).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    def checked(token, index):
        (condition,) = gate(run, run.attempts[token], check_after=False)
        script = f'source {run.plans[0].folder}/track.sh; hpctui_succeeded() {{ echo "$@"; }}; {condition} || echo no'
        done = subprocess.run(["bash", "-c", f"HPCTUI_INDEX={index}; {script}"], cwd=tmp_path, capture_output=True)
        return done.stdout.decode().splitlines()

    assert checked("b.part1", 1) == checked("b.part1", 2) == ["try1/tasks/a.part1 1200", "try1/tasks/a.part2 2400"]
    assert checked("b.part1", 1000) == ["try1/tasks/a.part1 701", "try1/tasks/a.part2 1901"]
    assert checked("b.part2", 2400) == ["try1/tasks/a.part1 1 1201"]
    for path in gate_files(run):
        (tmp_path / path).unlink()
    assert checked("b.part1", 1) == ["no"]
