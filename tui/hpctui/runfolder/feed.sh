# A feeder is a small job that submits what a limit kept back, each job once its parents have left the queue. It takes
# the same tickets as hpctui does. The scheduler's part defines list_jobs, which prints "ID SIZE NAME" for the user's
# queued jobs, and `wait_for_any ID...`, which returns or has this script start again when there may be room.

# take_turn FILE: keeps two submissions from filling the same room. One that was killed loses its turn after a while.
take_turn() {
    until (set -C; echo "$HOSTNAME" >"$1") 2>/dev/null; do
        ((SECONDS < 30)) && [[ -w ${1%/*} ]] || return
        find "$1" -mmin +8 -delete 2>/dev/null
        sleep 0.5
    done
    used+=("$1")
}

# count_jobs: sets `queued` to the number of the user's tasks, `ids` to their jobs, and `feeders` to the other jobs.
count_jobs() {
    local listing id size name
    listing=$(list_jobs) || return
    queued=0 ids=' ' feeders=' '
    while read -r id size name; do
        [[ $size =~ ^[0-9]+$ ]] || continue
        if [[ $name == hpctui-feeder ]]; then feeders+="$id "; continue; fi
        ((queued += size))
        [[ $ids == *" $id "* ]] || ids+="$id "
    done <<<"$listing"
}

# is_due RECEIPT 'TOKEN.INDEX...' PARENT_RECEIPT...: it is unsent and wanted, and its parents have ended or will never run.
is_due() {
    local parent line verdict task wanted= plan=${1%/claims/*} first=${2%% *}
    [[ ! $full_now ]] && read -r line 2>/dev/null <"$plan/unsent/${1##*/}" && [[ ! -e $plan/revoked/${first%.*} ]] || return
    for task in $2; do hpctui_has_note "$plan/cancelled/${task%.*}" "${task##*.}" || { wanted=yes; break; }; done
    [[ $wanted ]] || { drop "$1"; return 1; }
    for parent in "${@:3}"; do
        [[ $dropped == *" $parent "* ]] && continue
        verdict=
        while read -r line; do verdict=$line; done 2>/dev/null <"$parent"
        [[ $verdict == "hpctui: refused" ]] && continue
        [[ $verdict == "hpctui: accepted "* ]] || return
        # One that another process sent after the listing is not in it.
        [[ $ids != *" ${verdict##* } "* && $receipts == *" $parent "* ]] || { awaited+=("${verdict##* }"); return 1; }
    done
}

drop() { dropped+="$1 "; }

# give_way SIZE LIMIT: leaves if a job of that size could never fit beside this feeder and the older ones, which take
# places too. A limit that is not known is 0.
give_way() {
    local id older=0
    for id in $feeders; do ((id < own_id && ++older)); done
    ((older && older + 1 + $1 > $2)) && exit 0
}

# await_room: adds to `awaited` the jobs whose end may make room. A younger feeder never waits for an older one.
# Both listings count, as what was in the way may have left since the first.
await_room() {
    local id earlier=$feeders
    awaited+=($ids)
    says "$full" && count_jobs || return
    awaited+=($ids)
    for id in $earlier $feeders; do ((id > own_id)) && awaited+=("$id"); done
}

# send LIMIT SIZE RECEIPT 'TASK_FOLDER...' COMMAND...: submits it if there is room.
send() {
    local said limit=$1
    shift
    if ((max_jobs && queued + $1 > max_jobs || SECONDS > 400)); then
        full_now=yes
    elif said=$(submit id "${@:2}"); then
        ((queued += $1))
        ids=" ${said##* }$ids"
        rm -f "${2%/claims/*}/unsent/${2##*/}"
    elif read -r reply 2>/dev/null <"${2%/claims/*}/unsent/${2##*/}"; then
        full_now=yes
        says "$full" && give_way "$1" "$limit"
    else
        again=yes # it was refused, or another process has sent it
    fi
    hpctui_announce "$RANDOM fed"
}

# feed TURN_FILE RECEIPT...: calls `offer_all` until nothing is left that could go in later.
feed() {
    local turn=$1
    while true; do
        start_clock
        dropped=' ' receipts=' ' awaited=() full_now= again= reply=
        ((max_jobs)) && take_turn "$turn"
        receipts+=$(grep -ls '^hpctui: accepted ' "${@:2}" /dev/null | tr '\n' ' ')
        until count_jobs && [[ $feeders == *" $own_id "* ]]; do # a listing that lacks this job proves nothing
            ((SECONDS < 300)) || exit
            sleep 10
        done
        offer_all
        rm -f "${used[@]}"
        used=()
        [[ $again ]] && continue
        [[ $full_now ]] && await_room
        # Only others' jobs can make room under a limit that they count towards.
        ((${#awaited[@]})) || says "$busy" || exit 0
        wait_for_any $(printf '%s\n' "${awaited[@]}" | sort -un | head -n 50)
    done
}
