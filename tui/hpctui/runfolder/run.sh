# hpctui_run COMMAND: in a process of its own, so that it may set traps and exec; signals are passed on to it.
hpctui_run() {
    local pid code signal again=1 stopped=
    (trap - INT; "$@") &
    pid=$!
    for signal in USR1 USR2; do trap "again=1; kill -$signal $pid 2>/dev/null" "$signal"; done
    trap 'again=1 stopped=1; kill -TERM $pid 2>/dev/null' TERM INT
    while [[ $again ]]; do
        again=
        wait "$pid"
        code=$?
    done
    # Work that was told to stop has not succeeded, however politely it left.
    [[ $stopped && $code == 0 ]] && code=143
    hpctui_end "$code"
    exit "$code"
}
