"""How far the cluster's clock is from ours."""

import pytest

from hpctui.api.client import Client
from hpctui.tracking.poll import poll


@pytest.mark.parametrize("ahead", [0, 500, -500])
async def test_a_slow_first_listing_does_not_put_the_clock_back(use_cluster, ahead):
    setup = ["squeue() { sleep 8; }", f"date() {{ echo $(($(command date +%s) + {ahead})); }}"]
    cluster = use_cluster("slurm", setup=setup)
    async with Client() as client:
        assert (await poll(client.session(cluster.name))).skew == pytest.approx(ahead, abs=4)
