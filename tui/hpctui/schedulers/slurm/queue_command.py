"""The command that lists Slurm's queue. It needs little else, so that it can start before hpctui has loaded."""

from hpctui.model.shell import Command
from hpctui.schedulers.slurm import separator
from hpctui.schedulers.slurm.commands import slurm_command

QUEUE_FIELDS = (
    "ArrayJobID ArrayTaskID JobID State Reason exit_code SubmitTime StartTime EndTime TimeLimit tres-alloc "
    "UserName Partition Account NodeList Dependency WorkDir Command STDOUT STDERR Name"
).split()


def listing_command(*, everyone: bool = False) -> Command:
    """Return the command that lists the user's jobs, or everyone's."""
    squeue = f"squeue {'' if everyone else '--me '}--all -h -t all -O {separator.output_format(QUEUE_FIELDS)}"
    # With no TZ, the C library looks at /etc/localtime for each time that is printed: a third of squeue's work.
    # And squeue writes 4 kB at a time, each of which would wake hpctui.
    gathering = "dd ibs=65536 obs=262144 2>/dev/null; exit $((PIPESTATUS[0] | PIPESTATUS[1]))"
    return slurm_command(f"export TZ=UTC0\n{squeue} | {gathering}", label=squeue)
