"""What a draft would submit, and all that is wrong with it."""

import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from hpctui.compose.clusters import KnownClusters
from hpctui.compose.editing import jobs_of, values_of
from hpctui.files.document import get_value, lookup, set_value
from hpctui.files.rules import NOTHING_TO_RUN
from hpctui.files.sites import load_site
from hpctui.files.workflow import WorkflowFile, read_workflow
from hpctui.files.yaml.problems import BadFile
from hpctui.model.errors import BadInput, BadTasks, Error, Problem
from hpctui.model.run import Plan
from hpctui.model.settings import HERE
from hpctui.model.site import Site
from hpctui.model.spec import WORK_KEYS
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import plan_problems
from hpctui.planning.opening import workflow_for_cluster
from hpctui.planning.plans import first_plan, new_run_id
from hpctui.planning.render import render_files
from hpctui.schedulers.registry import BUILT_IN_SCHEDULER, NATIVE_OPTIONS, SCHEDULERS, working_adapters
from hpctui.tracking.destination import destination
from hpctui.tracking.session import ClusterSession

NO_WORK = "# nothing to run yet"
_MAX_DROPPED_KEYS = 12
_PROGRAMS = {".sh": 1, ".own": 2}


class PreviewTarget(Struct, frozen=True):
    """What a draft is previewed for: a cluster, or only a scheduler, whose files can be read but not submitted."""

    name: str
    is_cluster: bool = True


class ClusterFacts(Struct, frozen=True):
    """What a cluster has reported about itself: all that planning needs, and the values that complete each field."""

    destination: Destination | None = None
    choices: dict[str, list[str]] = {}


class Preview(Struct, frozen=True):
    """A draft's problems, with its workflow, plan and files as far as they could be made."""

    problems: list[Problem] = []
    workflow: Workflow | None = None
    """The workflow without the values that are faulty, so that the rest can still be shown."""
    plan: Plan | None = None
    files: dict[str, str] = {}

    @property
    def faults(self) -> list[Problem]:
        """The problems to mark while editing. That a job has nothing to run yet is none, as each new one starts so."""
        return [each for each in self.problems if each.message != NOTHING_TO_RUN]

    def files_of(self, job: str) -> dict[str, str]:
        """Return the files of a job's first part, with the request before the script that it starts."""
        attempt = next((each for each in self.plan.attempts if each.job == job), None) if self.plan else None
        if not attempt:
            return {}
        paths = [PurePosixPath(path) for path in self.files if path.startswith("scripts/")]
        own = [path for path in paths if path.stem == attempt.token]
        if all(path.suffix in _PROGRAMS for path in own):  # its request may be in a file of the whole plan
            own += (path for path in paths if path.stem == attempt.claim and path.suffix not in _PROGRAMS)
        return {
            str(path): self.files[str(path)] for path in sorted(own, key=lambda each: _PROGRAMS.get(each.suffix, 0))
        }


class RunIds(dict[str, str]):
    """The run id that a workflow of each name will get, so that the preview is what runs."""

    def __missing__(self, name: str) -> str:
        return self.setdefault(name, new_run_id(name))


def preview_targets(clusters: KnownClusters) -> list[PreviewTarget]:
    """Return the user's clusters, and then the schedulers that can be previewed without one."""
    names = dict.fromkeys([*clusters.cluster_names(), *(clusters.settings.clusters or [HERE]), BUILT_IN_SCHEDULER])
    return [
        *map(PreviewTarget, names),
        *(PreviewTarget(each.name, is_cluster=False) for each in working_adapters() if each.name != BUILT_IN_SCHEDULER),
    ]


def default_target(clusters: KnownClusters, text: str) -> PreviewTarget | None:
    """Return the cluster that the draft or the settings name, or None if the user has to choose."""
    with suppress(BadInput):
        named = lookup(values_of(text), ["cluster"])
        return PreviewTarget(clusters.cluster_to_submit_to(named if isinstance(named, str) else None))
    return None


def destination_of(clusters: KnownClusters, target: PreviewTarget, facts: ClusterFacts) -> Destination | None:
    """Return the scheduler, site and settings to plan for, or None until the scheduler is known.

    It never connects, since a name may be only half typed.
    """
    if not target.is_cluster:
        return Destination(SCHEDULERS[target.name]())
    if facts.destination:
        return facts.destination
    cluster, session = clusters.cluster_settings(target.name), clusters.sessions.get(target.name)
    site = session.site if session else load_site(cluster.site, NATIVE_OPTIONS) if cluster.site else Site()
    known = session.known_scheduler if session else None
    name = known.name if known else cluster.scheduler or site.scheduler
    return Destination(SCHEDULERS[name](), site, cluster) if name else None


async def fetch_cluster_facts(session: ClusterSession) -> ClusterFacts:
    """Ask a cluster for what planning needs, and for choices such as its queues."""
    to = await destination(session, arrays=True)
    choices = await session.drive(session.scheduler.choices(), slow=True)
    listed = {session.site.queue_key: list(session.site.queues)}
    return ClusterFacts(to, listed | {key: values for key, values in choices.items() if values})


def preview(text: str, path: Path, to: Destination | None, ids: RunIds) -> Preview:
    """Return the preview of a draft's text. What is wrong with it is reported as problems."""
    source, found = _read_valid_part(text, path) if text.strip() else (None, [])
    if not source or not to:
        return Preview(found, source.workflow if source else None)
    workflow = source.workflow
    try:
        plan = first_plan(workflow_for_cluster(source, to.cluster), to, ids[workflow.name], time.time())
        seen = Preview([*found, *dict.fromkeys(plan_problems(plan, to.scheduler))], workflow, plan)
    except BadTasks as error:
        return Preview([*found, *error.problems], workflow)
    except Error as error:
        return Preview([*found, Problem((), str(error))], workflow)
    try:
        return replace(seen, files=render_files(plan, to.scheduler, to.cluster.workdir_of(workflow)))
    except Error as error:
        return replace(seen, problems=[*seen.problems, Problem((), str(error))])


def _read_valid_part(text: str, path: Path) -> tuple[WorkflowFile | None, list[Problem]]:
    """Return the workflow that is left without the faulty keys, and the text's problems."""
    found: list[Problem] = []
    for _ in range(3):
        try:
            return read_workflow(text, path, NATIVE_OPTIONS), found
        except BadFile as error:
            found = found or [_with_line_number(problem, error) for problem in error.problems]
            if len(error.problems) > _MAX_DROPPED_KEYS:
                break
            with suppress(BadInput):
                for problem in error.problems:
                    text = _without(text, path.stem, problem.path)
    return None, found


def _with_line_number(problem: Problem, error: BadFile) -> Problem:
    return problem if problem.path else replace(problem, message=f"line {error.source.line(())}: {problem.message}")


def _without(text: str, stem: str, keys: tuple[str, ...]) -> str:
    job = jobs_of(text, stem).get(keys[1]) if len(keys) > 1 and keys[0] == "jobs" else None
    if job is None:
        return set_value(text, keys[: 2 if keys[0] == "defaults" else 1], None) if keys else text
    if len(keys) > 2:
        return set_value(text, [*job, keys[2]], None)
    return text if any(get_value(text, [*job, key]) for key in WORK_KEYS) else set_value(text, [*job, "run"], NO_WORK)
