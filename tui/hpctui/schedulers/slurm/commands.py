"""The environment in which Slurm's commands run, and how they say that the controller did not answer."""

import re

from hpctui.model.shell import Command, Reply

# A user's profile may set filters and formats for these commands, and SCANCEL_ ones would change what is cancelled.
# If it sends sbatch's jobs to another cluster, the other commands must follow them.
_ENVIRONMENT_SETUP = """unset ${!SQUEUE_*} ${!SACCT_*} ${!SINFO_*} ${!SCANCEL_*}
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 LC_ALL=C
[[ $SBATCH_CLUSTERS ]] && export SLURM_CLUSTERS=$SBATCH_CLUSTERS
"""
SACCT = 'sacct ${SLURM_CLUSTERS:+-M "$SLURM_CLUSTERS"}'
NO_ANSWER = "[Tt]imed out|Unable to contact|Zero Bytes|[Cc]onnect|Communication|Unexpected message|in standby"


def slurm_command(script: str, stdin: str = "", label: str = "") -> Command:
    """Return a command that the user's profile cannot filter or reformat."""
    return Command(_ENVIRONMENT_SETUP + script, stdin=stdin.encode(), label=label or script)


def got_no_answer(reply: Reply) -> bool:
    """Whether a command says that it could not reach the controller."""
    return bool(re.search(NO_ANSWER, reply.stderr.decode(errors="replace")))
