hpctui_memory_words='Cannot allocate memory|cannot allocate|MemoryError|bad_alloc' # h_vmem is a ulimit

# Exit code 99 has the job queued again. qalter changes all the tasks of an array, so only another job can grow here.
hpctui_again() {
    local first=($hpctui_first) request more=
    (($1 > first[0] * hpctui_lanes)) && more+=,$hpctui_memory_resource=$((($1 - 1) / hpctui_node_slots + 1))M
    [[ $hpctui_causes == *time* ]] && more+=,h_rt=$2
    qconf -sconf | grep -qiE 'FORBID_RESCHEDULE($|[ ,]|=(true|1))' && return 1
    if [[ $more ]]; then
        [[ $SGE_TASK_ID == undefined ]] && request=$(qstat -j "$JOB_ID") || return
        request=$(sed -n 's/^hard resource_list: *//p' <<<"$request")$more
        qalter -l "${request#,}" "$JOB_ID" >/dev/null || return
    fi
    exit 99
}
