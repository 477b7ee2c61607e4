"""Opening what a user hands us: a workflow file, or a native job script."""

from pathlib import Path

from hpctui.files.workflow import WorkflowFile, load_workflow
from hpctui.model.errors import BadInput
from hpctui.model.workflow import Workflow
from hpctui.schedulers.registry import NATIVES


def open_workflow(path: Path) -> WorkflowFile:
    return load_workflow(path, NATIVES)


def import_script(path: Path) -> Workflow:
    raise BadInput("not yet")
