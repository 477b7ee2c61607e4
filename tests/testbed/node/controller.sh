# controller.sh restart|reset-job-ids: stops and starts slurmctld, and returns once it answers.
set -eu
. /waiting.sh

stop() {
    local pid
    pid=$(cat /run/slurmctld.pid 2>/dev/null) && grep -qsx slurmctld "/proc/$pid/comm" || return 0
    kill -TERM "$pid" # it saves its state on the way out
    kill -CONT "$pid" 2>/dev/null || true # it may be frozen
    until_ok test ! -e "/proc/$pid"
}

start() {
    slurmctld
    until_ok squeue
}

# No job may outlive its id, and accounting must have heard of every end.
empty_queue() {
    until_ok sh -ec 'jobs=$(squeue --all -h -o %F); [ -z "$jobs" ] || { scancel $(echo "$jobs" | sort -u); false; }'
    until_ok sh -c 'sdiag | grep -q "^DBD Agent queue size: *0$"'
}

stop
if [[ $1 == reset-job-ids ]]; then
    start
    empty_queue
    stop
    rm -rf /var/spool/slurmctld/{job_state*,hash.*/*} # `slurmctld -c` would still read the last id from there
    sleep 1 # accounting and slurmd tell two jobs of one id apart by their times, in whole seconds
fi
start
