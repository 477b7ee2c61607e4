# keep-env.sh FILE COMMAND...: saves the environment for a job to load, and runs the command that submits the job.
# `qsub -V` exports nothing in OpenPBS 23.06, and where it works, qstat may show the values to other users.
(
    umask 077
    # These describe this machine or this session, or are the scheduler's to set.
    export -n ${!PBS_*} BASHOPTS CUDA_VISIBLE_DEVICES ENVIRONMENT HOST HOSTNAME KRB5CCNAME NCPUS OLDPWD PWD \
        ROCR_VISIBLE_DEVICES SHELLOPTS SHLVL TMPDIR XDG_RUNTIME_DIR
    export -p >|"$1"
) && exec env -u PBS_DPREFIX "${@:2}"
