# Every job of this run sources this file. It records when a task starts and how it ends, in the name of a file in
# tasks/TOKEN/, and keeps a task that was withdrawn, or whose dependencies do not hold, from doing any work.

hpctui_plan=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
hpctui_epoch=$(($(command -p date +%s) - SECONDS)) # so that a packed task needs no process to tell the time
hpctui_unmet=     # set by a script whose gate does not hold
hpctui_made= hpctui_lane= hpctui_resumed= hpctui_stopped= hpctui_warn_at= hpctui_stop_at=
hpctui_samples=   # the file for what a task that has begun uses
hpctui_first=     # set by a script whose tries are counted
hpctui_patience=0 # the seconds for which a script's gate may wait for a record

# A pack announces for its tasks, once a second.
hpctui_announce() { [[ $hpctui_lane ]] || echo "$$ $hpctui_task $1" >|"$hpctui_plan/../changed"; }

# hpctui_decline REASON [CODE]
hpctui_decline() {
    echo "hpctui: nothing was run: $1" >&2
    hpctui_announce declined
    hpctui_exit "${2:-1}"
}

# hpctui_exit CODE: a script may list in hpctui_reserved_codes those that its scheduler would take for an order.
hpctui_exit() { [[ " $hpctui_reserved_codes " == *" $1 "* ]] && exit 1; exit "$1"; }

# hpctui_has_note PREFIX INDEX: one of the notes PREFIX.LOW-HIGH covers the task.
hpctui_has_note() {
    local note range
    for note in "$1".[0-9]*-*; do
        range=${note##*.}
        [[ $range != *\** ]] && ((${range%-*} <= $2 && $2 <= ${range#*-})) && return
    done
    return 1
}

# hpctui_succeeded FOLDER INDEX...: all these tasks of an attempt exited with 0, the last time that they started.
# A network file system may show a record late, so one that is missing is waited for.
hpctui_succeeded() {
    until hpctui_read_outcome "$@"; do
        (($? == 2 && SECONDS < hpctui_patience)) || return 1
        sleep 1
    done
}

# hpctui_read_outcome FOLDER INDEX...: returns 0 if they all succeeded, 1 if one did not, and 2 if a record is missing.
hpctui_read_outcome() {
    local folder=$hpctui_plan/../$1 record index start good=() ended=() last=() declined=() only= missing=
    (($# == 2)) && only=$2.
    for record in "$folder/$only"*; do
        record=${record##*/} index=${record%%.*}
        case $record in
        *.started.*) start=${record#*.*.} ;;
        *.exit.*) start=${record#*.*.*.} ;;
        *.declined.*) declined[index]=1 start=0 ;;
        *) continue ;;
        esac
        start=${start%%.*}
        ((start > last[index])) && last[index]=$start
        [[ $record == *.exit.* ]] && ((start > ended[index])) && ended[index]=$start
        [[ $record == $index.exit.0.* ]] && ((start > good[index])) && good[index]=$start
    done
    for index in "${@:2}"; do
        ((good[index] && good[index] == last[index])) && continue
        ((last[index] ? ended[index] == last[index] : declined[index])) && return 1
        hpctui_has_note "$hpctui_plan/../${1/\/tasks\///cancelled/}" "$index" && return 1
        missing=yes
    done
    [[ $missing ]] || return 0
    { [[ ! -d $folder ]] || read -r record <"$folder/unstarted"; } 2>/dev/null && return 1
    return 2
}

# hpctui_no_try_due FOLDER INDEX...: none of these tasks of an attempt waits for hpctui to give it another try.
hpctui_no_try_due() {
    local note
    for note in "$hpctui_plan/../$1"/*.due; do
        note=${note##*/}
        [[ " ${*:2} " != *" ${note%.due} "* ]] || return
    done
}

# hpctui_write FILE: makes a record in tasks/TOKEN/, and destroys the proof that no task of the attempt has started.
# An attempt is revoked by removing that folder, so either that or this succeeds, never both.
hpctui_write() {
    local folder=${1%/*}
    echo "$HOSTNAME" >|"$1" || return
    [[ $hpctui_lane && ! -e $folder/unstarted && ! -e $hpctui_plan/revoked/${folder##*/} ]] && return
    [[ -e $folder/unstarted ]] && : >|"$folder/unstarted" # another host may still open it by a cached name
    rm -f "$folder/unstarted" "$hpctui_plan/revoked/${folder##*/}"
}

# hpctui_begin TOKEN JOB_ID
hpctui_begin() {
    local index=${HPCTUI_INDEX:-0}
    hpctui_token=$1 hpctui_task=$hpctui_plan/tasks/$1/$index hpctui_id=$2
    hpctui_has_note "$hpctui_plan/cancelled/$1" "$index" && hpctui_decline "it was cancelled"
    [[ $hpctui_first ]] && hpctui_admit_try
    hpctui_started=$((hpctui_epoch + SECONDS))
    if [[ $hpctui_unmet ]]; then
        hpctui_write "$hpctui_task.declined.$hpctui_started.$hpctui_id"
        hpctui_decline "its parents' records do not show what it needs of them"
    fi
    hpctui_record=$hpctui_task.started.$hpctui_started.$hpctui_id
    hpctui_write "$hpctui_record" || hpctui_decline "this submission was withdrawn, or its folder cannot be written"
    if [[ $hpctui_first ]]; then
        hpctui_log_sizes
        [[ $hpctui_lane ]] || hpctui_sizes=${hpctui_outer_sizes:-$hpctui_sizes}
        hpctui_open_try "$hpctui_sizes" "$hpctui_started" || hpctui_decline "its tries cannot be counted"
        hpctui_set_clock
    fi
    hpctui_samples=$hpctui_plan/use/$1.$index
    hpctui_announce started
    # For a syntax error further down. After a fatal signal $? is 0, which proves nothing.
    trap 'hpctui_code=$?; ((hpctui_code)) && hpctui_end "$hpctui_code"' EXIT
}

# hpctui_end CODE: records the end, and sets hpctui_code, which is 1 if the task did not create what it should.
hpctui_end() {
    trap - EXIT
    ((hpctui_code = $1)) || [[ ! $hpctui_made ]] || hpctui_record_results || hpctui_code=1
    if [[ $hpctui_first ]] && hpctui_end_try; then
        echo "hpctui: try $hpctui_try has ended ($hpctui_cause), and another follows" >&2
        [[ $hpctui_lane ]] || hpctui_start_again "$hpctui_token" "${hpctui_task##*/}"
        return
    fi
    local record=$hpctui_task.exit.$hpctui_code.$hpctui_started.$((hpctui_epoch + SECONDS)).$hpctui_id
    # A purge may have taken the record of the start. A packed task leaves that, and spares the process for mv.
    if [[ $hpctui_lane ]]; then echo "$HOSTNAME" >|"$record"; else mv "$hpctui_record" "$record"; fi 2>/dev/null ||
        { mkdir -p "${record%/*}"; echo "$HOSTNAME" >|"$record"; }
    hpctui_announce ended
}
