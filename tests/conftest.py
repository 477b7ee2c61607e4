import os
from pathlib import Path

import hypothesis
import pytest

from tests.support import node
from tests.support.cluster import Cluster
from tests.support.project import Project

# Property tests draw the same examples on every run, and do not depend on the machine's speed.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[hypothesis.HealthCheck.too_slow, hypothesis.HealthCheck.function_scoped_fixture],
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Tests on a cluster take longest, so they go first: no core is then idle while the last few wait for jobs."""
    items.sort(key=lambda item: {"use_cluster", "testbed"}.isdisjoint(item.fixturenames))


@pytest.fixture(autouse=True)
def private_folders(tmp_path, tmp_path_factory, monkeypatch):
    """No test reads or writes the profile, settings or state of the user who runs it."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.delenv("HPCTUI_CONFIG", raising=False)
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("HPCTUI_LOCAL_CPUS", "8")


@pytest.fixture(scope="session")
def testbed():
    """The node that all tests share: use a folder of your own there, and change nothing else."""
    if shared := node.shared():
        return shared
    reason = "cluster tests need the testbed, which `make test` starts when run as root"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="module")
def own_testbed(testbed):
    """A node for one test module, which may freeze or reconfigure it."""
    with node.started() as own:
        yield own


@pytest.fixture(scope="module")
def networked(testbed):
    """A node with a network home, which is busy even when idle. One worker has its tests: the group `network_home`."""
    with node.started(network_home=True) as started:
        yield started


@pytest.fixture
def use_cluster(request, tmp_path):
    """Makes a scheduler the one cluster of the settings. What still runs after the test is cancelled."""
    used = []

    def use(scheduler, on=None, user="alice", **settings):
        on = on or (None if scheduler == "local" else request.getfixturevalue("testbed"))
        used.append(Cluster(scheduler, tmp_path, on, settings, user))
        return used[-1]

    yield use
    for cluster in used[-1:]:
        cluster.cancel_all()


@pytest.fixture
def local(use_cluster):
    return use_cluster("local")


@pytest.fixture
def slurm(use_cluster):
    return use_cluster("slurm")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def samples():
    """Other projects' recorded output, which may not be copied into this one."""
    folder = Path(__file__).parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the third-party samples are not beside this checkout")
    return folder
