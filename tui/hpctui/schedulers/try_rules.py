"""The lines that give a job script its rules for tries. runfolder/tries.sh and clock.sh follow them."""

from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote


def clock_rules(plan: Plan, attempt: Attempt) -> str:
    """Return the shell line that says when the work is signalled, and whether the script stops it at its time."""
    spec = plan.task_spec(attempt)
    signal, lead = (own.signal, own.lead(spec.time or 0)) if (own := spec.checkpoints) else ("", 0)
    return f"hpctui_margin={plan.time_margin(attempt)} hpctui_signal={signal} hpctui_before={lead:d}"


def try_rules(plan: Plan, attempt: Attempt) -> list[str]:
    """Return the shell lines that say what the attempt's tasks begin with, and when they get another try."""
    spec, most = plan.task_spec(attempt), plan.growth_limits(attempt)
    first = f"{spec.memory or 0:d} {spec.time or 0:d} {spec.tried}".rstrip()
    retry, checkpoints = spec.retry, spec.checkpoints.times if spec.checkpoints else 0
    lines = [
        f"hpctui_first={quote(first)} hpctui_lanes={plan.lanes(attempt)} hpctui_checkpoints={checkpoints}",
        f"hpctui_retries={retry.times} hpctui_on={quote(' '.join(retry.on))}" if retry else "hpctui_retries=",
    ]
    if retry and retry.times:
        lines.append(f"hpctui_percent_memory={retry.memory.percent} hpctui_most_memory={most.memory}")
        lines.append(f"hpctui_percent_time={retry.time.percent} hpctui_most_time={most.time}")
    return [*lines, clock_rules(plan, attempt)]
