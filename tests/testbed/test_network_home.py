"""With a network home, the login and each compute node really have caches of their own."""

import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("network_home")


def test_a_file_that_a_job_makes_shows_late_and_cannot_be_made_twice(networked):
    # The job is already running when the login first looks, so a slow start cannot outlast the cache.
    said = networked.ssh("""
        mkfifo /tmp/started /tmp/looked /tmp/made
        sbatch --quiet --wrap 'echo >/tmp/started; cat /tmp/looked; echo job >result; echo >/tmp/made'
        read </tmp/started
        test -e result || echo missing
        echo >/tmp/looked
        read </tmp/made
        test -e result || echo still missing
        (set -C; echo login >result) || echo refused
    """)
    assert said.splitlines() == ["missing", "still missing", "refused"]
    assert eventually(lambda: networked.ssh("cat result", check=False)) == "job\n"


def test_every_host_has_its_own_client(networked):
    look = "stat -c %d /home/alice"
    devices = networked.ssh(f"""
        set -e
        {look}
        srun --nodes 4 {look} </dev/null
        condor_run '{look}'
    """).split()
    assert len(set(devices)) == 6
