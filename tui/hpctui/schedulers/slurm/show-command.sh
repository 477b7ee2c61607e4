#!/bin/bash
# Stands in for scontrol and squeue in a job that runs a user's script. It names that script as the job's command, as
# they would after a plain sbatch, since that is how a script finds its own folder. It is called as bin/TOKEN/PROGRAM.
here=${0%/*}
PATH=${PATH//"$here"//dev/null}
ours=${here%/bin/*}/scripts/${here##*/}.sh theirs=$(readlink "$here/.script")
"${0##*/}" "$@" | while IFS= read -r line || [[ $line ]]; do
    [[ $line == *"$ours"* ]] && line=${line%%"$ours"*}$theirs${line#*"$ours"}
    printf '%s\n' "$line"
done
exit "${PIPESTATUS[0]}"
