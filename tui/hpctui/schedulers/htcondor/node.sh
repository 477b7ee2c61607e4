# pre TOKEN INDEX: lets DAGMan queue the task, or makes it skip the node.
pre() {
    status=$SKIP
    cancelled "$1" && return
    if gate "$1"; then
        hpctui_write "$hpctui_plan/tasks/$1/.claimed" || return
        if said=$(files "$1" 2>&1); then
            status=0
        else
            refused "$1" "$said"
            hpctui_write "$hpctui_task.exit.1.$hpctui_epoch.$hpctui_epoch."
        fi
    else
        hpctui_write "$hpctui_task.declined.$(date +%s)."
    fi
}

# post TOKEN INDEX JOB_ID RETURN: records the end if the job's own record is not here, as when it cannot see this folder.
post() {
    local code=$4 now=$(date +%s) started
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
"$@"
hpctui_announce "$1"
# A node never fails, whatever became of its task: DAGMan would give up all that comes after it.
exit "$status"
