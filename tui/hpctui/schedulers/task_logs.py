"""Logs whose folder has parameters. No scheduler's pattern can name it, so each task opens its logs itself."""

from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote
from hpctui.runfolder.task_data import task_data_command, task_data_files


def task_log_files(plan: Plan, attempt: Attempt) -> dict[str, str]:
    """Return the files in which the attempt's tasks look up their logs, by path. Most attempts need none."""
    lines = {
        index: f"exec >>{quote(plan.log(attempt, index, 'out'))} 2>>{quote(plan.log(attempt, index, 'err'))}"
        for index in (attempt.indices if plan.logs_vary(attempt) else ())
    }
    return task_data_files(plan, f"{attempt.token}.logs", lines)


def open_task_logs(attempt: Attempt) -> str:
    """Return the shell command that sends the rest of the running task's output to its logs."""
    return task_data_command(f"{attempt.token}.logs")
