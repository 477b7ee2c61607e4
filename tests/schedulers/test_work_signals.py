"""How a job's shell passes signals on to its work, and what it records, under bash alone."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from hpctui.runfolder.shell import supervising_functions
from hpctui.schedulers.registry import SCHEDULERS

POLITE = "trap 'exit 0' HUP INT TERM USR1 USR2; echo ready; sleep 60 >/dev/null & wait; exit 7"


@pytest.fixture
def start():
    """Starts work as a job would, and returns the job's shell once the work is ready."""
    shells = []

    def start(work, scheduler="local"):
        stop = SCHEDULERS[scheduler].dialect.stop_signals
        stand_ins = "hpctui_end() { echo $1; }; hpctui_exit() { exit $1; }"
        script = f"{supervising_functions()}\n{stand_ins}\nwork() {{ {work}; }}\nhpctui_run '{stop}' work"
        command = ["env", "--default-signal", "bash", "-c", script]
        shells.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True))
        assert shells[-1].stdout.readline() == "ready\n"
        return shells[-1]

    yield start
    for shell in shells:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.stdout.close()


def recorded(shell):
    code = int(shell.stdout.readline())
    assert shell.wait() == code
    return code


@pytest.mark.parametrize(
    ("work", "number", "code"), [("echo ready; exec sleep 60", signal.SIGTERM, 143), (POLITE, signal.SIGUSR1, 0)]
)
def test_the_exit_code_survives_a_signal_to_all_processes(start, work, number, code):
    shells = [start(work) for _ in range(15)]
    for shell in shells:
        os.killpg(shell.pid, number)
    assert [recorded(shell) for shell in shells] == [code] * 15


def test_neither_of_two_signals_that_arrive_together_is_lost(start):
    shells = [start(POLITE, "slurm") for _ in range(10)]
    for shell in shells:
        shell.send_signal(signal.SIGCONT)
        shell.send_signal(signal.SIGTERM)
    assert [recorded(shell) for shell in shells] == [143] * 10


def test_only_the_signals_that_end_a_job_deny_it_success(start):
    cases = {
        ("slurm", "TERM"): 0, ("slurm", "CONT TERM"): 143, ("slurm", "INT"): 0, ("htcondor", "CONT USR1"): 0,
        ("htcondor", "TERM"): 143, ("lsf", "INT"): 143, ("lsf", "USR2"): 143, ("lsf", "USR1"): 0,
        ("pbs", "TERM"): 143, ("pbs", "HUP"): 0, ("local", "TERM"): 143,
    }  # fmt: skip
    shells = {case: start(POLITE, case[0]) for case in cases}
    for (_, names), shell in shells.items():
        for name in names.split():
            shell.send_signal(signal.Signals[f"SIG{name}"])
    assert {case: recorded(shell) for case, shell in shells.items()} == cases
