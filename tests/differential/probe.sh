printf '[%s]\n' "$@" >seen.arguments
cat >seen.stdin
pwd >seen.folder
umask >seen.umask
ulimit -a >seen.limits
nice >seen.niceness
ls /proc/self/fd >seen.descriptors
grep -E '^Sig(Blk|Ign)' /proc/self/status >seen.signals
set +o >seen.options
env -0 | tr '\n\0' ' \n' | sort >seen.environment
false | cat
false
echo to stdout
echo to stderr >&2
