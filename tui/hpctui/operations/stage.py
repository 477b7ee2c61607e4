"""Moving a workflow's files to the cluster and back."""

from collections.abc import Callable

from hpctui.model.errors import Refused
from hpctui.model.workflow import Workflow
from hpctui.operations.connection import Connection


async def upload(connection: Connection, workflow: Workflow, workdir: str, progress: Callable[[str], object]) -> None:
    if workflow.upload:
        raise Refused("`upload` is not supported yet; copy the files to the cluster yourself")
