"""The names of variables that already mean something in a job, and so cannot be a parameter's."""

import re

_NOT_SETTABLE = r"BASHOPTS BASHPID BASH_VERSINFO EUID FUNCNAME GROUPS LINENO PPID RANDOM SHELLOPTS SRANDOM UID _"
_OWNERS = {
    "bash": _NOT_SETTABLE
    + r""" BASH BASH_\w+ CDPATH CHILD_MAX COLUMNS COMP_(CWORD|KEY|LINE|POINT|TYPE|WORDBREAKS|WORDS) COMPREPLY COPROC
        DIRSTACK ENV EPOCHREALTIME EPOCHSECONDS EXECIGNORE FCEDIT FIGNORE FUNCNEST GLOBIGNORE GLOBSORT
        HIST(CMD|CONTROL|FILE|FILESIZE|IGNORE|SIZE|TIMEFORMAT) HOSTFILE HOSTNAME HOSTTYPE IFS IGNOREEOF INPUTRC LINES
        MACHTYPE MAILCHECK MAILPATH MAPFILE OLDPWD OPTARG OPTERR OPTIND OSTYPE PIPESTATUS POSIXLY_CORRECT PROMPT_COMMAND
        PS[0-4] PWD REPLY SECONDS SHLVL TIMEFORMAT TMOUT auto_resume histchars""",
    "the login": r"""DISPLAY HOME LANG LANGUAGE LC_[A-Z]+ LMOD_\w+ LOADEDMODULES LOGNAME MAIL MODULEPATH MODULESHOME
        PATH SHELL SSH_\w+ TERM TMPDIR USER XDG_\w+""",
    "the loader": r"GLIBC_TUNABLES LD_[A-Z_]+",
    "the scheduler": r"""(SLURM|SLURMD|SBATCH|SRUN|SALLOC|PBS|LSB|LSF|SGE|_?CONDOR|_condor)_\w+
        LS_(SUBCWD|EXECCWD|JOBPID) NCPUS (CUDA|ROCR|HIP)_VISIBLE_DEVICES GPU_DEVICE_ORDINAL""",
    "hpctui": r"(HPCTUI|hpctui)_\w*",
}
_PATTERNS = {owner: "|".join(names.split()) for owner, names in _OWNERS.items()}


def variable_owner(name: str) -> str | None:
    """Return what uses a variable of this name, such as "bash", or None if the name is free."""
    return next((owner for owner, pattern in _PATTERNS.items() if re.fullmatch(pattern, name)), None)


def is_settable(name: str) -> bool:
    """Whether `env` can set the variable. Bash ignores or refuses a value for some, and a job's script needs others."""
    return name not in (*_NOT_SETTABLE.split(), "HPCTUI_INDEX") and not name.startswith("hpctui_")


def variable_fault(name: str, *, is_parameter: bool = True) -> str | None:
    """Return why a name cannot be a parameter's, or else one in `env`; None if it can."""
    if not (name.isascii() and name.isidentifier()):
        return "is no shell variable; use letters, digits and _, no digit first"
    if (owner := variable_owner(name)) and (is_parameter or not is_settable(name)):
        return f"is a variable of {owner}; choose another name"
    return None
