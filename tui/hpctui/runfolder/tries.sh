# Counts a task's tries, and decides after each whether another follows. The script sets the rules: see
# schedulers/try_rules.py. It also defines `hpctui_again MEMORY TIME`, which has the scheduler start this allocation
# again, and returns only if it cannot. Memory is in MiB and time in seconds, and 0 is unknown or no limit.
#
# INDEX.tries gets a line as each try begins and ends, and its last line is the task's whole account. Its phase is
# `open` during a try, and then `again` or `last`. The records INDEX.try.* say the same to those who only list names.

hpctui_read_tries() {
    local line last="new 0 0 0.0 0 $hpctui_first"
    while read -r line; do last=$line; done 2>/dev/null <"$hpctui_task.tries"
    set -- $last
    hpctui_phase=$1 hpctui_try=$2 hpctui_began=$3 hpctui_logs=$4 hpctui_last_code=$5 hpctui_memory=$6 hpctui_time=$7
    hpctui_causes=${*:8} hpctui_resumed=
    [[ $hpctui_causes != *checkpoint ]] || hpctui_resumed=yes
}

hpctui_write_tries() {
    echo "$hpctui_phase $hpctui_try $hpctui_began $hpctui_logs $hpctui_last_code $hpctui_memory $hpctui_time" \
        "$hpctui_causes" >>"$hpctui_task.tries"
}

hpctui_try_record() { hpctui_try_name=$hpctui_task.try.$hpctui_try.$hpctui_began.$hpctui_memory.$hpctui_time.$hpctui_logs; }

# hpctui_recount STARTS: a purge may have taken the task's count, but the scheduler knows how often it has started it.
hpctui_recount() {
    local cause=node
    [[ $hpctui_phase == new && ! $hpctui_lane ]] || return 0
    ((hpctui_checkpoints)) && cause=checkpoint
    for (( ; hpctui_try < ${1:-0}; ++hpctui_try)); do hpctui_causes+=" $cause" hpctui_resumed=${cause#node}; done
}

# hpctui_admit_try: exits as the task last did, if it may not start again. A try that is still open was interrupted.
hpctui_admit_try() {
    hpctui_read_tries
    hpctui_recount "$hpctui_restarts"
    [[ $hpctui_phase == open ]] && hpctui_close_try 143 node
    [[ $hpctui_phase == last ]] || return 0
    hpctui_record_last_try
    hpctui_decline "the scheduler started it again, but it has had its last try" "$hpctui_last_code"
}

# hpctui_open_try OUT.ERR EPOCH: counts a try, whose logs begin at these sizes.
hpctui_open_try() {
    local granted=$((hpctui_granted_time - hpctui_margin))
    ((hpctui_granted_memory)) && hpctui_memory=$((hpctui_granted_memory / hpctui_lanes))
    # Schedulers round up to a minute. Any other difference is their default, or was made with `alter`.
    # A default that cannot grow is left to the scheduler.
    if [[ ! $hpctui_lane ]] && ((granted > 0)); then
        ((hpctui_time && (granted < hpctui_time || granted >= hpctui_time + 60))) && hpctui_time=$granted
        ((!hpctui_time && (!hpctui_most_time || granted < hpctui_most_time))) && hpctui_time=$granted
    fi
    hpctui_phase=open hpctui_try=$((hpctui_try + 1)) hpctui_began=$2 hpctui_logs=$1
    [[ -e $hpctui_task.due ]] && rm -f "$hpctui_task.due"
    hpctui_try_record
    hpctui_write_tries && echo "$HOSTNAME" >|"$hpctui_try_name"
}

# hpctui_log_sizes: sets hpctui_sizes to OUT.ERR for this shell's own output.
hpctui_log_sizes() {
    { hpctui_sizes=$(stat -Lc %s /dev/fd/6 /dev/fd/7); } 6>&1 7>&2
    [[ $hpctui_sizes =~ ^([0-9]+).([0-9]+)$ ]] && hpctui_sizes=${BASH_REMATCH[1]}.${BASH_REMATCH[2]} || hpctui_sizes=0.0
}

# hpctui_find_cause CODE SECONDS: sets hpctui_cause for a try that ended by itself, or by our clock, after so long.
hpctui_find_cause() {
    if (($1 == 0)); then
        hpctui_cause=none
    elif (($1 == 124 && hpctui_time && $2 >= hpctui_time)); then
        hpctui_cause=time
    elif [[ $hpctui_signal ]] && (($1 == 85 && $2 >= hpctui_time - hpctui_before)); then
        hpctui_cause=checkpoint
    elif (($1 == 137)); then
        hpctui_cause=memory
    else
        hpctui_cause=failure
    fi
}

# hpctui_end_try: closes this shell's try, and succeeds if another is to follow. One that the scheduler stopped stays
# open, since only a later start tells a requeue from a cancel.
hpctui_end_try() {
    [[ $hpctui_phase == open && ! $hpctui_stopped ]] || return
    local since=0
    [[ $hpctui_lane ]] && since=$((hpctui_began - hpctui_epoch))
    hpctui_find_cause "$hpctui_code" $((SECONDS - since))
    if [[ $hpctui_cause == failure && $hpctui_memory_words && -f /dev/stderr ]]; then # srun hides a step's 137
        { tail -c "+$((${hpctui_logs#*.} + 1))" /dev/fd/7 | tail -c 2000 | grep -Eq "$hpctui_memory_words"; } 7>&2 &&
            hpctui_cause=memory
    fi
    hpctui_close_try "$hpctui_code" "$hpctui_cause"
}

# hpctui_close_try CODE CAUSE: succeeds if another try is to follow, which it does only once this one is counted.
hpctui_close_try() {
    local cause retries=0 checkpoints=0
    for cause in $hpctui_causes; do
        if [[ $cause == checkpoint ]]; then ((++checkpoints)); else ((++retries)); fi
    done
    hpctui_try_record
    hpctui_phase=last hpctui_last_code=$1 hpctui_causes+=" $2" hpctui_resumed=
    if [[ $2 == checkpoint ]]; then
        ((checkpoints < hpctui_checkpoints))
    elif [[ ! $hpctui_retries ]]; then
        [[ $2 == node ]] # without `retry`, a requeue is the scheduler's affair
    else
        ((retries < hpctui_retries)) && [[ " $hpctui_on " == *" $2 "* ]] && hpctui_grow "$2"
    fi && ! hpctui_is_cancelled && hpctui_phase=again
    hpctui_write_tries || hpctui_phase=last
    echo "$HOSTNAME" >|"$hpctui_try_name.$((hpctui_epoch + SECONDS)).$1.$2.$hpctui_phase.$hpctui_id"
    [[ $hpctui_phase == again ]]
}

# hpctui_grow CAUSE: raises what ran out, and fails if there is no more of it.
hpctui_grow() {
    [[ $1 == memory || $1 == time ]] || return 0
    local name=hpctui_$1 percent=hpctui_percent_$1 most=hpctui_most_$1
    ((name == 0 || percent == 100)) && return
    ((most && name >= most)) && return 1
    (($name = (name * percent + 99) / 100, $name = most && name > most ? most : name))
}

hpctui_is_cancelled() {
    local folder=${hpctui_task%/*}
    hpctui_has_note "$hpctui_plan/cancelled/${folder##*/}" "${hpctui_task##*/}"
}

# hpctui_record_last_try: writes the exit record that the task's last try lacks, if it does.
hpctui_record_last_try() {
    local record
    for record in "$hpctui_task".exit.*."$hpctui_began".*; do [[ -e $record ]] && return; done
    echo "$HOSTNAME" >|"$hpctui_task.exit.$hpctui_last_code.$hpctui_began.$((hpctui_epoch + SECONDS)).$hpctui_id"
}

# hpctui_close_lost TOKEN CODE CAUSE INDEX...: closes the tries that an allocation took along, and fails if none.
hpctui_close_lost() {
    local index
    hpctui_lost=
    for index in "${@:4}"; do
        hpctui_task=$hpctui_plan/tasks/$1/$index
        hpctui_read_tries
        [[ $hpctui_phase == open ]] || continue
        hpctui_close_try "$2" "$3" || hpctui_record_last_try
        hpctui_lost=yes
    done
    [[ $hpctui_lost ]]
}

# hpctui_start_again TOKEN INDEX...: has the allocation start again if one of its tasks is to. After a loss, so are
# those that never got their turn. If the scheduler refuses, a note keeps children from starting, and hpctui takes over.
hpctui_start_again() {
    local index due=() memory=0 time=0
    for index in "${@:2}"; do
        hpctui_task=$hpctui_plan/tasks/$1/$index
        hpctui_read_tries
        [[ $hpctui_phase == again || $hpctui_phase$hpctui_lost == newyes ]] && ! hpctui_is_cancelled || continue
        due+=("$index")
        ((memory = hpctui_memory > memory ? hpctui_memory : memory, time = hpctui_time > time ? hpctui_time : time))
    done
    ((${#due[@]})) || return 0
    hpctui_announce again
    ((time)) && time=$((time * ((${#due[@]} - 1) / hpctui_lanes + 1) + hpctui_margin))
    hpctui_again $((memory * hpctui_lanes)) "$time"
    for index in "${due[@]}"; do
        hpctui_task=$hpctui_plan/tasks/$1/$index
        hpctui_read_tries
        echo "$HOSTNAME" >|"$hpctui_task.due"
        [[ $hpctui_phase == new ]] || hpctui_record_last_try
    done
}
