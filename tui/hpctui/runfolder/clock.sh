# A task with a checkpoint is signalled before its time is up, and one that may be given more time stops itself then.
# The script sets hpctui_time, hpctui_margin (0 if the scheduler is to stop it), hpctui_signal and hpctui_before.

# hpctui_set_clock: sets the values of SECONDS at which the work is signalled and stopped; empty for never.
hpctui_set_clock() {
    hpctui_warn_at= hpctui_stop_at=
    ((hpctui_time)) || return 0
    [[ $hpctui_signal ]] && hpctui_warn_at=$((hpctui_time - hpctui_before))
    ((hpctui_margin)) && hpctui_stop_at=$((SECONDS + hpctui_time + 1))
    return 0
}

# hpctui_read_clock: once the work has ended, sets hpctui_code to 124 if it was stopped, and to 85 if it was signalled.
hpctui_read_clock() {
    [[ $hpctui_warn_at ]] && ((SECONDS >= hpctui_warn_at)) && hpctui_code=85
    [[ $hpctui_stop_at ]] && ((SECONDS >= hpctui_stop_at)) && hpctui_code=124
}

# hpctui_watch_clock PID: signals and stops the work when the times for that come.
hpctui_watch_clock() {
    local processes
    hpctui_trap :
    if [[ $hpctui_warn_at ]]; then
        hpctui_sleep_until "$1" "$hpctui_warn_at" || return
        processes=$(hpctui_handlers "$1")
        kill "-$hpctui_signal" ${processes:-$(hpctui_family "$1")}
    fi
    [[ $hpctui_stop_at ]] && hpctui_sleep_until "$1" "$hpctui_stop_at" || return
    processes=$(hpctui_family "$1")
    kill -TERM $processes
    hpctui_sleep_until "$1" $((SECONDS + 10))
    kill -KILL $processes $(hpctui_family "$1")
}

# hpctui_sleep_until PID SECONDS: fails if the process ends first.
hpctui_sleep_until() {
    while kill -0 "$1"; do
        ((SECONDS >= $2)) && return
        sleep "$(($2 - SECONDS > 10 ? 5 : 0)).2"
    done
    return 1
}

hpctui_children() { cat /proc/"$1"/task/*/children; }

# hpctui_family PID: prints it and all its descendants.
hpctui_family() {
    local child
    echo "$1"
    for child in $(hpctui_children "$1"); do hpctui_family "$child"; done
}

# hpctui_handlers PID: prints the topmost processes in its family that catch or await the checkpoint signal. Any other
# would die of it. A shell with a trap on EXIT catches every signal, VTALRM among them, but only to die in good order.
hpctui_handlers() {
    local key value caught=0 blocked=0 child signal=$((1 << $(kill -l "$hpctui_signal") - 1))
    while read -r key value; do
        case $key in
        SigCgt:) caught=0x$value ;;
        SigBlk:) blocked=0x$value ;;
        esac
    done <"/proc/$1/status"
    if [[ $(readlink "/proc/$1/exe") == */bash ]]; then
        blocked=0
        ((caught & 1 << $(kill -l VTALRM) - 1)) && caught=0
    fi
    if (((caught | blocked) & signal)); then
        echo "$1"
    else
        for child in $(hpctui_children "$1"); do hpctui_handlers "$child"; done
    fi
}
