"""A result is reused after a change to a native setting only if that setting is known to be a resource."""

import pytest

from hpctui.model.spec import JobSpec
from hpctui.model.task_files import TaskFiles


def counts(options):
    def definitions(**native):
        return TaskFiles(JobSpec(run="true", native=native), "").definitions

    return definitions(any=options) != definitions()


@pytest.mark.parametrize(
    "directive",
    [
        "--input=a",
        "--mem=1G --export=SEED=1",
        "--exclusive --chdir=other",
        "--exclusive -ia",
        "--a-sites-own-option=2",
        "-v SEED=1",
        "-W stagein=a@host:b",
        "-l container_image=a",
        "seed = 1",
        "initialdir = other",
        '+SingularityImage = "a.sif"',
    ],
)
def test_a_directive_that_may_change_the_results_counts(directive):
    assert counts({"directives": [directive]})


@pytest.mark.parametrize(
    "directive",
    ["--exclusive", "--mem 4G --nice=5", "--gres=gpu:2", "-l h_rt=1:0:0", '-R "span[hosts=1] x"', "Request_Disk = 1G"],
)
def test_a_directive_for_resources_does_not_count(directive):
    assert not counts({"directives": [directive]})


def test_other_native_keys_count_unless_they_are_resources():
    assert counts({"getenv": True})
    assert counts({"chunk": {"container_image": "a"}})
    assert counts({"transfer_input": ["a"]})
    assert not counts({"requirements": ['OpSys == "LINUX"'], "bid": 5})
