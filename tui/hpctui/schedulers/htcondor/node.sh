# pre TOKEN INDEX [RETRY]: lets DAGMan queue the task, or makes it skip the node.
pre() {
    status=$SKIP
    cancelled "$1" && return
    if gate "$1"; then
        hpctui_write "$hpctui_plan/tasks/$1/.claimed" || return
        open_try "$1" "$3" || return
        if said=$(files "$1" 2>&1); then
            status=0
        else
            refused "$1" "$said"
            [[ $hpctui_first ]] && hpctui_retries=0 && hpctui_close_try 1 failure
            hpctui_write "$hpctui_task.exit.1.$hpctui_epoch.$hpctui_epoch."
        fi
    else
        hpctui_write "$hpctui_task.declined.$(date +%s)."
    fi
}

# open_try TOKEN RETRY: counts a try, if the task has rules for that. DAGMan runs this again after a restart.
open_try() {
    rules "$1"
    [[ $hpctui_first ]] || return 0
    echo >>"$request" && hpctui_read_tries || return
    [[ $hpctui_phase == open || $hpctui_phase == last ]] && { [[ $hpctui_phase == open ]]; return; }
    hpctui_recount "$2"
    logs "$1"
    hpctui_open_try "${hpctui_sizes:-0.0}" "$hpctui_epoch"
}

# post TOKEN INDEX JOB_ID RETURN: records the task's end, and fails if DAGMan is to give it another try.
post() {
    record_end "$@"
    rules "$1"
    [[ $hpctui_first ]] && hpctui_read_tries || return
    if [[ $hpctui_phase == open ]]; then
        judge "$3" "$4" "$code"
        hpctui_close_try "$code" "$hpctui_cause" &&
            refused "$1" "hpctui: try $hpctui_try has ended ($hpctui_cause), and another follows"
    fi
    hpctui_start_again "$1" "$2"
}

pre_pack() { echo >>"$request" || status=$SKIP; }

# post_pack TOKEN INDEX JOB_ID RETURN SLOT: the same for packed tasks, which have judged all but a lost allocation.
post_pack() {
    rules "$1" "$5"
    [[ $hpctui_first ]] || return
    hpctui_time=0
    judge "$3" "$4" $(($4 < 0 ? 128 - $4 : $4))
    [[ $hpctui_cause == cancel ]] && return
    (($4 < 0)) && hpctui_close_lost "$1" "$code" "$hpctui_cause" $hpctui_own
    hpctui_start_again "$1" $hpctui_own
}

# judge JOB_ID RETURN CODE: sets code and hpctui_cause. A job that a person removed, or that never went in, is over.
judge() {
    local began memory before why fields="JobCurrentStartDate RequestMemory LastJobStatus RemoveReason"
    hpctui_id=$1 code=$3
    read -r began memory before why < <(
        condor_q "$1" -af $fields | grep . || condor_history -limit 1 -scanlimit 1000 "$1" -af $fields
    )
    [[ $began =~ ^[0-9]+$ ]] || began=$hpctui_began
    [[ $memory =~ ^[0-9]+$ ]] && ((!hpctui_memory)) && hpctui_memory=$memory
    if (($2 >= -64)); then
        hpctui_find_cause "$code" $((hpctui_epoch - began + 1))
        return
    fi
    code=$(($2 == -1001 ? 1 : 143)) hpctui_cause=cancel
    [[ $why == *[Pp][Ee][Rr][Ii][Oo][Dd][Ii][Cc]* ]] || return
    if [[ $before == 5 || $why == *SYSTEM*[Mm]emory* ]]; then
        hpctui_cause=memory
    elif [[ $before == 1 ]]; then
        hpctui_cause=node
    elif ((hpctui_time && hpctui_epoch - began >= hpctui_time)); then
        hpctui_cause=time
    fi
}

# hpctui_again MEMORY TIME
hpctui_again() {
    {
        (($1)) && echo "request_memory = $1"
        (($2)) && printf '+%s = %s\n' HpctuiTimeLimit "$2" ${time_attribute:+"$time_attribute" "$2"}
        echo
    } >|"$request" && exit 1
}

# record_end TOKEN INDEX JOB_ID RETURN: sets code, and records it if the job has not, as when it cannot see this folder.
record_end() {
    code=$4
    local now=$(date +%s) started
    if ((code == -1001)); then
        refused "$1" "hpctui: HTCondor did not accept this job; the reason is in ${0%.sh}.dag.dagman.out"
        cancelled "$1" || hpctui_write "$hpctui_task.exit.1.$now.$now."
        return
    fi
    ((code < -64)) && return # it was removed
    ((code < 0)) && code=$((128 - code))
    ((code)) && cancelled "$1" && return
    for record in "$hpctui_task.exit.$code".*; do [[ -e $record ]] && return; done
    if ((code == 0)) && [[ -e $hpctui_plan/data/$1.files.$(($2 / 1000)) ]] && hpctui_task_line "$1.files"; then
        hpctui_made=$results/$hpctui_name
        said=$(hpctui_record_results 2>&1) || { refused "$1" "$said"; code=1; }
    fi
    started=$(condor_history -limit 1 -scanlimit 1000 "$3" -af JobCurrentStartDate)
    [[ $started =~ ^[0-9]+$ ]] || started=$now
    hpctui_write "$hpctui_task.exit.$code.$started.$now.$3"
}

cancelled() { hpctui_has_note "$hpctui_plan/cancelled/$1" "$HPCTUI_INDEX"; }

HPCTUI_INDEX=$3 hpctui_task=$hpctui_plan/tasks/$2/$3 status=0
request=$hpctui_task.request
"$@"
hpctui_announce "$1"
# A node's last try never fails, whatever became of its task: DAGMan would give up all that comes after it.
exit "$status"
