# Restarts HTCondor's schedd, and returns once the new one answers.
set -eu
. /waiting.sh

pid=$(pgrep -o -x condor_schedd)
kill -QUIT "$pid" # a fast shutdown, as a graceful one would evict the running jobs; the master starts the next in 10 s
kill -CONT "$pid" 2>/dev/null || true # it may be frozen
until_ok test ! -e "/proc/$pid"
until_ok condor_q
