# submit VARIABLE RECEIPT 'TASK_FOLDER...' COMMAND...: runs the command at most once, whoever tries and whatever breaks.
# Only a ticket in unsent/ allows it, and creating the receipt claims that ticket. The receipt's last line is the
# verdict; without one, the job may or may not have gone in.
submit() {
    local receipt=$2 # the command may read it
    claim "$2"
    ("${@:4}") >>"$receipt" 2>&1
    judge $? "$1" "$2" "$3"
}

# begin VARIABLE RECEIPT 'TASK_FOLDER...' COMMAND...: like `submit`, but leaves the command running until `collect`.
begin() {
    claim "$2"
    "${@:4}" <&0 >>"$2" 2>&1 &
    under_way+=($! "$1" "$2" "$3")
}

# collect: waits for the oldest command that was begun, and judges it.
collect() {
    set -- "${under_way[@]}"
    under_way=("${@:5}")
    wait "$1"
    judge $? "$2" "$3" "$4"
}

# claim RECEIPT: takes the ticket by creating the receipt, or stops.
claim() {
    local receipt=$1 ticket=${1%/claims/*}/unsent/${1##*/} line
    read -r line 2>/dev/null <"$ticket" || stop "it was submitted already" 75
    set -C
    if ! echo "sent $((epoch + SECONDS))" >"$receipt"; then
        [[ -s $receipt ]] && stop "it was submitted already" 75
        stop "its folder cannot be written"
    fi
    set +C
    : >"$ticket" || { rm "$receipt"; stop "its folder cannot be written"; }
}

# judge CODE VARIABLE RECEIPT 'TASK_FOLDER...': gives the receipt its verdict, and the variable the job's id, or stops.
# Bash copies a function at each call, and compiles a pattern at each use. So this one does as little as it can: a
# line that differs from an accepted one only in the id at its end needs no pattern. `lead` is what they share.
judge() {
    local code=$1 variable=$2 receipt=$3 folders=$4 ticket=${3%/claims/*}/unsent/${3##*/} line id= reply= bare=()
    while IFS= read -r line || [[ $line ]]; do
        reply+=$line$'\n'
        line=${line%$'\r'}
        if [[ $lead && $line == "$lead"[1-9]* && ${line#"$lead"} != *[!0-9]* ]]; then
            id=${line#"$lead"}
        elif [[ $line != "sent "[0-9]* && $line =~ $accepted ]]; then
            if [[ $line == *[!0-9]* ]]; then id=${BASH_REMATCH[2]}; else bare+=("$line"); fi
            [[ ${line%"$id"} == *[0-9]* ]] || lead=${line%"$id"}
        fi
    done <"$receipt"
    # A number on a line of its own may be part of a site's notice.
    [[ ! $id && ${#bare[@]} == 1 ]] && id=${bare[0]}
    [[ $id && $code == 0 ]] || judge_failure

    printf '\nhpctui: accepted %s\n' "$id" >>"$receipt"
    printf -v "$variable" %s "$id"
    echo "${receipt##*/} $id"
    used+=("$ticket")
    patient=yes # what has just gone in will make room
    # A revoker leaves its note and then looks for this verdict, so no child is ever tied to a revoked parent.
    [[ ! -e ${receipt%/claims/*}/revoked/${receipt##*/} ]] || stop "another hpctui gave up waiting for it" 75
}

# judge_failure: goes on for `judge`, with its variables, where the job was not plainly accepted. It always stops.
judge_failure() {
    if [[ $id || $code -gt 128 && $code -lt 144 ]] || says "$doubtful"; then
        printf '\nhpctui: doubtful\n' >>"$receipt"
    elif says "$busy" || { says "$full" && [[ $patient ]]; } || { says "$forgotten" && [[ $id1 ]]; }; then
        reply=${reply#*$'\n'}
        echo "unsent ${reply//$'\n'/ }" >"$ticket" && rm "$receipt"
        stop "$reply" 75
    elif { [[ $code != 0 ]] || says "$refused"; } && rm -f $folders/unstarted && rmdir $folders; then
        says "$full" && echo "$full_advice" >>"$receipt"
        printf '\nhpctui: refused\n' >>"$receipt"
    else
        printf '\nhpctui: doubtful\n' >>"$receipt"
    fi
    stop "${reply#*$'\n'}"
}

# stop MESSAGE [CODE]: ends the batch, with the code of the first stop, once all that is under way has its verdict.
stop() {
    set +C
    (echo "${receipt##*/}: $1" >&2) # if nobody reads any more, only the subshell dies
    stopped=${stopped:-${2:-1}}
    while ((${#under_way[@]})); do collect; done
    exit "$stopped"
}

# without 'VARIABLE...' COMMAND...: like `env -u`, which would cost a program for each job and pass over a site's
# function. It takes the place of the subshell that it is run in.
without() {
    export -n $1
    declare -F -- "$2" >/dev/null || exec "${@:2}"
    "${@:2}"
}

# with_folder FOLDER COMMAND...: makes the folder, and runs the command.
with_folder() { mkdir -p -- "$1" && "${@:2}"; }

# saving_environment FILE 'NAME...' COMMAND...: saves the environment for a job to load, without the named variables,
# and runs the command. What a scheduler carries itself, other users may see in its queue.
saving_environment() {
    (
        umask 077
        # These describe this machine or this session, or are the scheduler's to set.
        export -n ${!PBS_*} BASHOPTS CUDA_VISIBLE_DEVICES ENVIRONMENT HOST HOSTNAME KRB5CCNAME NCPUS OLDPWD PWD \
            ROCR_VISIBLE_DEVICES SHELLOPTS SHLVL TMPDIR XDG_RUNTIME_DIR $2
        export -p >|"$1"
    ) && "${@:3}"
}

# In this order, `epoch + SECONDS` is never ahead of the time.
start_clock() { epoch=$(date +%s) SECONDS=0; }
says() { [[ $1 && $reply =~ $1 ]]; }

start_clock
id1= lead= stopped= used=() under_way=()
full_advice="(none of your jobs is queued: check the account and the QOS, or set max_jobs to split a large array)"
trap 'rm -f "${used[@]}"' EXIT
