# keep-env.sh FILE 'NAME...' COMMAND...: saves the environment for a job to load, without the named variables, which its
# directives set. Then it runs the command that submits the job.
# `qsub -V` exports nothing in OpenPBS 23.06, and where it works, qstat may show the values to other users.
(
    umask 077
    # These describe this machine or this session, or are the scheduler's to set.
    export -n ${!PBS_*} BASHOPTS CUDA_VISIBLE_DEVICES ENVIRONMENT HOST HOSTNAME KRB5CCNAME NCPUS OLDPWD PWD \
        ROCR_VISIBLE_DEVICES SHELLOPTS SHLVL TMPDIR XDG_RUNTIME_DIR $2
    export -p >|"$1"
) && exec env -u PBS_DPREFIX "${@:3}"
