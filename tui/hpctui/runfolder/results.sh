# A task that says what it creates keeps a record of that, by which a later run can tell that it is up to date. Its line
# in data/ sets hpctui_reads, hpctui_creates, hpctui_stamped (the paths that its result depends on), hpctui_name and
# hpctui_key. See results.py for the record.

# hpctui_prepare_results TOKEN FOLDER: withdraws the last record, moves old versions aside, and makes their folders.
hpctui_prepare_results() {
    local path replaced=$hpctui_plan/../replaced aside= at=0
    hpctui_task_line "$1.files" || return
    for path in "${hpctui_reads[@]}"; do
        [[ -e $path ]] || { echo "hpctui: nothing was run: it reads $path, which is not there" >&2; return 1; }
    done
    ((${#hpctui_creates[@]})) || return 0
    hpctui_made=$2/$hpctui_name
    [[ $hpctui_resumed ]] && return # it goes on with its files
    [[ -d $2 ]] || { mkdir -p "${2%/*}" && (umask 077; mkdir -p "$2"); } || return
    { echo "$hpctui_key"; hpctui_stamps "${hpctui_stamped[@]}"; } >|"$hpctui_made" || return
    for path in "${hpctui_creates[@]}"; do
        if [[ -e $path || -L $path ]]; then
            [[ $aside ]] || aside=$(mkdir -p "$replaced" && mktemp -d "$replaced/$1.${HPCTUI_INDEX:-0}.$(date +%s).XXXXXX") || return
            mkdir "$aside/$((++at))" && mv -- "$path" "$aside/$at" || return
        fi
        [[ $path != */* || -d ${path%/*}/ ]] || mkdir -p -- "${path%/*}" || return
    done
}

# hpctui_record_results: fails unless the task has made its files, and was alone in that. Then it completes its record.
hpctui_record_results() {
    local path key
    ((${#hpctui_creates[@]})) || return 0
    for path in "${hpctui_creates[@]}"; do
        [[ -e $path ]] || { echo "hpctui: it exited with 0, but did not create $path" >&2; return 1; }
    done
    read -r key 2>/dev/null <"$hpctui_made" || return 0 # after a purge it is only not reused
    if [[ $key != "$hpctui_key" ]]; then
        echo spoilt >|"$hpctui_made"
        echo "hpctui: a task of another run began to create ${hpctui_creates[0]} meanwhile" >&2
        return 1
    fi
    { echo; hpctui_stamps "${hpctui_creates[@]}"; echo done; } >>"$hpctui_made"
    return 0
}
