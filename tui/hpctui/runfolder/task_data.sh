# hpctui_task_line TOKEN.KIND [INDEX]: runs this task's line of data/, or another task's. A missing line is a failure.
hpctui_task_line() {
    set -- "$1" "${2:-${HPCTUI_INDEX:-0}}"
    declare -F "hpctui_${1##*.}_$2" >/dev/null || source "$hpctui_plan/data/$1.$(($2 / 1000))" || return
    "hpctui_${1##*.}_$2"
}
