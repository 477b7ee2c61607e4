# hpctui_task_line NAME [INDEX]: runs this task's line of data/NAME.*, or another task's. A missing line is a failure.
hpctui_task_line() {
    set -- "$1" "${2:-$HPCTUI_INDEX}"
    set -- "$(sed -n "s/^$2 //p" "$hpctui_plan/data/$1.$(($2 / 1000))")"
    [[ $1 ]] && eval "$1"
}
