# Runs the tasks of one allocation in lanes. Each has its own process group, log, record and time limit.

# hpctui_pack TOKEN LANES LIMIT FUNCTION 'INDEX...': calls the function for each task that has not ended by itself, as
# before a requeue. It exits with 0 only if all have succeeded. A LIMIT of 0 is none.
hpctui_pack() {
    local token=$1 lanes=$2 limit=$3 index lane code block= failed= ended=() busy=() due=() tasks=() unsampled=() gpus=() pipe
    local looked=0 changes=0 announced=0
    for index in "$hpctui_plan/tasks/$token"/*.exit.*; do
        [[ ${index##*/} =~ ^([0-9]+)\.exit\.([0-9]+) && ${BASH_REMATCH[2]} != 143 ]] &&
            ended[BASH_REMATCH[1]]=${BASH_REMATCH[2]}
    done
    pipe=$(mktemp -d) && mkfifo "$pipe/ends" && exec 4<>"$pipe/ends" && rm -r "$pipe" || exit
    hpctui_stopping=
    trap 'hpctui_stopping=1; kill -TERM "${busy[@]}" 2>/dev/null' HUP INT TERM XCPU
    for index in $5; do
        if [[ ${ended[index]} ]]; then
            ((ended[index])) && failed=1
            continue
        fi
        while ((${#busy[@]} >= lanes)); do hpctui_check_lanes; done
        [[ $hpctui_stopping ]] && break
        if [[ $block != $((index / 1000)) ]]; then
            block=$((index / 1000))
            for pipe in "$hpctui_plan/data/$token".*.$block; do [[ -e $pipe ]] && source "$pipe"; done
        fi
        for ((lane = 0; ${busy[lane]:-0}; lane++)); do :; done
        (trap - HUP INT TERM XCPU; export HPCTUI_INDEX=$index; hpctui_lane=$lane; "$4") </dev/null &
        ((++changes))
        busy[lane]=$! tasks[lane]=$index due[lane]= unsampled[lane]=$SECONDS gpus[lane]=
    done
    while ((${#busy[@]})); do hpctui_check_lanes; done
    hpctui_announce "$SECONDS ended"
    [[ $hpctui_stopping ]] && exit 143
    [[ $hpctui_first ]] && hpctui_start_again "$token" $5
    exit "${failed:-0}"
}

# hpctui_check_lanes: waits up to a second for a task to begin or end, and stops those that are overdue or were cancelled.
# A task that declines, or is killed, says nothing.
hpctui_check_lanes() {
    local lane news allowed devices
    if read -r -t 1 -u 4 lane news allowed devices; then
        ((++changes))
        if [[ $news == began ]]; then
            ((allowed)) && due[lane]=$((SECONDS + allowed))
            gpus[lane]=$devices
        else
            hpctui_free "$lane"
        fi
    fi
    ((SECONDS == looked)) && return
    looked=$SECONDS
    ((changes == announced)) || hpctui_announce $((announced = changes))
    for lane in "${!busy[@]}"; do
        if ! kill -0 "${busy[lane]}"; then
            read -r -t 0 -u 4 || hpctui_free "$lane"
        elif ((${due[lane]:-SECONDS} < SECONDS)) ||
            hpctui_has_note "$hpctui_plan/cancelled/$token" "${tasks[lane]}"; then
            kill -TERM "${busy[lane]}"
        elif ((${unsampled[lane]:-SECONDS} < SECONDS - 1)); then # a task that ends sooner costs no sampler
            CUDA_VISIBLE_DEVICES=${gpus[lane]} hpctui_sample "${busy[lane]}" "$hpctui_plan/use/$token.${tasks[lane]}" \
                "${unsampled[lane]}" >/dev/null 4>&- &
            unsampled[lane]=
        fi
    done 2>/dev/null
}

hpctui_free() {
    wait "${busy[$1]}" || { kill -0 "${busy[$1]}" 2>/dev/null && return; failed=1; }
    unset "busy[$1]"
}

# hpctui_take_lane CPUS GPUS: gives the task its share of what the allocation's variables name.
hpctui_take_lane() {
    local name devices
    for name in SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK OMP_NUM_THREADS NCPUS; do
        [[ ${!name} ]] && ((${!name} > $1)) 2>/dev/null && export "$name=$1"
    done
    (($2)) || return 0
    [[ $CUDA_VISIBLE_DEVICES$ROCR_VISIBLE_DEVICES ]] || CUDA_VISIBLE_DEVICES=$(seq -s, 0 $(((hpctui_lane + 1) * $2 - 1)))
    for name in CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL; do
        IFS=, read -r -a devices <<<"${!name}"
        ((${#devices[@]})) && printf -v "$name" %s, "${devices[@]:hpctui_lane * $2:$2}" && export "$name=${!name%,}"
    done
}

# hpctui_run_packed COMMAND...: runs the work, records its end, and exits with its code. TERM stops it, at last
# by force. The code is then 124 at its own time limit, as with `timeout`, and else 143.
hpctui_run_packed() {
    local work stopped= began=$SECONDS limit=${hpctui_time:-$limit}
    trap '[[ $stopped ]] || { stopped=$SECONDS; kill -TERM -- "-$work" 2>/dev/null; }' HUP INT TERM XCPU
    echo "$hpctui_lane began $limit $CUDA_VISIBLE_DEVICES" >&4
    set -m
    hpctui_outlast_work "$@" 4>&- 8>&2 2>/dev/null &
    work=$!
    set +m
    [[ $stopped ]] || wait "$work" 2>/dev/null
    hpctui_code=$?
    if [[ $stopped ]]; then
        while kill -0 -- "-$work" && ((SECONDS - stopped < 3)); do sleep 0.1; done 2>/dev/null
        kill -KILL -- "-$work" 2>/dev/null
        hpctui_code=$((limit && stopped - began >= limit ? 124 : 143))
        ((hpctui_code == 143)) && hpctui_stopped=1
    fi
    hpctui_end "$hpctui_code"
    echo "$hpctui_lane ended" >&4
    exit "$hpctui_code"
}

# hpctui_outlast_work COMMAND...: runs the work with descriptor 8 as its stderr, and returns its code. Slurm ends a job
# with CONT and then TERM, which may reach the work first. After a CONT, the lane and the pack so get time for theirs.
# The lane cannot trap CONT itself, as its `wait` would lose a TERM that came with it.
hpctui_outlast_work() {
    local code continued=
    trap : HUP INT TERM XCPU
    trap continued=yes CONT
    ("$@") 2>&8 8>&-
    code=$?
    [[ $continued ]] && sleep 0.5
    return "$code"
}
