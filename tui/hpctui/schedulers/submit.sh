# submit VARIABLE RECEIPT 'TASK_FOLDER...' COMMAND...: runs the command at most once, whoever tries and whatever breaks.
# Creating the receipt is the claim. Its last line is the verdict; without one, the job may or may not have gone in.
submit() {
    local variable=$1 receipt=$2 folders=$3 code line id= reply=
    set -C
    echo "sent $((epoch + SECONDS))" >"$receipt" || stop "it was submitted already, or its folder cannot be written"
    set +C
    "${@:4}" >>"$receipt" 2>&1
    code=$?
    while IFS= read -r line || [[ $line ]]; do
        reply+=$line$'\n'
        [[ $line =~ $accepted ]] && id=${BASH_REMATCH[2]}
    done <"$receipt"

    if [[ $id && $code == 0 ]]; then
        printf '\nhpctui: accepted %s\n' "$id" >>"$receipt"
        printf -v "$variable" %s "$id"
        echo "${receipt##*/} $id"
        return
    elif [[ $id || $code -gt 128 && $code -lt 144 ]] || says "$doubtful"; then
        printf '\nhpctui: doubtful\n' >>"$receipt"
    elif says "$full" && [[ $patient ]]; then
        rm "$receipt"
        stop "${reply#*$'\n'}" 75
    elif { [[ $code != 0 ]] || says "$refused"; } && rmdir $folders; then
        printf '\nhpctui: refused\n' >>"$receipt"
    else
        printf '\nhpctui: doubtful\n' >>"$receipt"
    fi
    stop "${reply#*$'\n'}"
}

says() { [[ $1 && $reply =~ $1 ]]; }
stop() { echo "${receipt##*/}: $1" >&2; exit "${2:-1}"; }

SECONDS=0 epoch=$(date +%s)
