cd "$SLURM_SUBMIT_DIR" || exit
own_id=$SLURM_JOB_ID starts=${SLURM_RESTART_COUNT:-0}
# What describes this job must not reach those that it submits. The login's own variables are loaded below.
unset ${!SLURM_*} ${!SLURMD_*} ENVIRONMENT TMPDIR CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
export -n HOSTNAME

# A requeue is accepted at a submit limit, where a new job would not be.
wait_for_any() {
    local after=$(printf '?afterany:%s' "$@")
    (($# || starts < 1000)) || exit 0
    trap '' TERM
    until scontrol requeue Incomplete "$own_id"; do
        ((SECONDS < 450)) || exit
        sleep 10
    done
    (($#)) && scontrol update "JobId=$own_id" "Dependency=${after#\?}"
    exit 0
}
