"""How PBS and Torque alike are handed a job."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import ClassVar

from hpctui.model.errors import Problem
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import quote_except
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.text import slug
from hpctui.schedulers.base import Imported, Parent, Replies, Scheduler
from hpctui.schedulers.dependencies import awaited_jobs
from hpctui.schedulers.pbs import checks, request, scripts
from hpctui.schedulers.pbs.commands import NO_ANSWER
from hpctui.schedulers.pbs.resources import Options
from hpctui.schedulers.script import Dialect


def dialect(slot: str) -> Dialect:
    number_and_brackets = r"${PBS_JOBID%%[^0-9]*}${PBS_JOBID//[^\[\]]/}"
    return Dialect(
        prefix=request.PREFIX, workdir="$PBS_O_WORKDIR", slot=slot, id=number_and_brackets, spools=True, weak_after=True
    )


class Writing(Scheduler):
    array_flag: ClassVar[str]
    arrays_need: ClassVar[dict[str, str]] = {}
    replies = Replies(
        accepted=r"^( *)([0-9]+(\[\])?)(\.[^ ]+)?$",
        full="would exceed .*limit|Maximum number of jobs",
        doubtful=NO_ANSWER,
    )
    launcher = Launcher("mpiexec")
    list_hosts = 'cat "$PBS_NODEFILE"'

    @abstractmethod
    def native(self, spec: JobSpec) -> Options: ...

    @abstractmethod
    def array(self, plan: Plan, attempt: Attempt) -> str | None:
        """The indices, or None if it is submitted as a plain job."""

    @abstractmethod
    def report(self, plan: Plan, attempt: Attempt) -> str:
        """Where the scheduler is to put what it has to say, as the script writes the logs."""

    @abstractmethod
    def dependency(self, plan: Plan, parent: Attempt, *, on_success: bool) -> str: ...

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        return checks.problems(spec, site, self.native(spec), self.name)

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        return list(self._settings(plan, attempt, spec).values())

    def _settings(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> dict[str, str]:
        values = {"-N": slug(attempt.job), "-S": "/bin/bash"}
        if not self.keeps_own_logs(spec):
            values |= {"-j": "oe", "-o": self.report(plan, attempt)}
        if indices := self.array(plan, attempt):
            throttle = plan.spec(attempt).throttle
            values |= {**self.arrays_need, self.array_flag: f"{indices}%{throttle}" if throttle else indices}
        ours = {key: request.directive(key, value) for key, value in values.items()}
        return ours | request.asked(spec, plan.site, self.native(spec))

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(request.settings(self.native(spec).directives).keys() & {"-o", "-e"})

    def read(self, text: str) -> Imported | None:
        return scripts.read(text, self.name)

    def files(self, run: PlannedRun) -> dict[str, str]:
        keeper = resources.files(__package__).joinpath("keep-env.sh").read_text("utf-8")
        return super().files(run) | {f"{run.plans[-1].folder}/keep-env.sh": keeper}

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        spec = plan.spec(attempt)
        ours, kept = self._settings(plan, attempt, spec), list[str]()
        if own := self.own_script(plan, spec):
            # Which of two directives wins depends on the flag, so one that the job overrides is taken out.
            implied = request.asked(own.spec, plan.site, self.native(own.spec))
            theirs = scripts.written(own.header) | implied
            ours |= {"-N": theirs["-N"]} if own.name else {}
            changed = {key for key in {*ours, *implied, self.array_flag} if ours.get(key) != theirs.get(key)}
            changed |= request.SIZE if changed & request.SIZE else set()
            kept = scripts.without(own.header, changed)
            ours = {key: line for key, line in ours.items() if key in changed}
        environment = f'source "{self.dialect.workdir}/{plan.script(attempt.token, "env")}" || exit'
        return [*kept, *(f"{request.PREFIX} {line}" for line in ours.values()), "", environment]

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        # afternotok misjudges arrays, and a job that afterok drops takes along all that waits for it.
        # Such jobs wait for the end instead, and their gates judge.
        droppable = attempt.job not in awaited_jobs(plan.workflow)
        kinds: dict[str, list[str]] = {}
        for parent in parents:
            kind = self.dependency(plan, parent.attempt, on_success=droppable and parent.kind is DependencyKind.OK)
            kinds.setdefault(kind, []).append(parent.id)
        depend = ",".join(":".join([kind, *dict.fromkeys(ids)]) for kind, ids in kinds.items())
        qsub = f"qsub -W {quote_except(f'depend={depend}')}" if depend else "qsub"
        return f"bash {plan.folder}/keep-env.sh {plan.script(attempt.token, 'env')} {qsub} {plan.script(attempt.token)}"
