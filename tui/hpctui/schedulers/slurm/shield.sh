# hpctui_shield STOP TOKEN INDEX...: runs the rest of this script as a step, and outlives it. Under OverMemoryKill or
# OOMKillStep, Slurm kills the whole step that uses too much. Only an interactive one leaves the work's own srun as it is.
hpctui_shield() {
    local stop=$1 unstarted
    shift
    if [[ $HPCTUI_SHIELD ]]; then
        rm "${HPCTUI_SHIELD#* }"
        hpctui_outer_sizes=${HPCTUI_SHIELD%% *}
        unset HPCTUI_SHIELD
        hpctui_again() { exit 1; }
        return
    fi
    unstarted=$(mktemp) || return
    hpctui_log_sizes
    hpctui_supervise "$stop" env "HPCTUI_SHIELD=$hpctui_sizes $unstarted" \
        srun --interactive --preserve-env --export=ALL --quiet "$BASH" "$0"
    rm "$unstarted" 2>/dev/null && [[ ! $hpctui_stopped ]] && return # this site allows no such step
    if [[ ! $hpctui_stopped ]]; then
        hpctui_id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}
        hpctui_close_lost "$1" 137 memory "${@:2}" && hpctui_code=137
        hpctui_start_again "$@"
    fi
    exit "$hpctui_code"
}
