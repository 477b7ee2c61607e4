# Joins many connections to one port on this node's loopback, over stdin and stdout, so that they share one job step.
# It reads "open ID", "close ID", and "data ID SIZE" with so many bytes. It prints "ready", then "ID BASE64" for what
# the server sends, and "ID" once it has closed or refused a connection. $port is set above.

exec 5<> <(:) # whoever has taken the line from this pipe may print
echo >&5
say() { read -r -u 5; echo "$*"; echo >&5; }

pump() {
    local other data
    for other in "${sockets[@]}"; do exec {other}>&-; done
    while data=$(dd bs=256k count=1 2>/dev/null <&"$2" | base64 -w 0) && [[ $data ]]; do say "$1" "$data"; done
    say "$1"
}

# stop ID: with the turn to print in hand, so that no pump dies holding it.
stop() {
    local socket=${sockets[$1]} child
    read -r -t 5 -u 5
    for child in $(cat /proc/"${pumps[$1]}"/task/*/children); do kill $(cat /proc/"$child"/task/*/children); done
    kill "${pumps[$1]}"
    echo >&5
    exec {socket}>&-
    unset "sockets[$1]" "pumps[$1]"
} 2>/dev/null

sockets=() pumps=()
trap '' PIPE
trap 'exit' HUP TERM
trap 'for id in "${!sockets[@]}"; do stop "$id"; done' EXIT
say ready
while read -r verb id size; do
    case $verb in
    open)
        if { exec {socket}<>"/dev/tcp/127.0.0.1/$port" || exec {socket}<>"/dev/tcp/::1/$port"; } 2>/dev/null; then
            pump "$id" "$socket" &
            sockets[id]=$socket pumps[id]=$!
        else
            say "$id"
        fi
        ;;
    data) head -c "$size" | { [[ ${sockets[id]} ]] && cat 2>/dev/null >&"${sockets[id]}"; cat >/dev/null; } ;;
    close) [[ ${sockets[id]} ]] && stop "$id" ;;
    esac
done
