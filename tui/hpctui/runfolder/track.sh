# Every job of this run sources this file. It records when a task starts and how it ends, as the name of an empty file
# in tasks/TOKEN/, and keeps a task that was withdrawn, or whose dependencies do not hold, from doing any work.

hpctui_plan=$(cd "${BASH_SOURCE[0]%/*}" && pwd)

hpctui_announce() { echo "$$ $hpctui_task $1" >|"$hpctui_plan/../changed"; }

hpctui_decline() {
    echo "hpctui: nothing was run: ${1:-its dependencies do not hold}" >&2
    hpctui_announce declined
    exit 1
}

# hpctui_succeeded FOLDER INDEX...: all these tasks of an attempt exited with 0, the last time that they started.
hpctui_succeeded() {
    local record index start good=() last=() only=
    (($# == 2)) && only=$2.
    for record in "$hpctui_plan/../$1/$only"*; do
        record=${record##*/} index=${record%%.*}
        case $record in
        *.started.*) start=${record#*.*.} ;;
        *.exit.*) start=${record#*.*.*.} ;;
        *) continue ;;
        esac
        start=${start%%.*}
        ((start > last[index])) && last[index]=$start
        [[ $record == $index.exit.0.* ]] && ((start > good[index])) && good[index]=$start
    done
    for index in "${@:2}"; do ((good[index] && good[index] == last[index])) || return 1; done
}

# hpctui_begin TOKEN JOB_ID
hpctui_begin() {
    local index=${HPCTUI_INDEX:-0} note range
    hpctui_task=$hpctui_plan/tasks/$1/$index hpctui_id=$2 hpctui_started=$(date +%s)
    for note in "$hpctui_plan/cancelled/$1".[0-9]*-*; do
        range=${note##*.}
        [[ -e $note ]] && ((${range%-*} <= index && index <= ${range#*-})) && hpctui_decline "it was cancelled"
    done
    # An attempt is revoked by removing its empty folder, so either that or this succeeds, never both.
    hpctui_record=$hpctui_task.started.$hpctui_started.$hpctui_id
    true >|"$hpctui_record" || hpctui_decline "this submission was withdrawn, or its folder cannot be written"
    hpctui_announce started
    # For a syntax error further down. After a fatal signal $? is 0, which proves nothing.
    trap 'hpctui_code=$?; ((hpctui_code)) && hpctui_end "$hpctui_code"' EXIT
}

# hpctui_end CODE
hpctui_end() {
    trap - EXIT
    mv "$hpctui_record" "$hpctui_task.exit.$1.$hpctui_started.$(date +%s).$hpctui_id"
    hpctui_announce ended
}
