# on-host.sh HOST COMMAND...: runs the command with /home as that host sees it.
set -eu
[[ -d /clients ]] || exec "${@:2}"
exec unshare --mount sh -ec 'mount --bind "/clients/$0" /home; exec "$@"' "$@"
