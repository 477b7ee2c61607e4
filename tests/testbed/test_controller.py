"""The testbed's ways to restart Slurm's controller."""

import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("controller")


def test_a_restart_keeps_the_jobs_and_a_reset_keeps_only_their_history(own_testbed):
    def history():
        return sorted(own_testbed.ssh("sacct -nXP --duplicates --jobs 1,2 -o jobid,jobname,state").splitlines())

    assert own_testbed.ssh("sbatch --parsable -J old --wrap 'touch begun; sleep 600'") == "1\n"
    eventually(lambda: "begun" in own_testbed.ssh("ls"))

    own_testbed.root("kill -STOP $(cat /run/slurmctld.pid)")
    own_testbed.restart_slurm()
    assert own_testbed.ssh("squeue -h -o '%i %T'") == "1 RUNNING\n"
    assert own_testbed.ssh("sbatch --parsable -J held --hold --wrap true") == "2\n"

    own_testbed.reset_job_ids()
    assert own_testbed.ssh("squeue -h -t all") == ""
    assert own_testbed.ssh("sbatch --parsable -J new --wrap true") == "1\n"
    expected = ["1|new|COMPLETED", "1|old|CANCELLED by 0", "2|held|CANCELLED by 0"]
    eventually(lambda: history() == expected, explain=history)
