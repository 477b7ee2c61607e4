"""Gives jobs the login environment through a private file, since everyone can read a job's ad."""

import posixpath
import re

from hpctui.model.run import Plan
from hpctui.schedulers.htcondor.options import CondorOptions, options_of

_FOR_DAGMAN = (
    "CONDOR_CONFIG _CONDOR_* PATH TZ HOME USER LANG LC_ALL BEARER_TOKEN_FILE X509_USER_PROXY KRB5CCNAME XDG_RUNTIME_DIR"
).split()
"""What DAGMan needs to reach the pool and to find the user's credentials. None of it is a secret itself."""
_SET_BY_HTCONDOR = "_CONDOR_.*|TMP|TEMP|BATCH_SYSTEM|GPU_DEVICE_ORDINAL|X509_USER_PROXY|BEARER_TOKEN_FILE"


def environment_file(plan: Plan) -> str:
    """Return the path of the file in which the submission saves the login environment."""
    return plan.script(plan.attempts[0].claim, "env")


def saves_environment(plan: Plan) -> bool:
    """Whether any of the plan's jobs gets the login environment."""
    return any(options_of(plan.spec(attempt)).gets_environment for attempt in plan.attempts)


def loading_lines(plan: Plan, options: CondorOptions) -> list[str]:
    """Return the lines with which a job loads that file. As with `getenv`, its `environment` command wins."""
    if not options.gets_environment:
        return []
    path = environment_file(plan)
    load = f"source {path} || exit"
    if options.transfers:  # it arrives at the top of the scratch folder, unless relative paths are preserved
        load = (
            f"hpctui_file=./{posixpath.basename(path)}; [[ -e $hpctui_file ]] || hpctui_file={path}\n"
            'source "$hpctui_file" || exit\n'
            '[[ . -ef $_CONDOR_SCRATCH_DIR ]] && command -p rm "$hpctui_file"'
        )
    return [
        "hpctui_given=$(hpctui_ad Environment) hpctui_kept=()",
        "for hpctui_name in $(compgen -e); do",
        f"    [[ $hpctui_name =~ ^({_SET_BY_HTCONDOR})$ || $hpctui_given =~ [^[:alnum:]_]$hpctui_name= ]] &&",
        '        hpctui_kept+=("$hpctui_name=${!hpctui_name}")',
        "done",
        load,
        'export "${hpctui_kept[@]}"',
    ]


def dagman_variables(plan: Plan) -> str:
    """Return DAGMan's `getenv`. It submits the nodes, so it also needs what their own commands take from its own."""
    names = list(_FOR_DAGMAN)
    for options in (options_of(plan.spec(attempt)) for attempt in plan.attempts):
        names += (name for line in options.directives for name in re.findall(r"(?i)\$ENV\((\w+)", line))
        if not options.gets_environment:
            names += re.findall(r"(?<![!\w*])[\w*]+", options.commands.get("getenv", "").removeprefix("false"))
    return ", ".join(dict.fromkeys(names))
