import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from hpctui.transport.link import Link
from tests.support import sshd


@pytest.fixture(params=["asyncssh", "openssh"])
def transport(request):
    return request.param


@pytest.fixture
def sockets():
    """A folder whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as servers:
        yield lambda name="login", **demands: servers.enter_context(sshd.started(tmp_path, name, **demands))


@pytest.fixture
async def link_to(serve):
    """Makes links that are closed, before the servers stop, when the test ends."""
    links = []

    def make(cluster, prompter=None):
        links.append(Link(cluster, prompter))
        return links[-1]

    yield make
    for link in links:
        await link.close()
