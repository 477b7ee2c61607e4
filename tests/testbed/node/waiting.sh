# until_ok COMMAND...: repeats the command until it succeeds, and ends the script if it never does.
until_ok() {
    local deadline=$((SECONDS + 90))
    until timeout 5 "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up: $*" >&2; exit 1; }
        sleep 0.3
    done
}
