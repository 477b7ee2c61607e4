from pathlib import Path
from typing import Annotated

import pytest
from msgspec import Meta

from hpctui.files.workflow import BadFile, read_workflow
from hpctui.model.spec import NativeOptions, SingleLine
from hpctui.model.units import Memory


class CondorOptions(NativeOptions, frozen=True):
    """Invented, with one key of each sort that an adapter might declare."""

    requirements: tuple[SingleLine, ...] = ()
    bid: Annotated[int, Meta(ge=1, le=2000)] | None = None
    getenv: bool = True
    disk: Memory | None = None


@pytest.fixture
def natives():
    return dict.fromkeys(("slurm", "lsf", "pbs", "torque", "local"), NativeOptions) | {"htcondor": CondorOptions}


@pytest.fixture
def read(natives):
    return lambda text: read_workflow(text, Path("align.yaml"), natives).workflow


@pytest.fixture
def refusal(read):
    def refusal(text):
        with pytest.raises(BadFile) as caught:
            read(text)
        return str(caught.value)

    return refusal
