# The cluster's half of the framed shell, for bash 3.2 and later. See requests.py and frames.py for ours.
#
# Bash's own parser reads the requests, since `read` would obey a profile's read-only TMOUT.
# Replies go to descriptors 8 and 9, so that nothing the shell itself prints can be taken for one.
exec 8>&1 9>&2 >/dev/null 2>&1

# Undoes what a profile or a setup line may have done to the way that bash behaves.
_hpctui_reset() {
    set +aefkuvxCEHT +o history +o pipefail +o posix
    shopt -u expand_aliases failglob nullglob dotglob nocaseglob nocasematch xpg_echo
    trap - DEBUG ERR RETURN CHLD
    IFS=$' \t\n'
    # A trap of theirs may be what stops an agent that they started.
    eval "set -- $(trap -p EXIT)"
    case $3 in _hpctui_stop*) ;; *) trap "_hpctui_stop; $3" EXIT ;; esac
}

# The last command's group is killed just after its reply, and even a killed process may finish a write, which must not
# land in the next reply. One that hangs on a disk, or that nobody reaps, is not waited for.
_hpctui_await_group() {
    local _hpctui_rounds=10
    builtin wait "$_hpctui_group"
    while ((_hpctui_rounds--)) && builtin kill -0 -- "-$_hpctui_group"; do command sleep 0.02; done
}

# The markers are printed in pieces, so an echo of our input holds none.
_hpctui_begin() {
    _hpctui_await_group
    builtin printf '%s<' "$1" >&8
    builtin printf '%s<' "$1" >&9
}

_hpctui_end() {
    builtin printf '%03d%s>' "$2" "$1" >&8
    builtin printf '%03d%s>' "$2" "$1" >&9
}

# Asks the job table, since the number of a group that has ended may be another's by now.
# A signal may end the shell after a command has started and before its group is noted.
_hpctui_stop() {
    _hpctui_group=${_hpctui_group:-$!}
    [[ $'\n'$(jobs -rp; jobs -sp)$'\n' == *$'\n'$_hpctui_group$'\n'* ]] && builtin kill -KILL -- "-$_hpctui_group"
}

# Only for a subshell. It lets go of 8 and 9, or a process that outlives the link would keep its session open.
_hpctui_eval() {
    exec >&8 2>&9 8>&- 9>&-
    eval "set --; $1"
}

# TOKEN SCRIPT SIZE. The script's input follows as a comment line of SIZE bytes in base64, and is taken in
# whole before the script starts: it is never run, and a link that breaks can't hand the script half of it.
_hpctui_run() {
    local _hpctui_input=
    if [[ $3 != 0 ]]; then
        _hpctui_input=$("$_hpctui_head" -c "$3")
        [[ $((${#_hpctui_input} + 1)) == "$3" ]] || exit
    fi
    _hpctui_begin "$1"
    # The shell goes on reading, to hear of a deadline or of the end of the link.
    _hpctui_group=
    set -m
    (
        set +m
        trap : HUP INT TERM
        if [[ $3 == 0 ]]; then
            (_hpctui_eval "$2")
        else
            builtin printf %s "${_hpctui_input:1}" | "$_hpctui_base64" "$_hpctui_decode" | (_hpctui_eval "$2")
        fi
        _hpctui_end "$1" $?
        # What the script left in its group would outlive us, and write into later replies.
        builtin kill -KILL 0
    ) </dev/null &
    _hpctui_group=$!
    set +m
}

# TOKEN SCRIPT. The script's input is all that follows, as it is. The shell first lets go of that input, so that none of
# it can be run, and it ends with that input and not before, so that no output is lost.
_hpctui_pipe() {
    exec 7<&0 </dev/null
    _hpctui_begin "$1"
    (exec <&7 7<&-; _hpctui_eval "$2")
    _hpctui_end "$1" $?
    command cat <&7
    builtin exit 0
}

_hpctui_group=none
_hpctui_head=$(type -P head)
_hpctui_base64=$(type -P base64)
# BusyBox has only the short flag, and older macOS only the long one. With the wrong one, a script would get no input.
for _hpctui_decode in --decode -d ''; do
    [[ $(builtin printf b2s= | "$_hpctui_base64" "$_hpctui_decode") == ok ]] && break
done
