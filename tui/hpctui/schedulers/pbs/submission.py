"""Writing and submitting job scripts, as PBS and Torque both do it."""

import posixpath
import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from hpctui.model.errors import Problem
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote, quote_except
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.text import slug
from hpctui.schedulers.base import Replies, Scheduler
from hpctui.schedulers.dependencies import awaited_jobs
from hpctui.schedulers.pbs import checks, request, scripts
from hpctui.schedulers.pbs.commands import NO_ANSWER
from hpctui.schedulers.pbs.resources import PbsOptions
from hpctui.schedulers.script import ScriptDialect
from hpctui.schedulers.writer import ImportedScript, Parent


def dialect(slot: str) -> ScriptDialect:
    """Return the script dialect of PBS or Torque, which differ only in `slot`, the variable with the array index."""
    number_and_brackets = r"${PBS_JOBID%%[^0-9]*}${PBS_JOBID//[^\[\]]/}"
    return ScriptDialect(
        prefix=request.PBS_PREFIX,
        workdir="$PBS_O_WORKDIR",
        slot=slot,
        id=number_and_brackets,
        array_variables={slot.removeprefix("$"): "index"},
        spools=True,
        weak_after=True,
    )


class PbsSubmission(Scheduler):
    """The half of the PBS and Torque adapters that writes and submits job scripts."""

    array_flag: ClassVar[str]
    array_settings: ClassVar[dict[str, str]] = {}
    replies = Replies(
        accepted=r"^( *)([0-9]+(\[\])?)(\.[^ ]+)?$",
        full="would exceed .*limit|Maximum number of jobs",
        doubtful=NO_ANSWER,
    )
    retries_need_client = "only an operator may requeue a job on PBS, so a task gets another try"
    file_by_index = r"\^array_index\^"
    job_variables: ClassVar[tuple[str, ...]] = ()
    """The variables that the scheduler sets from a job's request."""
    launcher = Launcher("mpiexec")
    list_hosts = 'cat "$PBS_NODEFILE"'

    @abstractmethod
    def native_options(self, spec: JobSpec) -> PbsOptions:
        """Return the job's `pbs` or `torque` keys."""

    @abstractmethod
    def array_indices(self, plan: Plan, attempt: Attempt) -> str | None:
        """Return the indices for the array flag, or None if the attempt is submitted as a plain job."""

    @abstractmethod
    def report_path(self, plan: Plan, attempt: Attempt) -> str:
        """Return the path for the scheduler's own output. The script writes the job's logs itself."""

    @abstractmethod
    def dependency_type(self, plan: Plan, parent: Attempt, *, on_success: bool) -> str:
        """Return the `-W depend` type, such as `afterok`, with which a job waits for this parent."""

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        return checks.problems(spec, site, self.native_options(spec), self.name)

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        return list(self._settings(plan, attempt, spec).values())

    def _settings(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> dict[str, str]:
        values = {"-N": slug(attempt.job), "-S": "/bin/bash"}
        if not self.keeps_own_logs(spec):
            values |= {"-j": "oe", "-o": self.report_path(plan, attempt)}
        if indices := self.array_indices(plan, attempt):
            throttle = plan.spec(attempt).throttle
            values |= {**self.array_settings, self.array_flag: f"{indices}%{throttle}" if throttle else indices}
        elif spec.counts_tries and not spec.starts_again:
            values["-r"] = "n"
        ours = {key: request.directive(key, value) for key, value in values.items()}
        return ours | request.requested_settings(spec, plan.site, self.native_options(spec))

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(request.settings(self.native_options(spec).directives).keys() & {"-o", "-e"})

    def without_rivals(self, spec: JobSpec, keys: Collection[str]) -> JobSpec:
        return request.without_rivals(spec, keys, self.native_options(spec), self.name)

    def read(self, text: str) -> ImportedScript | None:
        return scripts.read(text, self.name)

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        spec = plan.spec(attempt)
        ours, kept = self._settings(plan, attempt, spec), list[str]()
        if own := self.own_script(plan, spec):
            # Which of two directives wins depends on the flag, so one that the job overrides is taken out.
            implied = request.requested_settings(own.spec, plan.site, self.native_options(own.spec))
            theirs = scripts.header_settings(own.header) | implied
            ours |= {"-N": theirs["-N"]} if own.name else {}
            changed = {key for key in {*ours, *implied, self.array_flag} if ours.get(key) != theirs.get(key)}
            changed |= request.SIZE_SETTINGS if changed & request.SIZE_SETTINGS else set()
            kept = scripts.without_settings(own.header, changed)
            ours = {key: line for key, line in ours.items() if key in changed}
        environment = f'source "{self.dialect.workdir}/{plan.script(attempt.token, "env")}" || exit'
        return [*kept, *(f"{request.PBS_PREFIX} {line}" for line in ours.values()), "", environment]

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        # afternotok misjudges arrays, and a job that afterok drops takes along all that waits for it.
        # Such jobs wait for the end instead, and their gates check how the parents ended.
        droppable = attempt.job not in awaited_jobs(plan.workflow)
        kinds: dict[str, list[str]] = {}
        for parent in parents:
            kind = self.dependency_type(plan, parent.attempt, on_success=droppable and parent.kind is DependencyKind.OK)
            kinds.setdefault(kind, []).append(parent.id)
        depend = ",".join(":".join([kind, *dict.fromkeys(ids)]) for kind, ids in kinds.items())
        qsub = f"qsub -W {quote_except(f'depend={depend}')}" if depend else "qsub"
        own = quote(" ".join([*self.job_variables, *request.variables(self.native_options(plan.spec(attempt)))]))
        # `qsub -V` exports nothing in OpenPBS 23.06, and where it works, qstat may show the values to other users.
        keep = f"saving_environment {plan.script(attempt.token, 'env')} {own} without PBS_DPREFIX"
        # Without its folder, PBS delivers no output, and says nothing.
        given = request.settings(self.native_options(plan.spec(attempt)).directives)
        folders = {posixpath.dirname(request.value_of(given[flag])) for flag in given.keys() & {"-o", "-e"}}
        making = "".join(f"with_folder {quote(each)} " for each in sorted(folders) if re.fullmatch(r"[^:^$~]+", each))
        return f"{making}{keep} {qsub} {plan.script(attempt.token)}"
