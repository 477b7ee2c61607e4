import sys

import pytest

from tests.reliability import faults

# hpctui with its waits for a lost submission cut short, which makes the races of revoking more likely, not less.
IMPATIENT = """
from hpctui.cli.main import main
from hpctui.state import attempt_state
from hpctui.tracking import dispatch
dispatch.SUBMIT_TIMEOUT, attempt_state.FOLDER_WRITE_TIMEOUT = 3, 10
main()
"""


@pytest.mark.timeout(600)
def test_no_fault_doubles_or_loses_a_job(own_testbed, tmp_path):
    def at(scheduler, *pairs):
        return [each for each in faults.draw(scheduler, 20, seed=1) if f"{each.step} {each.fault}" in pairs]

    submissions = [
        *at("slurm", "writing kill", "written cut", "claimed freeze", "claimed crash", "answered kill", "packet cut"),
        *at("slurm", "writing crash"),  # after a kill the writing may still end; after this it never does
        *at("htcondor", "claimed crash", "answered crash"),
    ]
    reports, lines = faults.run(own_testbed, submissions, tmp_path, carrier=(sys.executable, "-c", IMPATIENT))
    figures, wrong = faults.judge(submissions, reports, lines)
    assert wrong == []
    assert figures["faults that struck"] >= 8
    assert figures["... after a revoked attempt"] >= 2
    assert figures["never ran, reported as not submitted"] >= 1
