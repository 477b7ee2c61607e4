# In an array's last task, SLURM_JOB_ID names the whole array.
hpctui_job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID} hpctui_job=${hpctui_job:-$SLURM_JOB_ID}
hpctui_granted_memory=${SLURM_MEM_PER_NODE:-$((SLURM_MEM_PER_CPU * SLURM_CPUS_ON_NODE))}
hpctui_granted_time=$((SLURM_JOB_END_TIME - SLURM_JOB_START_TIME))
hpctui_restarts=$SLURM_RESTART_COUNT
hpctui_memory_words='oom.kill|Out Of Memory|Exceeded job memory'

# `Incomplete` leaves a cancelled job cancelled. Only once it is requeued may a job ask for more.
hpctui_again() {
    local more=()
    if (($1 > hpctui_granted_memory)); then
        more=("MinMemoryNode=$1")
        [[ $SLURM_MEM_PER_CPU ]] && more=("MinMemoryCPU=$(($1 / SLURM_CPUS_ON_NODE))")
    fi
    (($2 > hpctui_granted_time)) && more+=("TimeLimit=$((($2 + 59) / 60))")
    trap '' TERM
    scontrol requeue Incomplete "$hpctui_job" || return
    ((${#more[@]})) && scontrol update "JobId=$hpctui_job" "${more[@]}"
    exit 1
}
