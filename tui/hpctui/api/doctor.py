"""The checks of `doctor`: those of this machine, and those of a cluster."""

import shutil
from collections.abc import AsyncIterator, Iterator

from hpctui.api.client import Client
from hpctui.files.settings import config_path
from hpctui.model.errors import BadInput, Error
from hpctui.model.results import Check
from hpctui.model.text import plural
from hpctui.operations.doctor import run_checks
from hpctui.schedulers.registry import SCHEDULERS, BrokenAdapter


def check_this_machine(client: Client) -> Iterator[Check]:
    """Check the settings, the store, the adapters and the `notify` command."""
    path, clusters = config_path(client.config), client.settings.clusters
    yield Check("settings", f"{path}: {plural(len(clusters), 'cluster') if path.exists() else 'none, which is fine'}")
    try:
        client.store.clusters_of("")
        yield Check("store", str(client.store.path))
    except Error as error:
        yield Check("store", str(error), error)
    for name in SCHEDULERS:
        try:
            SCHEDULERS[name]
        except BrokenAdapter as error:
            yield Check("adapter", str(error), error, optional=True)
    for program in client.settings.notify[:1]:
        fault = None if shutil.which(program) else BadInput(f"{program} is not there, or cannot be run")
        remedy = "name an executable file, relative to the settings file or on your PATH" if fault else ""
        yield Check("notify", str(fault or program), fault, remedy)


def check_cluster(client: Client, name: str) -> AsyncIterator[Check]:
    """Check a cluster's login, scheduler, queue, workdir, tar and history."""
    return run_checks(client.session(name))
