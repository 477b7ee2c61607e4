"""What a site's profile says holds on every scheduler."""

import pytest

from hpctui.model.indices import Array
from hpctui.model.run import PlannedRun
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan
from hpctui.schedulers.registry import SCHEDULERS


def scripts(name, site, job):
    scheduler = SCHEDULERS[name]()
    plan = first_plan(Workflow(name="flow", jobs={"a": job}), Destination(scheduler, site), "r-abcd", 0)
    files = scheduler.files(PlannedRun("/w", (plan,)))
    return {attempt: files[plan.script(attempt.token)].splitlines() for attempt in plan.attempts}


@pytest.mark.parametrize("name", SCHEDULERS)
def test_the_shell_line_is_first_and_the_preamble_precedes_the_jobs_setup(name):
    site = Site(shell="#!/bin/bash -l", preamble=("module purge",))
    [lines] = scripts(name, site, JobSpec(run="./work", setup=("umask 7",), modules=("gcc",))).values()
    at = lines.index("module purge")
    assert (lines[0], lines[at + 1 : at + 4]) == ("#!/bin/bash -l", ["umask 7", "module load gcc", "./work"])


@pytest.mark.parametrize("name", SCHEDULERS)
def test_an_array_past_the_sites_limit_is_split_and_keeps_its_indices(name):
    attempts = scripts(name, Site(max_array=4), JobSpec(run="x", array=Array("1-10")))
    assert [str(attempt.tasks) for attempt in attempts] == ["1-4", "5-8", "9-10"]
    assert max(attempt.slots().last for attempt in attempts) < SCHEDULERS[name].first_slot + 4
