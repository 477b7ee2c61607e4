# The user's work runs in a process of its own, so that it may set traps and exec. It gets this shell's stdin, and each
# signal once, whether that was sent to this shell alone or to all of the job's processes.

PATH+=:/usr/bin:/bin # for these functions, whatever the job asked for

# hpctui_run STOP COMMAND...: runs the work, records its end, and exits with its code.
hpctui_run() {
    hpctui_supervise "$@"
    hpctui_end "$hpctui_code"
    hpctui_exit "$hpctui_code"
}

# hpctui_supervise STOP COMMAND...: runs the work, and sets hpctui_code. STOP is a pattern for the signals with which
# the scheduler ends a job. Work that was ended so has not succeeded, however politely it left.
hpctui_supervise() {
    hpctui_stop=$1 hpctui_signals= hpctui_stopped=
    exec 9> >(hpctui_relay >/dev/null 2>&1)
    hpctui_trap hpctui_signalled
    # Not `wait`, which loses one of two signals that arrive together, and an exit code that comes with a signal.
    { exec 5< <(hpctui_keep "${@:2}" 2>/dev/null); } 6<&0 7>&1 8>&2
    until read -r -u 5 hpctui_code; do (($? > 128)) || break; done
    [[ $hpctui_warn_at$hpctui_stop_at ]] && hpctui_read_clock
    # The work may have been signalled before this shell.
    [[ $hpctui_signals && ($hpctui_code == 0 || $hpctui_first) ]] && sleep 0.5
    [[ $hpctui_stopped && $hpctui_code == 0 ]] && hpctui_code=143
    hpctui_code=${hpctui_code:-137}
}

hpctui_signalled() {
    ((SECONDS - ${hpctui_signalled_at:-0} > 5)) && hpctui_signals=
    hpctui_signalled_at=$SECONDS hpctui_signals+=" $1"
    [[ $hpctui_signals =~ $hpctui_stop ]] && hpctui_stopped=1
    [[ $1 == PIPE ]] || echo "signal $1" >&9
} 2>/dev/null

# hpctui_keep COMMAND...: runs the work with the job's stdin, stdout and stderr, outlives it, and prints its exit code.
hpctui_keep() {
    hpctui_trap :
    (
        echo "work $BASHPID" >&9
        exec <&6 >&7 2>&8 6<&- 7>&- 8>&- 9>&-
        PATH=${PATH%:/usr/bin:/bin}
        "$@"
    )
    echo "$?"
}

# hpctui_relay: passes the signals that stdin names on to the work. One that came here too went to every process.
hpctui_relay() {
    local kind value work
    hpctui_trap hpctui_note
    while read -r kind value || (($? > 128)); do
        [[ $kind == work ]] && work=$value
        [[ $kind == work && $hpctui_samples ]] && { hpctui_sample "$work" "$hpctui_samples" </dev/null & }
        [[ $kind == work && $hpctui_warn_at$hpctui_stop_at ]] && { hpctui_watch_clock "$work" </dev/null & }
        [[ $kind == signal ]] || continue
        sleep 0.2
        [[ $hpctui_noted == *"<$value>"* ]] || kill "-$value" "$work"
        hpctui_noted=${hpctui_noted//"<$value>"}
    done
}

hpctui_note() { hpctui_noted+="<$1>"; }

# hpctui_trap FUNCTION: calls it with the name of each signal that arrives.
hpctui_trap() {
    local name
    for name in HUP INT QUIT TRAP ABRT USR1 USR2 PIPE ALRM TERM CONT TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO \
        SYS PWR {34..64}; do
        trap "$1 $name" "$name"
    done 2>/dev/null
}
