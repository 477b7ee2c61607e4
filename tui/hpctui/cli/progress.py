"""Reporting on stderr the result of a submission and the progress of jobs."""

from collections.abc import Sequence

from hpctui.api.client import Client
from hpctui.api.submitting import report_on_submission
from hpctui.api.waiting import wait_for
from hpctui.cli.output import say
from hpctui.model.selection import Selection


async def follow(
    client: Client,
    selections: Sequence[Selection],
    *,
    just_submitted: bool = False,
    fail_fast: bool = False,
    timeout: int | None = None,
    quiet: bool = False,
) -> int:
    """Show progress until the jobs have ended, then their failures, and return the exit code."""
    result = await wait_for(
        client,
        selections,
        progress=(lambda _: None) if quiet else say,
        warn=say,
        timeout=timeout,
        fail_fast=fail_fast,
        just_submitted=just_submitted,
    )
    for failure in result.failures:
        say(failure)
    return result.exit_code


def report_submission(client: Client, run: Selection) -> int:
    """Print which of a run's jobs have not reached the scheduler, and return the exit code."""
    report = report_on_submission(client, run)
    for note in report.notes:
        say(note)
    return report.exit_code
