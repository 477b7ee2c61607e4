# Sourced as a cluster's `setup`, with FAULT_STEP, FAULT_NTH and FAULT_FLAGS set. The real commands run as ever, but
# the nth time that one step is reached, it says so and stands still until the fault has been made.

fault_step() {
    [[ $1 == "$FAULT_STEP" ]] || return 0
    echo >>"$FAULT_FLAGS/count"
    (($(wc -l <"$FAULT_FLAGS/count") == FAULT_NTH)) || return 0
    : >"$FAULT_FLAGS/reached"
    flock -s "$FAULT_FLAGS/step" true
    [[ ! -e $FAULT_FLAGS/crash ]] || kill -KILL 0 # as when the login node goes down: only our own process group
}

fault_around() {
    fault_step "$1"
    command "${@:3}"
    local code=$?
    fault_step "$2"
    return $code
}

chmod() { fault_around writing - chmod "$@"; }
mv() { fault_around - written mv "$@"; }
sbatch() {
    if [[ $* == *--test-only ]]; then command sbatch "$@"; else fault_around claimed answered sbatch "$@"; fi
}
condor_submit_dag() { fault_around claimed answered condor_submit_dag "$@"; }
condor_submit() {
    if [[ $1 == -disable ]]; then command condor_submit "$@"; else fault_around claimed answered condor_submit "$@"; fi
}
