import random

from hpctui.drawing.dag import MIN_FAN_SIZE, drawable_dag, fans, folded
from hpctui.drawing.picture import picture
from hpctui.model.indices import Array
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import Workflow
from tests.drawing.shapes import edges_of, fan, graph, random_graph


def names(dag):
    return [node.name for node in folded(dag, fans(dag)).values()]


def test_a_wide_fan_folds_and_a_narrow_one_does_not():
    assert names(fan(502)) == ["first", "n* ×500", "last"]
    assert len(names(fan(MIN_FAN_SIZE + 1))) == MIN_FAN_SIZE + 1


def test_a_fan_of_chains_folds_into_one_node():
    aligns = {f"align_{at}": ["index"] for at in range(10, 20)}
    sorts = {f"sort_{at}": [f"align_{at}"] for at in range(10, 20)}
    assert names(graph(index=[], **aligns, **sorts, merge=list(sorts))) == ["index", "align_* › sort_* ×10", "merge"]


def test_a_branch_with_other_edges_stays_out_of_the_fold():
    dag = fan(12) | graph(extra=["n3"], n4=[(DependencyKind.ANY, "first")])
    assert names(dag) == ["first", "n* ×8", "n3", "n4", "last", "extra"]


def test_an_edge_of_a_fold_holds_for_every_job_in_it():
    met = 0
    for seed in range(100):
        chance, seedling = random.Random(seed), random_graph(seed)
        copies = {key: [f"{key}_{at}" for at in range(chance.choice([1, 2, MIN_FAN_SIZE]))] for key in seedling}
        links = {key: [(how, up) for how, of in node.parents for up in copies[of]] for key, node in seedling.items()}
        dag = graph(**{copy: links[key] for key in seedling for copy in copies[key]})
        shown = folded(dag, fans(dag))
        if any("›" in node.name for node in shown.values()):
            continue
        inside = {key: node.members or (key,) for key, node in shown.items()}
        met += len(shown) < len(dag)
        implied = [(a, kind, b) for up, kind, down in edges_of(shown) for a in inside[up] for b in inside[down]]
        assert sorted(implied) == edges_of(dag), f"seed {seed}"
    assert met > 30


def test_edges_to_nowhere_and_cycles_are_left_out():
    assert edges_of(drawable_dag(graph(a=["a", "gone"], b=["a", "a"]))) == [("a", DependencyKind.OK, "b")]
    ring = graph(a=["c"], b=["a"], c=["b"])
    assert len(edges_of(drawable_dag(ring))) == 2 and set(edges_of(drawable_dag(ring))) < set(edges_of(ring))


def test_the_picture_of_a_workflow():
    jobs = {
        "prepare": JobSpec(),
        "sim": JobSpec(after=("prepare",), array=Array("1-10")),
        "[b]": JobSpec(after=("sim",)),
    }
    assert [line.plain for line in picture(Workflow(name="w", jobs=jobs), "[b]")] == ["[prepare]──▶[sim ×10]━━▶[[b]]"]
    assert picture(Workflow(name="w", jobs={}), "gone") == []


def test_the_picture_selects_the_fold_that_hides_the_job():
    jobs = {"a": JobSpec()} | {f"n{at}": JobSpec(after=("a",)) for at in range(50)}
    assert [line.plain for line in picture(Workflow(name="w", jobs=jobs), "n31")] == ["[a]━━▶[▸ n* ×50]"]
