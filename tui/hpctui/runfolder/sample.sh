# Notes what a task uses on this node, in use/TOKEN.INDEX. It runs beside the work, which knows nothing of it.
# Each line says all that is known at its time: see usage.py. A figure that is not known is a dash.

# hpctui_sample PID FILE [SECONDS_AT_ITS_START]: samples the process and its descendants until it has ended.
hpctui_sample() {
    local pid=$1 file=$2 began=${3:-$SECONDS} due=2 last=0 ticks=0 used=0 peak=0 idle_since=- lines=() stat nap
    local pages own spent steps largest gpu gpu_memory percent now
    local -A step_ticks
    hpctui_trap :
    exec {nap}<> <(:) # a pipe that never has input, so that waiting needs no process
    while true; do
        while ((SECONDS - began < due)); do
            read -r -t $((due - SECONDS + began > 5 ? 5 : due - SECONDS + began)) -u "$nap"
            kill -0 "$pid" || return
        done
        [[ $hpctui_page ]] || hpctui_page=$(($(getconf PAGESIZE || echo 4096) / 1024))
        read -r now _ </proc/uptime && read -r stat <"/proc/$pid/stat" || return
        now=$((10#${now/./}))
        ((last)) || { stat=(${stat##*) }); last=${stat[19]}; }
        hpctui_sample_processes "$pid"
        ((spent += own > ticks ? own - ticks : 0, ticks = own, used += spent, percent = 100 * spent / (now - last + 1)))
        ((last = now, peak = pages * hpctui_page > peak ? pages * hpctui_page : peak))
        while read -r stat now _; do
            [[ $stat == VmHWM: ]] && { ((peak = now > peak ? now : peak)); break; }
        done <"/proc/$largest/status"
        now=$((hpctui_epoch + SECONDS))
        hpctui_sample_gpus
        if [[ $gpu != 0 ]]; then idle_since=-; elif [[ $idle_since == - ]]; then idle_since=$now; fi
        ((pages)) &&
            hpctui_keep_sample "$now $((hpctui_epoch + began)) $used $percent $((pages * hpctui_page)) $peak $gpu $gpu_memory $idle_since $HOSTNAME"
        # Samples come more slowly as the task ages, and never cost more than 1/1500 of its time, after the first few.
        read -r stat <"/proc/$BASHPID/stat"
        stat=(${stat##*) }) now=$((SECONDS - began))
        ((due = now + (now < 20 ? 3 : now < 600 ? 10 : 30), own = 15 * (stat[11] + stat[12] + stat[13] + stat[14]) - 150))
        ((due = own > due ? own : due))
    done
}

# hpctui_sample_processes PID: sets `pages`, the `largest` process, the family's `own` ticks of CPU time, and the ticks
# that Slurm's steps have `spent` since the last sample. Those are no descendants.
hpctui_sample_processes() {
    local queue=("$1") at=0 each file children most=-1 stat step
    pages=0 own=0 spent=0 steps= largest=$1
    while each=${queue[at++]}; [[ $each ]]; do
        read -r stat <"/proc/$each/stat" || continue
        [[ $stat == *"(srun)"* ]] && steps=yes
        set -- ${stat##*) }
        ((own += ${12} + ${13} + ${14} + ${15}, pages += ${22}, ${22} > most && (most = ${22}, largest = each)))
        for file in /proc/"$each"/task/*/children; do children=; read -r children <"$file"; queue+=($children); done
    done
    [[ $steps ]] || return
    while read -r each _ step _; do
        [[ $step =~ ^[0-9]{1,9}$ ]] && read -r stat <"/proc/$each/stat" && [[ $stat != *"(slurmstepd)"* ]] || continue
        set -- ${stat##*) }
        ((spent += ${12} + ${13} - ${step_ticks[$each.${20}]:-0}, pages += ${22}, ${22} > most && (most = ${22}, largest = each)))
        step_ticks[$each.${20}]=$((${12} + ${13}))
    done < <(timeout -k 1 10 scontrol listpids "$SLURM_JOB_ID")
}

# hpctui_sample_gpus: sets `gpu` to the mean use of the task's GPUs in percent, and `gpu_memory` to their MiB in use.
hpctui_sample_gpus() {
    local index id busy memory wanted count=0 sum=0 total=0
    gpu=- gpu_memory=-
    [[ $CUDA_VISIBLE_DEVICES ]] && type nvidia-smi >/dev/null || return
    while IFS=', ' read -r index id busy memory; do
        for wanted in ${CUDA_VISIBLE_DEVICES//,/ }; do
            [[ ($wanted == "$index" || $wanted == GPU-* && $id == "$wanted"*) && $busy$memory =~ ^[0-9]+$ ]] &&
                ((++count, sum += 10#$busy, total += 10#$memory))
        done
    done < <(timeout -k 1 10 nvidia-smi --query-gpu=index,uuid,utilization.gpu,memory.used --format=csv,noheader,nounits)
    ((count)) && gpu=$(((sum + count - 1) / count)) gpu_memory=$total
}

# hpctui_keep_sample LINE: adds it to the file. At 240 lines, that is thinned to at most 120 that are evenly spaced.
hpctui_keep_sample() {
    local line kept=() slot=-1 gap=1
    lines+=("$1")
    if ((${#lines[@]} == 1)); then
        [[ -d ${file%/*} ]] || mkdir "${file%/*}"
        echo "$1" >|"$file"
    elif ((${#lines[@]} < 240)); then
        echo "$1" >>"$file"
    else
        while ((gap * 118 < SECONDS - began)); do ((gap *= 2)); done
        for line in "${lines[@]::239}"; do
            ((${line%% *} / gap > slot)) && kept+=("$line") slot=$((${line%% *} / gap))
        done
        lines=("${kept[@]}" "$1")
        printf '%s\n' "${lines[@]}" >|"$file.new" && mv -f "$file.new" "$file"
    fi
}
