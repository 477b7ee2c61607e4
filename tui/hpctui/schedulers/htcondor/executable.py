"""The script that HTCondor runs for a task."""

from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import quote, quote_except
from hpctui.model.spec import JobSpec
from hpctui.runfolder.shell import supervising_functions
from hpctui.runfolder.task_data import INDICES_PER_FILE, task_function
from hpctui.schedulers.htcondor.environment import loading_lines
from hpctui.schedulers.htcondor.options import options_of
from hpctui.schedulers.script import ScriptDialect, pack_lines, work_function
from hpctui.schedulers.task_lines import listed_parameters, names_files, prepare_results
from hpctui.schedulers.try_rules import clock_rules
from hpctui.schedulers.work import parameter_lines, work_lines

CONDOR_DIALECT = ScriptDialect(prefix="", workdir="$PWD", slot="$(hpctui_ad HpctuiSlot)",
                  id="$(hpctui_ad ClusterId).$(hpctui_ad ProcId)",
                  again="hpctui_again() { exit 1; }")  # fmt: skip
_KILL_SIGNALS = "HUP|INT|QUIT|ABRT|USR|ALRM|TERM|TSTP|URG|XCPU|[0-9]"
"""What may end a job that has a `kill_sig`. CONT is not among them, as that resumes a suspended job."""
OUTBOX = ".hpctui-output"
# The job's own ad, because `arguments` and `environment` are the user's to set.
_AD = 'hpctui_ad() { command -p sed -n "s/^$1 = //p" "$_CONDOR_JOB_AD"; }'
CANCELLED_FUNCTION = """# hpctui_cancelled NOTE...: one of these notes covers the task.
hpctui_cancelled() {
    local note range index=${HPCTUI_INDEX:-0}
    for note; do
        range=${note##*.}
        [[ -e $note ]] && ((${range%-*} <= index && index <= ${range#*-})) && return
    done
    return 1
}"""


def executable(run: PlannedRun, attempt: Attempt) -> str:
    """Return the script that runs the attempt's tasks. It has no gate, because the DAG's PRE script does that check."""
    plan = run.plan(attempt)
    options = options_of(plan.spec(attempt))
    index = ["HPCTUI_INDEX=$(hpctui_ad HpctuiIndex)", 'export HPCTUI_INDEX="${HPCTUI_INDEX:?}"']
    lines = [plan.site.shell, "", _AD, *loading_lines(plan, options)]
    if attempt.pack_size:
        return "\n".join([*lines, *pack_lines(run, attempt, CONDOR_DIALECT), ""])
    spec = plan.spec(attempt)
    lines += index if attempt.tasks else ["unset HPCTUI_INDEX"]
    if options.transfers:
        lines += _in_sandbox(plan, attempt)
    else:
        lines += [f"source {plan.folder}/track.sh || exit", f'hpctui_begin {attempt.token} "{CONDOR_DIALECT.id}"']
        lines += ["hpctui_read_tries"] * bool(spec.checkpoints)  # whether it goes on with its files
        lines += [f"{prepare_results(plan, attempt)} || exit"] * names_files(plan.spec(attempt))
    lines += _clock_lines(plan, attempt) if spec.counts_tries else ()
    stop = _KILL_SIGNALS if any("kill" in name for name in options.commands) else CONDOR_DIALECT.stop_signals
    work = f'{quote(stop)} hpctui_work "$@"'
    start = _with_outputs(spec, attempt, work) if options.transfers else [f"hpctui_run {work}"]
    return "\n".join([*lines, "", *work_function(work_lines(plan, attempt)), *start, ""])


def _clock_lines(plan: Plan, attempt: Attempt) -> list[str]:
    """The lines that keep the task's time. Its tries are counted on the access point, by its exit code."""
    return [
        *[supervising_functions(clock=True)] * options_of(plan.spec(attempt)).transfers,
        clock_rules(plan, attempt),
        "hpctui_time=$(hpctui_ad HpctuiTimeLimit)",
        "hpctui_time=$((hpctui_time ? hpctui_time - hpctui_margin : 0))",
        "hpctui_set_clock",
    ]


def _with_outputs(spec: JobSpec, attempt: Attempt, work: str) -> list[str]:
    """The lines that run the work, then collect the listed outputs that exist in one folder.

    HTCondor is asked for that folder, because it holds a job that lacks a listed file, as most failed ones do.
    """
    if not (paths := options_of(spec).transfer_output):
        return [f"hpctui_supervise {work}", 'exit "$hpctui_code"'] if spec.counts_tries else ['hpctui_work "$@"']
    return [
        "",
        *[supervising_functions()] * (not spec.counts_tries),
        f"hpctui_supervise {work}",
        '[[ . -ef $_CONDOR_SCRATCH_DIR ]] || exit "$hpctui_code"',
        *(parameter_lines(spec, attempt) if any(map(spec.varies, paths)) else ()),
        f"for hpctui_path in {' '.join(quote_except(path, spec.variable_names) for path in paths)}; do",
        f'    cp -RLl --parents -- "$hpctui_path" {OUTBOX} || hpctui_code=$((hpctui_code ? hpctui_code : 1))',
        "done",
        'exit "$hpctui_code"',
    ]


def _in_sandbox(plan: Plan, attempt: Attempt) -> list[str]:
    """The opening lines for a job that cannot see the run's folder.

    It can still check for a cancel, since the current notes of cancelled tasks arrive with its input.
    """
    lines = [
        CANCELLED_FUNCTION,
        f"if hpctui_cancelled {{.,{plan.folder}}}/cancelled/{attempt.token}.[0-9]*-*; then",
        '    echo "hpctui: nothing was run: it was cancelled" >&2',
        "    exit 1",
        "fi",
    ]
    if options_of(plan.spec(attempt)).transfer_output is not None:
        lines.append(f'mkdir -p "$_CONDOR_SCRATCH_DIR/{OUTBOX}" || exit')
    if listed_parameters(plan.spec(attempt)):  # their file arrives with the input
        name = f"{attempt.token}.parameters.$((HPCTUI_INDEX / {INDICES_PER_FILE}))"
        lines += [
            f"for hpctui_file in {{.,{plan.folder}/data}}/{name}; do",
            '    [[ -e $hpctui_file ]] && source "$hpctui_file" &&',
            '        [[ . -ef $_CONDOR_SCRATCH_DIR ]] && rm "$hpctui_file"',
            "done",
            f"hpctui_task_line() {{ {task_function('parameters', '$HPCTUI_INDEX')}; }}",
        ]
    if script := plan.spec(attempt).script:
        lines += [
            'hpctui_plan=$_CONDOR_SCRATCH_DIR/.hpctui && mkdir -p "$hpctui_plan/scripts" || exit',
            f'printf %s {quote(plan.workflow.scripts[script])} >"$hpctui_plan/scripts/{attempt.token}.own" || exit',
        ]
    return lines
